"""Every case, by group."""

import fnmatch
import pkgutil
from collections.abc import Sequence
from pathlib import Path

from experiments.benchmark import comparisons
from experiments.benchmark.case import Case, Side, at_both_sizes
from experiments.benchmark.ours import compared, programs, public, stages
from experiments.benchmark.workload import PEOPLE, TRAINED
from fkjax import recipes


def _functions() -> list[Case]:
    sides = {f"fkjax.{n}": Side(public.function, (n,), model="default") for n in public.ARGUMENTS}
    for name in recipes.NAMED:
        sides[f"recipe.{name}.fit"] = Side(public.fit, (name,))
        sides[f"recipe.{name}.predict"] = Side(public.predict, (name,), model=name)
    sides |= {name: Side(stages.stage, (name,)) for name in stages.stages()}
    return [case for name, side in sides.items() for case in at_both_sizes(name, side)]


def _commands() -> list[Case]:
    return [Case("command.help", Side(programs.usage))] + [
        case
        for name in programs.COMMANDS
        for case in at_both_sizes(
            f"command.{name}", Side(programs.command, (name,), model="default")
        )
    ]


def _studies() -> list[Case]:
    return [
        Case(f"study.{module.name}", Side(programs.study, (module.name,)))
        for module in pkgutil.iter_modules([str(Path(__file__).parents[1])])
        if not module.ispkg and module.name != "runner"
    ]


def _scaling() -> list[Case]:
    def fit(people: int, each: int = TRAINED, unit: str = "people") -> Side:
        return Side(public.fit_made_up, (people, each, unit))

    def stream(count: int) -> Side:
        return Side(public.stream, (count,), model="default")

    def windows(stride: int) -> Side:
        return Side(compared.criterion_map, (*comparisons.MAIN_WINDOW, stride))

    people, images = "fit, three images a person", "fit, the same people"
    return [
        *(
            Case(f"images.{PEOPLE * each}", fit(PEOPLE, each, "images"), curve=images)
            for each in (2, 4, 8, 16)
        ),
        *(Case(f"people.{count}", fit(count), curve=people) for count in (40, 100, PEOPLE, 800)),
        Case(
            f"people.{10 * PEOPLE}",
            fit(10 * PEOPLE),
            "a tenth of the people",
            fit(PEOPLE),
            slower=30,
            megabytes=8000,
            curve=people,
        ),
        *(Case(f"windows.stride{n}", windows(n), curve="criterion_map") for n in (8, 4, 2, 1)),
        *(Case(f"probes.{n}", stream(n), curve="predict") for n in (1000, 10_000, 100_000)),
    ]


GROUPS = {
    "peers": comparisons.cases,
    "functions": _functions,
    "commands": _commands,
    "studies": _studies,
    "scaling": _scaling,
}


def select(wanted: Sequence[str]) -> list[Case]:
    """Returns the cases of some groups, names and patterns, each once. "all" gives every one."""
    known = [(group, case) for group, cases in GROUPS.items() for case in cases()]
    chosen: dict[str, Case] = {}
    for word in wanted or [""]:
        found = {
            case.name: case
            for group, case in known
            if word in (group, "all") or fnmatch.fnmatchcase(case.name, word)
        }
        if not found:
            raise ValueError(
                f"--cases has {word!r}; give some of {', '.join(GROUPS)}, or a name that "
                "--cases=all --list prints."
            )
        chosen |= found
    return list(chosen.values())
