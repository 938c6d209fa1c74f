"""`python -m fkjax` is the command `fkjax`."""

import sys

from fkjax.cli import main

if __name__ == "__main__":
    sys.exit(main())
