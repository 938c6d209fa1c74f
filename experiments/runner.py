'''Runs a study: flags, data, splits, resuming, several hosts and every output file.

A study is its flags, a function from one repeat's split to rows, and a function from all the rows
to figures and a table. A whole study, in experiments/example.py:

    """Error against the number of eigenfaces."""  # The top of --help.

    import sys
    from collections.abc import Iterator

    from absl import flags

    from experiments import runner
    from experiments.runner import Report, Study
    from experiments.support import list_flags
    from experiments.support.results import Results, Row
    from experiments.support.trial import Trial
    from fkjax import plots, recipes
    from fkjax.recognition.discriminants import PCA

    def define(values: flags.FlagValues) -> None:
        list_flags.define_numbers(values, "components", "5,20", "Eigenfaces.", low=1, high=999)

    def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
        settings = [recipes.pca(discriminant=PCA(count)) for count in values.components]
        for count, (_, scores) in zip(values.components, trial.sweep(settings), strict=True):
            yield {"components": count, "error_percent": trial.error_percent(scores)}

    def report(results: Results, values: flags.FlagValues) -> Report:
        figure, axes = plots.panels()
        results.curve(axes[0, 0], "components", "error_percent")
        return Report({"errors": figure}, results.summary(["components"], "error_percent"))

    STUDY = Study("example", __doc__, define, measure, report)

    if __name__ == "__main__":
        sys.exit(runner.run(STUDY, sys.argv[1:]))

Run it with `python -m experiments.example`. The folder experiments/ may be one of your own, if it
has no __init__.py; or run the file as a script, from anywhere.

- Rows are flat dicts of text, numbers and None, and need not share their columns. The runner adds
  "repeat" and "seed".
- `measure` may run in another process, or may have run before an interruption. So it writes no
  file, draws everything random from `trial.seed`, and puts arrays that `report` needs (curves,
  pictures) in `trial.kept[name]`. They come back as `results.kept[repeat][name]`.
- A run resumes only while the study, the modules of your own that it imports, and fkjax are
  unedited. Other files that it opens itself are not watched.
- Pass the default recipe through `trial.with_embeddings`, so that --embeddings has its effect.
- Define a flag for a further file with `common_flags.define_input`, and read it in `check`.
- A `ValueError` from either function becomes one line and the exit status 1.
- Each run has its own flags, so studies cannot clash and tests call `run` in their own process.

`support.trial` has the split, `support.results` the means, curves and bars, and
`support.list_flags` the flags that list settings.
'''

import contextlib
import dataclasses
import functools
import importlib.metadata
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from absl import flags
from matplotlib.figure import Figure
from tqdm import tqdm

from experiments.support import common_flags, folder, hosts, results
from experiments.support.provenance import Code, Watch, checksum
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import compile_cache, data_flags, flagfiles
from fkjax.cli import shell
from fkjax.io.embeddings import load_embeddings
from fkjax.io.identity import digest
from fkjax.io.notes import tell


class Report(NamedTuple):
    """How a study ends.

    Attributes:
        figures: by name; each becomes NAME.png.
        table: a few rows, printed and saved as summary.csv.
        notes: lines printed under the table.
    """

    figures: dict[str, Figure]
    table: list[Row]
    notes: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class Study:
    """A study.

    Attributes:
        name: its module's name.
        usage: what --help prints above the flags.
        define: defines its own flags. It may also `set_default` the common ones, such as repeats.
        measure: yields one repeat's rows.
        report: turns every repeat's rows into figures and a table.
        check: given the data, raises a `ValueError` for flags that cannot work, before anything is
            written. It may set flags that depend on the data or on what is installed.
        unsplit: whether, under these flags, it divides the data itself. Its trials then hold every
            image, and people may have any number of them.
    """

    name: str
    usage: str | None
    define: Callable[[flags.FlagValues], None]
    measure: Callable[[Trial, flags.FlagValues], Iterable[Row]]
    report: Callable[[Results, flags.FlagValues], Report]
    check: Callable[[Source, flags.FlagValues], None] | None = None
    unsplit: Callable[[flags.FlagValues], bool] = lambda values: False


def run(study: Study, arguments: Sequence[str]) -> int:
    """Runs a study on a command line, without the program's name, and returns the exit status."""
    values = flags.FlagValues()
    common_flags.define(values)
    study.define(values)
    program = f"experiments.{study.name}"

    def start() -> int:
        return flagfiles.run(
            functools.partial(_main, study, values),
            values,
            list(flagfiles.expand(shell.as_typed(arguments), values, common_flags.find_flagfile)),
            program=program,
            usage=f"python -m {program} [flags]\n\n{study.usage or ''}",
        )

    return flagfiles.exit_status(start, program)


def _main(study: Study, values: flags.FlagValues) -> None:
    watch = Watch([study.define, study.check, study.measure])
    compile_cache.enable()
    with contextlib.ExitStack() as stack:
        with hosts.connected(values):
            job = _Job(study, values, stack, watch)
            # Every process must be doing the same study, and only process 0 knows what is left.
            identities = [json.loads(text) for text in hosts.gather(job.load)]
            for process, identity in enumerate(identities):
                if difference := folder.difference(identities[0], identity):
                    raise ValueError(f"Processes 0 and {process} disagree: {difference}.")
            job.agree_on_code()
            missing, earlier_code = json.loads(hosts.gather(job.open)[0])
            job.code |= earlier_code
            job.measure(missing)
        if job.out:
            _report(study, values, job.out)


