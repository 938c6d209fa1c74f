"""Flags that hold a list of settings, checked as they are parsed. Their values are tuples."""

import re
from collections.abc import Callable, Iterable, Sequence

from absl import flags


class _ListParser(flags.ArgumentParser):
    def __init__(self, expand: Callable[[str], Iterable[object]]) -> None:
        self._expand = expand

    def parse(self, argument: str) -> tuple[object, ...]:
        items = (item for text in argument.split(",") for item in self._expand(text.strip()))
        return tuple(dict.fromkeys(items))


def define_numbers(
    values: flags.FlagValues, name: str, default: str, text: str, *, low: int, high: int
) -> None:
    """Defines a list of whole numbers and ranges, such as 1-4,8, each from `low` to `high`."""

    def expand(item: str) -> range:
        match = re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", item)
        if not match or not low <= int(match[1]) <= int(match[2] or match[1]) <= high:
            raise ValueError(f"give numbers or ranges from {low} to {high}, such as {default}")
        return range(int(match[1]), int(match[2] or match[1]) + 1)

    flags.DEFINE(_ListParser(expand), name, default, text, values, flags.ListSerializer(","))


def define_names(
    values: flags.FlagValues, name: str, default: str, text: str, *, choices: Sequence[str]
) -> None:
    """Defines a list of some of `choices`. The word "all" stands for every one."""

    def expand(item: str) -> Sequence[str]:
        if item not in (*choices, "all"):
            raise ValueError(f"choose from {', '.join(choices)}, or all")
        return choices if item == "all" else [item]

    text = f"{text} Any of {', '.join(choices)}, or all."
    flags.DEFINE(_ListParser(expand), name, default, text, values, flags.ListSerializer(","))
