"""Runs a program on absl flags, with flagfiles as people save them and errors of one line."""

import os
import re
import shlex
import sys
import textwrap
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from absl import flags

# One flag of a line. An unquoted value runs to a comment, to the next flag or to the line's end.
_FLAG = re.compile(
    r"""--?(?P<name>\w+)
    (?: (?: \s*=(?:\s++(?!\#|//|--\w))?+ | \s+(?![\s\#\\]|//|--\w) )
        (?: (?P<quoted>(?:'[^']*'|"[^"]*")+) | (?P<bare>(?!['"]).*?) )
    )??
    (?: \s+(?=--\w) | \s+(?:\#|//).* | \s+\\$ | $ )""",
    re.VERBOSE,
)
_TYPOGRAPHIC = tuple("\u2018\u2019\u201c\u201d\u201e\u2013\u2014\u2212")
_MAX_FLAGFILE_BYTES = 2**20


def run(
    main: Callable[..., int | None],
    values: flags.FlagValues,
    arguments: Sequence[str],
    *,
    program: str,
    usage: str,
    operands: bool = False,
) -> int:
    """Parses the flags, calls `main` and returns the exit status. `--help` prints the flags.

    A `ValueError` or an `OSError` becomes one line on stderr and the status 1.

    Args:
        main: called with the arguments that are no flags; it may return a status.
        values: the program's flags.
        arguments: the command line, without the program's name.
        program: the name that begins an error's line.
        usage: what `--help` prints above the flags.
        operands: whether the program takes arguments that are no flags.
    """
    try:
        status = None
        if {"-h", "-help", "--help", "--helpfull"} & set(arguments):
            print(f"{usage.strip()}\n\nFlags:\n{_describe(values)}")
        else:
            rest = parse(values, arguments)
            if rest and not operands:
                raise ValueError(f"{rest[0]!r} is not a flag. Write flags as --name=value.")
            status = main(*rest)
        sys.stdout.flush()
        return status or 0
    except BrokenPipeError:  # The reader has what it wanted. Python would flush again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (ValueError, OSError, MemoryError) as error:
        reason = " ".join(str(error).splitlines()) or "out of memory"
        print(f"{program}: {reason}", file=sys.stderr)
        return 1


def parse(values: flags.FlagValues, arguments: Sequence[str]) -> list[str]:
    """Sets the flags from a command line and its flagfiles, and returns the other arguments."""
    try:
        return values(["", *_expand(arguments, values, ())])[1:]
    except flags.UnrecognizedFlagError as error:
        raise ValueError(f"{error} (--help lists the flags)") from error
    except flags.Error as error:
        raise ValueError(str(error)) from error


def dump(values: flags.FlagValues, *, without: Collection[str] = ()) -> str:
    """Returns a flagfile that sets every flag that has a value to that value."""
    lines = []
    for name in sorted(set(values) - set(without)):
        for line in values[name].serialize().splitlines():
            flag, equals, value = line.partition("=")
            lines.append(f"{flag}{equals}{shlex.quote(value) if value else ''}\n")
    return "".join(lines)


def _expand(
    arguments: Sequence[str], values: flags.FlagValues, above: tuple[Path, ...]
) -> Iterator[str]:
    """Yields the arguments with each flagfile replaced by its flags."""
    remaining = iter(arguments)
    for argument in remaining:
        name, equals, value = argument.partition("=")
        if argument == "--":
            yield from (argument, *remaining)
        elif name in ("--flagfile", "-flagfile"):
            value = value if equals else next(remaining, "")
            if not value:
                raise ValueError("--flagfile needs a file: --flagfile=FILE.")
            file = Path(value).expanduser()
            if file.resolve() in above:
                raise ValueError(f"The flagfile {file} includes itself.")
            yield from _expand(_read(file, values), values, (*above, file.resolve()))
        else:
            yield argument


def _read(file: Path, values: flags.FlagValues) -> list[str]:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(_MAX_FLAGFILE_BYTES + 1)
    except UnicodeDecodeError as error:
        raise ValueError(f"The flagfile {file} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise ValueError(f"Cannot read the flagfile {file}: {error.strerror}.") from error
    if len(text) > _MAX_FLAGFILE_BYTES or "\0" in text:
        raise ValueError(f"The flagfile {file} is not a short UTF-8 text. Save it as UTF-8.")
    return [
        flag
        for number, line in enumerate(text.split("\n"), 1)
        for flag in _flags_of(line.strip(), values, f"{file}, line {number}")
    ]


def _flags_of(line: str, values: flags.FlagValues, where: str) -> Iterator[str]:
    while line and not line.startswith(("#", "//")):
        match = _FLAG.match(line)
        value = match["bare"] if match else None
        if line.startswith(_TYPOGRAPHIC) or (value or "").startswith(_TYPOGRAPHIC):
            raise ValueError(f"{where}: {line!r} has a typographic quote or dash. Use plain ones.")
        if not match:
            raise ValueError(
                f"{where}: {line[:80]!r} is not a flag. Write one --name=value a line, with any "
                "quotes around the whole value."
            )
        if match["quoted"]:  # Not shlex: a backslash belongs to a pattern or to a Windows path.
            value = re.sub(r"""(['"])(.*?)\1""", r"\2", match["quoted"])
        name = match["name"]
        if value is None and (name == "flagfile" or (name in values and not values[name].boolean)):
            raise ValueError(f"{where}: --{name} needs a value on the same line: --{name}=VALUE.")
        yield f"--{name}" if value is None else f"--{name}={value}"
        line = line[match.end() :]


def _describe(values: flags.FlagValues) -> str:
    rows = []
    for name in values:
        flag = values[name]
        shown = flag.default not in (None, "", [], ()) and flag.default is not False
        rows.append((name, flag.help + (f" Default: {flag.default_as_str}." if shown else "")))
    rows.append(("flagfile", "A file of further flags, one a line."))
    indent = " " * (max(len(name) for name, _ in rows) + 6)
    return "\n".join(
        textwrap.fill(
            text, 100, initial_indent=f"  --{name}".ljust(len(indent)), subsequent_indent=indent
        )
        for name, text in rows
    )