@dataclasses.dataclass
class _Job:
    """One process's part of a run. The steps that can fail return bytes, for `hosts.gather`."""

    study: Study
    values: flags.FlagValues
    stack: contextlib.ExitStack
    watch: Watch
    code: Code = dataclasses.field(default_factory=dict)  # Of every process and every repeat.
    source: Source = dataclasses.field(init=False)
    identity: folder.Identity = dataclasses.field(init=False)
    out: folder.Folder | None = None

    def load(self) -> bytes:
        """Reads and checks the data, and returns all but the code that the results depend on."""
        values = self.values
        common_flags.settle_paths(values)
        data = data_flags.load(values, values.data)
        arrays = {}
        if values.embeddings is not None:
            arrays["embeddings"] = load_embeddings(values.embeddings, data)
        self.source = Source(data, arrays)
        if self.study.unsplit(values):
            if values.train_per_class != values["train_per_class"].default:
                raise ValueError("--train_per_class has no effect here. Drop it.")
            if data.train is not None:
                tell([], "This study divides the data itself, and ignores the manifest's split.")
        elif data.train is not None:
            values["repeats"].value = values.repeats if values["repeats"].present else 1
            tell([], "Every repeat uses the manifest's split, in place of --train_per_class.")
        self._trial(0)
        if self.study.check:
            self.study.check(self.source, values)
        given = [data.images, data.labels, *([] if data.train is None else [data.train])]
        vectors = [digest(array) for array in arrays.values()]
        self.identity = {
            "the study": self.study.name,
            "fkjax's version": importlib.metadata.version("fkjax"),
            "the data's checksum": checksum(map(digest, given)),
            "the embeddings' checksum": checksum(vectors) if vectors else "none",
            **{f"the checksum of --{n}": checksum(d) for n, d in self.source.digests.items()},
            **common_flags.settings(values),
        }
        return json.dumps(self.identity | {"--repeats": str(values.repeats)}).encode()

    def agree_on_code(self) -> None:
        """Adds what each process has imported. All stop if a module is not the same throughout."""
        for text in hosts.gather(lambda: json.dumps(self.watch.code()).encode()):
            for module, found in json.loads(text).items():
                if self.code.setdefault(module, found) != found:
                    raise ValueError(
                        f"The code of {module} differs between the processes, or was edited "
                        "during the run. Start again with one version of it."
                    )

    def open(self) -> bytes:
        """In process 0, claims the folder. Returns the repeats that it lacks, and its code."""
        values = self.values
        if values.process_id:
            return b""
        settings = checksum([json.dumps([self.identity, values.repeats]).encode()])
        path = common_flags.out_folder(values, self.study.name, settings)
        if values.out is None:
            path = folder.for_this_code(path, self.watch)
        flagfile = common_flags.flagfile(values, self.study.name)
        claim = folder.claimed(path, self.identity, self.watch, values.repeats)
        self.out = self.stack.enter_context(claim)
        self.out.write_flags(flagfile)
        if done := len(self.out.finished):
            print(f"{path} already holds {done} of {values.repeats} repeats.", file=sys.stderr)
        missing = [r for r in range(values.repeats) if r not in self.out.finished]
        return json.dumps([missing, self.out.code]).encode()

    def measure(self, missing: list[int]) -> None:
        """Measures the repeats in rounds, one to a process, and saves each round."""
        total, processes = self.values.repeats, self.values.num_processes
        with tqdm(
            desc=self.study.name,
            total=total,
            initial=total - len(missing),
            unit="repeat",
            miniters=0,
            smoothing=0,
            mininterval=0.5 if sys.stderr.isatty() else 10,
            leave=False,
            disable=not self.out,
        ) as bar:
            for start in range(0, len(missing), processes):
                repeats = missing[start : start + processes]
                mine = repeats[self.values.process_id :]
                work = functools.partial(self._repeat, mine[0], bar) if mine else bytes
                contents = hosts.gather(work)
                self.agree_on_code()
                for repeat, content in zip(repeats, contents, strict=False):
                    if self.out:
                        self.out.add(repeat, content, self.code)
                    bar.update()

    def _trial(self, repeat: int) -> Trial:
        if self.study.unsplit(self.values):
            return self.source.unsplit(repeat, self.values.seed)
        return self.source.trial(repeat, self.values.seed, self.values.train_per_class)

    def _repeat(self, repeat: int, bar: tqdm) -> bytes:
        trial, rows = self._trial(repeat), []
        for row in self.study.measure(trial, self.values):
            rows.append({"repeat": repeat, "seed": trial.seed, **row})
            bar.set_postfix(rows=len(rows), refresh=False)
            bar.update(0)
        return results.encode(rows, trial.kept)


def _report(study: Study, values: flags.FlagValues, out: folder.Folder) -> None:
    found = out.results()
    out.write_table("results.csv", found.rows)
    report = study.report(found, values)
    out.write_table("summary.csv", report.table)
    for name, figure in report.figures.items():
        out.write_figure(name, figure)
    print(results.as_table(report.table), "", *report.notes, sep="\n")
    print(f"Means of {values.repeats} repeat(s). Rows, plots and flags are in {out.path}")
