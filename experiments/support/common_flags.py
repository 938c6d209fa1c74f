"""The flags of every study, and the names and files that follow from them."""

import re
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from experiments.support import hosts
from fkjax import flagfiles

_SHIPPED = Path(__file__).parent.parent / "configs"
_INPUTS = ("data", "embeddings", "eyes")
_PLACE = ("out", *hosts.FLAGS)


def define(values: flags.FlagValues) -> None:
    """Defines the flags."""
    for name, text in {
        "data": "A folder, a CSV manifest, an .npz or a .mat. Default: the built-in ORL faces.",
        "out": "The folder for the results. Default: one under results/, named by the settings.",
        "embeddings": "An .npz of a pretrained network's vectors, for the default recipe to add.",
    }.items():
        flags.DEFINE_string(name, None, text, values)
    flags.DEFINE_integer("repeats", 3, "Random splits to measure.", 1, 10_000, values)
    flags.DEFINE_integer("train_per_class", 3, "Training images of each person.", 1, None, values)
    flags.DEFINE_integer("seed", 0, "Repeat r splits with the seed SEED + r.", 0, 2**30, values)


def with_shipped_flagfiles(arguments: Sequence[str]) -> list[str]:
    """Points --flagfile=[experiments/configs/]NAME at the installed file, if there is no other."""
    found = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        flag = "--flagfile=" if argument.startswith("--flagfile=") else ""
        file = Path(argument.removeprefix(flag))
        if (flag or before == "--flagfile") and not file.exists():
            shipped = _SHIPPED / file.name
            if file.parent.as_posix() in (".", "experiments/configs") and shipped.is_file():
                argument = f"{flag}{shipped}"
        found.append(argument)
    return found


def settle_paths(values: flags.FlagValues) -> None:
    """Refuses empty paths and makes the inputs absolute, so that flags.cfg works from anywhere."""
    for name in (*_INPUTS, "out"):
        if values[name].value == "":
            raise ValueError(f"--{name} is empty. Give a path, or leave the flag out.")
        if name in _INPUTS and (path := values[name].value):
            values[name].value = str(Path(path).expanduser().absolute())


def settings(values: flags.FlagValues) -> dict[str, str]:
    """Returns the flags that a repeat depends on. Input files count by content, not by path."""
    names = sorted(set(values) - {"repeats", *_INPUTS, *_PLACE})
    return {
        f"--{name}": ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        for name in names
        if (value := values[name].value) is not None
    }


def flagfile(values: flags.FlagValues, study: str) -> str:
    """Returns the text of flags.cfg."""
    command = f"# python -m experiments.{study} --flagfile=flags.cfg\n"
    return command + flagfiles.dump(values, without=_PLACE)


def out_folder(values: flags.FlagValues, study: str, checksum: str) -> Path:
    """Returns --out, or else a folder named by the study, the data and the settings' checksum."""
    data = Path(values.data).resolve() if values.data else None
    name = re.sub(r"\W+", "_", data.stem, flags=re.ASCII)[:40] if data else "orl"
    path = Path(values.out or f"results/{study}-{name}-{checksum}").expanduser()
    if data and path.resolve().is_relative_to(data):
        raise ValueError(
            f"{path} is inside --data, where its plots would be read as faces. Give another --out."
        )
    return path
