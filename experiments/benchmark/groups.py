"""Every case, by group."""

import fnmatch
import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from experiments.benchmark import comparisons
from experiments.benchmark.case import Case, Side
from experiments.benchmark.ours import compared, programs, public, stages
from experiments.benchmark.workload import PEOPLE, TRAINED
from fkjax import recipes


def _at_both_sizes(sides: Mapping[str, Side]) -> list[Case]:
    """Returns NAME.small, on a gallery of ORL's size, and NAME.large, on all the data."""
    return [
        Case(f"{name}.{size}", side._replace(small=size == "small"))
        for name, side in sides.items()
        for size in ("small", "large")
    ]


def _functions() -> list[Case]:
    sides = {f"fkjax.{n}": Side(public.function, (n,), model="default") for n in public.ARGUMENTS}
    for name in recipes.NAMED:
        sides[f"recipe.{name}.fit"] = Side(public.fit, (name,))
        sides[f"recipe.{name}.predict"] = Side(public.predict, (name,), model=name)
    return _at_both_sizes(sides | {name: Side(stages.stage, (name,)) for name in stages.STAGES})


def _commands() -> list[Case]:
    sides = {f"command.{n}": Side(programs.command, (n,), model="default") for n in programs.LINES}
    return [Case("command.help", Side(programs.usage)), *_at_both_sizes(sides)]


def _studies() -> list[Case]:
    return [
        Case(f"study.{module.name}", Side(programs.study, (module.name,)))
        for module in pkgutil.iter_modules([str(Path(__file__).parents[1])])
        if not module.ispkg and module.name != "runner"
    ]


def _scaling() -> list[Case]:
    def fit(people: int, each: int = TRAINED, unit: str = "people") -> Side:
        return Side(public.fit_made_up, (people, each, unit))

    images = {f"images.{PEOPLE * each}": fit(PEOPLE, each, "images") for each in (2, 4, 8, 16)}
    people = {f"people.{count}": fit(count) for count in (40, 100, PEOPLE, 800)}
    windows = {
        f"windows.stride{n}": Side(compared.criterion_map, (*comparisons.MAIN_WINDOW, n))
        for n in (8, 4, 2, 1)
    }
    probes = {f"probes.{10**n}": Side(public.stream, (10**n,), model="default") for n in (3, 4, 5)}
    by_people = "fit, three images a person"
    curves = {
        "fit, the same people": images,
        by_people: people,
        "criterion_map": windows,
        "predict": probes,
    }
    tenfold = Case(f"people.{10 * PEOPLE}", fit(10 * PEOPLE), "a tenth of the people", fit(PEOPLE))
    return [
        *(Case(name, side, curve=c) for c, sides in curves.items() for name, side in sides.items()),
        tenfold._replace(faster=1 / 30, megabytes=8000, curve=by_people),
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
    chosen = []
    for word in wanted or [""]:
        found = [c for g, c in known if word in (g, "all") or fnmatch.fnmatchcase(c.name, word)]
        if not found:
            raise ValueError(
                f"--cases has {word!r}; give some of {', '.join(GROUPS)}, or a name that "
                "--cases=all --list prints."
            )
        chosen += found
    return list(dict.fromkeys(chosen))
