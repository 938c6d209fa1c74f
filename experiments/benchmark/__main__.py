"""`python -m experiments.benchmark`."""

import sys

from experiments.benchmark.program import run

sys.exit(run(sys.argv[1:]))
