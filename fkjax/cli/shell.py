"""Does to a command line what a Unix shell would have done, and a Windows shell has not."""

import glob
import os
import re
from collections.abc import Iterable, Iterator

_FLAG = r"(?P<flag>--?\w+=)?"
_OPENS = re.compile(_FLAG + r"'(?P<text>.*)", re.DOTALL)
_SWALLOWED = re.compile(_FLAG + r'(?P<path>[^"]+)"(?P<rest>\s[^"]*|)')


def as_typed(arguments: Iterable[str]) -> list[str]:
    """Undoes what Windows makes of a backslash before a quote, and of single quotes."""
    return list(_unquoted([part for argument in arguments for part in _parted(argument)]))


def files(operands: Iterable[str]) -> list[str]:
    """Expands `~` and wildcards. A name that exists, or matches nothing, stays as it is."""
    names = (os.path.expanduser(operand) for operand in operands)  # noqa: PTH111 (keeps "./")
    return [file for name in names for file in _matches(name) or [name]]


def _matches(name: str) -> list[str]:
    if os.path.lexists(name):
        return []
    return sorted(glob.glob(name.replace("[", "[[]")))  # noqa: PTH207 (Windows has only * and ?)


def _parted(argument: str) -> list[str]:
    r"""`"My photos\" --top=2` arrives as the one argument `My photos" --top=2`."""
    match = _SWALLOWED.fullmatch(argument)
    if not match or os.path.lexists(argument.removeprefix(match["flag"] or "")):
        return [argument]
    if "\\" not in match["path"] and not os.path.isdir(match["path"]):  # noqa: PTH112 (no errors)
        return [argument]
    return [(match["flag"] or "") + match["path"], *match["rest"].split()]


def _unquoted(arguments: list[str]) -> Iterator[str]:
    """cmd.exe leaves single quotes in, and splits what they enclose at its spaces."""
    while arguments:
        argument = arguments.pop(0)
        if (match := _OPENS.fullmatch(argument)) and not os.path.lexists("'" + match["text"]):
            words = [match["text"], *arguments]
            if last := next((at for at, word in enumerate(words, 1) if word.endswith("'")), 0):
                argument = (match["flag"] or "") + " ".join(words[:last])[:-1]
                del arguments[: last - 1]
        yield argument
