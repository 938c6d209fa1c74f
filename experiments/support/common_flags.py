"""The flags of every study, and the names and files that follow from them."""

import re
from pathlib import Path

from absl import flags

from experiments.support import hosts
from fkjax import data_flags, flagfiles

_SHIPPED = Path(__file__).parent.parent / "configs"
_INPUTS = ("data", "embeddings", "eyes")
_PLACE = ("out", *hosts.FLAGS)


class _InputFlag(flags.Flag):
    """A study's own flag for a path, or for a list of them."""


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


def define_input(values: flags.FlagValues, name: str, text: str, *, several: bool = False) -> None:
    """Defines a flag for a further input. `check` reads it, and gives it to `Source.attach`."""
    parser = flags.ListParser() if several else flags.ArgumentParser()
    serializer: flags.ArgumentSerializer = (
        flags.CsvListSerializer(",") if several else flags.ArgumentSerializer()
    )
    flags.DEFINE_flag(_InputFlag(parser, serializer, name, None, text), values)
    refuse_empty(values, name)


def _inputs(values: flags.FlagValues) -> list[str]:
    return [name for name in values if name in _INPUTS or isinstance(values[name], _InputFlag)]


def refuse_empty(values: flags.FlagValues, name: str) -> None:
    """Makes a flag for a path refuse an empty one, as an unset shell variable gives."""
    text = "it is empty. Give a path, or leave the flag out."

    def given(value: str | list[str] | None) -> bool:
        return all(value or [""]) if isinstance(value, list) else value != ""

    flags.register_validator(name, given, text, values)


def find_flagfile(file: Path) -> Path:
    """Points [experiments/configs/]NAME at the installed file, if there is no other."""
    shipped = _SHIPPED / file.name
    named = file.parent.as_posix() in (".", "experiments/configs")
    return shipped if named and shipped.is_file() and not file.exists() else file


def settle_paths(values: flags.FlagValues) -> None:
    """Makes the inputs absolute, so that flags.cfg works from anywhere."""

    def settled(path: str) -> str:
        return str(Path(path).expanduser().absolute())

    for name in _inputs(values):
        if path := values[name].value:
            values[name].value = [*map(settled, path)] if isinstance(path, list) else settled(path)


def settings(values: flags.FlagValues) -> dict[str, str]:
    """Returns the flags that a repeat depends on. Input files count by content, not by path."""
    names = sorted(set(values) - {"repeats", *_inputs(values), *_PLACE})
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
