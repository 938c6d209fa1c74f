"""The flags of every study, and the names and files that follow from them."""

import re
from pathlib import Path

from absl import flags

from experiments.support import hosts
from fkjax import data_flags, flagfiles

_SHIPPED = Path(__file__).parent.parent / "configs"
_INPUTS = ("data", "embeddings", "eyes")
_PLACE = ("out", *hosts.FLAGS)


def define(values: flags.FlagValues) -> None:
    """Defines the flags, with those for reading data and for several hosts."""
    for name, text in {
        "data": "A folder, a CSV manifest, an .npz or a .mat. Default: the built-in ORL faces.",
        "out": "The folder for the results. Default: one under results/, named by the settings.",
        "embeddings": "An .npz of a pretrained network's vectors, for the default recipe to add.",
    }.items():
        flags.DEFINE_string(name, None, text, values)
        refuse_empty(values, name)
    flags.DEFINE_integer("repeats", 3, "Random splits to measure.", 1, 10_000, values)
    flags.DEFINE_integer("train_per_class", 3, "Training images of each person.", 1, None, values)
    flags.DEFINE_integer("seed", 0, "Repeat r splits with the seed SEED + r.", 0, 2**30, values)
    data_flags.define(values)
    refuse_empty(values, "eyes")
    hosts.define(values)


def refuse_empty(values: flags.FlagValues, name: str) -> None:
    """Makes a flag for a path refuse an empty one, as an unset shell variable gives."""
    text = "it is empty. Give a path, or leave the flag out."
    flags.register_validator(name, lambda path: path != "", text, values)


def find_flagfile(file: Path) -> Path:
    """Points [experiments/configs/]NAME at the installed file, if there is no other."""
    shipped = _SHIPPED / file.name
    named = file.parent.as_posix() in (".", "experiments/configs")
    return shipped if named and shipped.is_file() and not file.exists() else file


def settle_paths(values: flags.FlagValues) -> None:
    """Makes the inputs absolute, so that flags.cfg works from anywhere."""
    for name in _INPUTS:
        if path := values[name].value:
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
