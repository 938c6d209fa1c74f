"""Runs a program on absl flags, with flagfiles as people save them and errors of one line."""

import contextlib
import itertools
import os
import re
import shlex
import sys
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
_COMMENT = ("#", "//")
_SET_APART = re.compile(r"(\s\s+|\t)(#|//)(\s|$)")  # A comment that nobody takes for a name.
_VERBATIM = "# The next line is one flag, exactly as it stands."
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

    def start() -> int | None:
        if {"-h", "-help", "--help", "--helpfull"} & set(arguments):
            listed = flags.FlagValues()  # A copy is one list, not one for each defining module.
            listed.append_flag_values(values)
            print(f"{usage.strip()}\n\nFlags:\n{listed.get_help('  ')}")
            return 0
        rest = parse(values, arguments)
        if rest and not operands:
            raise ValueError(f"{rest[0]!r} is not a flag. Write flags as --name=value.")
        return main(*rest)

    return exit_status(start, program)


def exit_status(main: Callable[[], int | None], program: str) -> int:
    """Calls `main` and returns its status, or else says in one line what was wrong."""
    try:
        status = main()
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
        return values(["", *expand(arguments, values)])[1:]
    except flags.UnrecognizedFlagError as error:
        raise ValueError(f"{error} (--help lists the flags)") from error
    except flags.Error as error:
        raise ValueError(str(error)) from error


def dump(values: flags.FlagValues, *, without: Collection[str] = ()) -> str:
    """Returns a flagfile of every flag that has a value, which absl's own parser reads alike."""
    lines = []
    for name in sorted(set(values) - set(without)):
        flag = values[name]
        text = flag.serialize()
        arguments = text.split("\n") if isinstance(flag, flags.MultiFlag) else [text]
        lines += [line for argument in arguments if text for line in _lines_of(argument, values)]
    return "".join(f"{line}\n" for line in lines)


def _lines_of(argument: str, values: flags.FlagValues) -> list[str]:
    name, _, value = argument.partition("=")
    if "\n" in value or "\r" in value:
        raise ValueError(f"{name} has a line break, which no flagfile can hold. Leave it out.")
    if value != value.rstrip():  # With no equals sign, absl refuses the line instead of cutting it.
        return ["# absl cannot read a value that ends in a space.", f"{name} {shlex.quote(value)}"]
    with contextlib.suppress(ValueError):
        if list(_flags_of(argument, values, "")) == [argument]:
            return [argument]
    return [_VERBATIM, argument]  # absl knows no quotes, and passes over this comment.


def expand(
    arguments: Sequence[str],
    values: flags.FlagValues,
    find: Callable[[Path], Path] = Path,
    above: tuple[Path, ...] = (),
) -> Iterator[str]:
    """Yields the arguments with each flagfile replaced by its flags.

    Args:
        arguments: a command line, or a flagfile's flags.
        values: the program's flags, which are not set.
        find: returns the file that a flagfile's name stands for, at any depth.
        above: the flagfiles that led to these arguments.
    """
    remaining = iter(arguments)
    for argument in remaining:
        name, equals, value = argument.partition("=")
        if argument == "--":
            yield from (argument, *remaining)
        elif name in ("--flagfile", "-flagfile"):
            value = value if equals else next(remaining, "")
            if not value:
                raise ValueError("--flagfile needs a file: --flagfile=FILE.")
            file = find(Path(value).expanduser())
            if file.resolve() in above:
                raise ValueError(f"The flagfile {file} includes itself.")
            yield from expand(_read(file, values), values, find, (*above, file.resolve()))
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
    found: list[str] = []
    lines = [line.strip() for line in text.split("\n")]
    for number, (before, line) in enumerate(itertools.pairwise(["", *lines]), 1):
        verbatim = before == _VERBATIM and line.startswith("--")
        found += [line] if verbatim else _flags_of(line, values, f"{file}, line {number}")
    return found


def _flags_of(line: str, values: flags.FlagValues, where: str) -> Iterator[str]:
    while line and not line.startswith(_COMMENT):
        match = _FLAG.match(line)
        value = match["bare"] if match else None
        if line.startswith(_TYPOGRAPHIC) or (value or "").startswith(_TYPOGRAPHIC):
            raise ValueError(f"{where}: {line!r} has a typographic quote or dash. Use plain ones.")
        if not match:
            raise ValueError(
                f"{where}: {line[:80]!r} is not a flag. Write one --name=value a line, with any "
                "quotes around the whole value."
            )
        name = match["name"]
        if value is not None and _may_go_on(name, value, line[match.end("bare") :], values):
            raise ValueError(
                f"{where}: {line[:80]!r} may end in a comment or be one value. Put quotes around "
                "the value, or the comment on a line of its own."
            )
        if match["quoted"]:  # Not shlex: a backslash belongs to a pattern or to a Windows path.
            value = re.sub(r"""(['"])(.*?)\1""", r"\2", match["quoted"])
        if value is None and (name == "flagfile" or (name in values and not values[name].boolean)):
            raise ValueError(f"{where}: --{name} needs a value on the same line: --{name}=VALUE.")
        yield f"--{name}" if value is None else f"--{name}={value}"
        line = line[match.end() :]


def _may_go_on(name: str, value: str, rest: str, values: flags.FlagValues) -> bool:
    """Whether what looks like a comment may be the rest of a value, as in `faces/set #2`."""
    if not rest.lstrip().startswith(_COMMENT) or _SET_APART.match(rest):
        return False
    try:
        if name in values:
            values[name].parser.parse(value + rest)
    except ValueError:  # A number or a choice cannot hold it.
        return False
    return True
