"""The command `fkjax`. JAX is imported only once a command's flags are known to be right."""

import importlib
import importlib.metadata
import io
import sys
from collections.abc import Sequence

from fkjax import flagfiles
from fkjax.cli import shell, usage


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command line (by default the process's) and returns its exit status."""
    name, *rest = shell.as_typed(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("help", "-h", "--help"):
        print(usage.overview())
        return 0
    if name == "--version":
        print(f"fkjax {importlib.metadata.version('fkjax')}")
        return 0
    if name not in usage.COMMANDS:
        known = ", ".join(usage.COMMANDS)
        print(f"fkjax: {name!r} is not a command. Begin with one of {known}.", file=sys.stderr)
        return 1
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names come out as they are in any locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    command = usage.COMMANDS[name]
    options = command.define_flags()

    def start(*operands: str) -> int | None:
        if "recipe" in options and options.recipe == "help":
            from fkjax import recipes

            print(*recipes.NAMED, sep="\n")
            return 0
        if "eyes" in options:  # The command reads images, so its operands are files.
            operands = tuple(shell.files(operands))
        command.check(options, operands)
        from fkjax import compile_cache

        compile_cache.enable()
        module = importlib.import_module(f"fkjax.cli.{command.module}")
        return getattr(module, name)(options, *operands)

    return flagfiles.run(
        start, options, rest, program=f"fkjax {name}", usage=command.help(), operands=True
    )
