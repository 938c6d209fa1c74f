"""Times fkjax, cold and warm, beside other tools that must give the same answers.

Prints a table, and writes it to report.txt, with every figure in results.csv and any curves in
scaling.png. The exit status is 1 if a case fails or its two sides disagree; a missed target only
shows in the table. Run it on an idle machine.
"""

import functools
import shlex
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from absl import flags
from tqdm import tqdm

from experiments.benchmark import files, groups, report, rows
from experiments.benchmark.measure import isolated
from experiments.benchmark.workload import Workload
from experiments.support import common_flags
from experiments.support.results import Results, columns
from fkjax import flagfiles, plots, tables
from fkjax.io.atomic import replacing

_PROGRAM = "experiments.benchmark"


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
    text = "give a share above 0 and at most 1."
    flags.register_validator("size", lambda share: 0 < share <= 1, text, values)
    common_flags.refuse_empty(values, "data")
    common_flags.refuse_empty(values, "out")
    command = shlex.join(["python", "-m", _PROGRAM, *arguments])
    return flagfiles.run(
        functools.partial(_main, values, command),
        values,
        arguments,
        program=_PROGRAM,
        usage=f"python -m {_PROGRAM} [flags]\n\n{__doc__}",
    )


def _main(values: flags.FlagValues, command: str) -> int:
    cases = groups.select(values.cases)
    if values.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    out = common_flags.out_folder(values, "benchmark", time.strftime("%Y%m%d-%H%M%S"))
    for file in (out / name for name in ("results.csv", "report.txt", "scaling.png")):
        if file.exists() or file.is_symlink():
            raise ValueError(f"{file} exists, and would be replaced. Give another --out, or none.")
    with tempfile.TemporaryDirectory(prefix="fkjax-benchmark-") as scratch:
        # This process starts no backend, as it would hold most of a GPU's memory.
        work = Workload(Path(scratch), values.size)
        data = isolated(files.write_data, work, values.data)
        heading = "\n".join([command, isolated(report.machine), f"Data: {data}", ""])
        out.mkdir(parents=True, exist_ok=True)
        (out / "results.csv").touch(exist_ok=False)  # Of two runs at once, one stops here.
        print(heading, flush=True)
        found = []
        for row in rows.measured(tqdm(cases, unit="case", leave=False), work):
            found.append(row)  # Saved at once, so that an interrupted run keeps what it has.
            header = columns(found)
            tables.write_csv(out / "results.csv", header, (map(r.get, header) for r in found))
    table = report.text(found)
    print(table)
    with replacing(out / "report.txt") as stream:
        stream.write(f"{heading}\n{table}\n".encode(errors="surrogateescape"))
    if points := [row for row in found if row["curve"] and "amount" in row]:
        plots.save(report.scaling(Results(points, [])), out / "scaling.png")
    print(f"The results are in {out}")
    return int(any("failed" in row or row.get("agrees") is False for row in found))
