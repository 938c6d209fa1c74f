"""Times fkjax, cold and warm, beside other tools that must give the same answers.

Prints a table, and writes it to report.txt, with every figure in results.csv and plots in
peers.png and scaling.png. The exit status is 1 if a case fails or its two sides disagree; a missed
target only shows in the table. Run it on an idle machine.
"""

import functools
import shlex
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from absl import flags
from tqdm import tqdm

from experiments.benchmark import files, groups, machine, report, rows
from experiments.benchmark.case import Case
from experiments.benchmark.measure import isolated
from experiments.benchmark.workload import Workload
from experiments.support import common_flags
from experiments.support.results import Row
from fkjax import flagfiles, plots, tables
from fkjax.io.atomic import replacing

_PROGRAM = "experiments.benchmark"
_FILES = ("results.csv", "report.txt", *(f"{name}.png" for name in report.FIGURES))


def run(arguments: Sequence[str]) -> int:
    """Runs a command line, without the program's name, and returns the exit status."""
    values = flags.FlagValues()
    text = "A folder, a CSV manifest, an .npz or a .mat. Default: 256 people made up from ORL."
    flags.DEFINE_string("data", None, text, values)
    text = f"Groups ({', '.join(groups.GROUPS)} or all), names, or patterns such as 'kpca*'."
    flags.DEFINE_list("cases", ["peers"], text, values)
    flags.DEFINE_bool("list", False, "Print the names of --cases, and time nothing.", values)
    text = "The folder for the results. No file is replaced. Default: a new one under results/."
    flags.DEFINE_string("out", None, text, values)
    text = "The share of the people, images and settings to use, for a quick trial."
    flags.DEFINE_float("size", 1.0, text, flag_values=values)
    command = shlex.join(["python", "-m", _PROGRAM, *arguments])
    return flagfiles.run(
        functools.partial(_main, values, command),
        values,
        arguments,
        program=_PROGRAM,
        usage=f"python -m {_PROGRAM} [flags]\n\n{__doc__}",
    )


def _out_folder(values: flags.FlagValues) -> Path:
    out = common_flags.out_folder(values, "benchmark", time.strftime("%Y%m%d-%H%M%S"))
    for file in (out / name for name in _FILES):
        if file.exists() or file.is_symlink():
            raise ValueError(f"{file} exists, and would be replaced. Give another --out, or none.")
    return out


def _main(values: flags.FlagValues, command: str) -> int:
    cases = groups.select(values.cases)
    if values.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    if not 0 < values.size <= 1:
        raise ValueError(f"--size is {values.size}; give a share above 0 and at most 1.")
    if "" in (values.data, values.out):
        raise ValueError("--data or --out is empty. Give a path, or leave the flag out.")
    out = _out_folder(values)
    with tempfile.TemporaryDirectory(prefix="fkjax-benchmark-") as scratch:
        # This process starts no backend, as it would hold most of a GPU's memory.
        work = Workload(Path(scratch), values.size)
        data = isolated(files.write_data, work, values.data)
        heading = "\n".join([command, *isolated(machine.describe), f"Data: {data}", ""])
        out.mkdir(parents=True, exist_ok=True)
        (out / "results.csv").touch(exist_ok=False)  # Of two runs at once, one stops here.
        print(heading, flush=True)
        found = _measure(cases, work, out / "results.csv")
    table = report.text(found)
    print(table)
    with replacing(out / "report.txt") as stream:
        stream.write(f"{heading}\n{table}\n".encode(errors="surrogateescape"))
    for name, figure in report.figures(cases, found).items():
        plots.save(figure, out / f"{name}.png")
    print(f"The results are in {out}")
    return int(any("failed" in row or row.get("agrees") is False for row in found))


def _measure(cases: Sequence[Case], work: Workload, file: Path) -> list[Row]:
    """Saves the rows after each case, so that an interrupted run keeps what it has."""
    found = []
    with tqdm(cases, unit="case", leave=False) as bar:
        for row in rows.measured(bar, work):
            found.append(row)
            tables.write_csv(file, rows.COLUMNS, (map(r.get, rows.COLUMNS) for r in found))
    return found
