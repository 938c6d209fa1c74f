"""Each command's flags and help."""

import dataclasses
import math
import textwrap
from collections.abc import Callable, Sequence

from absl import flags

from fkjax import data_flags

_DATA = """DATA is a folder with a folder for each person, a flat folder (with --pattern), a CSV
manifest with the columns path and label, or an array file. Give whole photos, whose faces are then
found and aligned, or images that are cropped alike."""
_IMAGES = """IMAGES are image files, folders, CSV manifests or array files. They are read as the
model's own images were. One that cannot be used is named on stderr and gets no row; the others
are answered, and the exit status is 1 unless --skip_unusable is given."""


def _reading(values: flags.FlagValues) -> None:
    data_flags.define(values)
    flags.DEFINE_string(
        "embeddings",
        None,
        "An .npz with a pretrained network's `embeddings` and the images' `paths`. A model "
        "fitted with embeddings needs them for every image.",
        values,
    )


def _fitting(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "recipe",
        "default",
        "The method, such as mrfk, hmrfk, gda or pca. --recipe=help lists them all.",
        values,
    )
    flags.DEFINE_string(
        "background",
        None,
        "Labelled photos of other people, in any layout, who teach the model and are never "
        "answers. With them one person, or one photo of each, is enough.",
        values,
    )
    flags.DEFINE_string(
        "background_pattern",
        None,
        "As --pattern, for the background. A flat folder takes --pattern by default.",
        values,
    )
    flags.DEFINE_bool(
        "gallery_teaches", True, "Learn from DATA too, and not from the background alone.", values
    )
    _accepting(values, 0.01)


def _accepting(values: flags.FlagValues, default: float | None = None) -> None:
    flags.DEFINE_float(
        "false_accept_rate",
        default,
        "The share of strangers' images that may be accepted. A saved model's default is the rate "
        "that it was fitted with.",
        flag_values=values,
    )
    flags.register_validator(
        "false_accept_rate",
        lambda rate: rate is None or 0 < rate < 1,
        "give a fraction: 0.01 for 1%",
        values,
    )


def _splitting(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("train_per_class", 3, "Training images of each person.", 1, None, values)
    flags.DEFINE_integer("repeats", 3, "How many random splits to measure.", 1, None, values)
    flags.DEFINE_integer("seed", 0, "The first split's seed.", 0, None, values)
    flags.DEFINE_float(
        "strangers", 0.0, "The share of people to hold out as strangers.", flag_values=values
    )
    flags.register_validator(
        "strangers", lambda share: 0 <= share < 1, "give a fraction, such as 0.25", values
    )


def _writing(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("overwrite", False, "Replace the file if it exists.", values)


def _ranking(values: flags.FlagValues) -> None:
    flags.DEFINE_integer("top", 1, "How many candidates to list for each image.", 1, None, values)


def _checking(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("check", False, "Exit with status 3 unless every answer is true.", values)


def _drawing(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", "explain.png", "The picture's file: .png, .pdf or .svg.", values)


def _saving(values: flags.FlagValues) -> None:
    flags.DEFINE_string("out", None, "The .npz file to write.", values)


def _naming(values: flags.FlagValues) -> None:
    flags.DEFINE_string("label", None, "A person whose name begins with a dash.", values)


@dataclasses.dataclass(frozen=True)
class Command:
    """A command is the function of its name in `module`, given its flags and its operands."""

    module: str
    synopsis: str
    summary: str
    details: tuple[str, ...]
    flag_groups: tuple[Callable[[flags.FlagValues], None], ...]
    operands: tuple[int, float] = (1, math.inf)
    needs_model: bool = True

    def define_flags(self) -> flags.FlagValues:
        """Returns the command's own flags."""
        options = flags.FlagValues()
        flags.DEFINE_string("model", None, "The model's file.", options)
        for define in self.flag_groups:
            define(options)
        return options

    def check(self, options: flags.FlagValues, operands: Sequence[str]) -> None:
        """Refuses a command line that cannot be right, whatever the files hold."""
        if not options.model and (self.needs_model or options.model is not None):
            raise ValueError(f"--model is missing. Usage: fkjax {self.synopsis}")
        if not self.operands[0] <= len(operands) <= self.operands[1] or "" in operands:
            got = " ".join(map(repr, operands[:3])) or "none"
            raise ValueError(f"Wrong arguments ({got}). Usage: fkjax {self.synopsis}")

    def help(self) -> str:
        """Returns what `--help` prints above the flags."""
        paragraphs = (textwrap.fill(text, 100) for text in (self.summary, *self.details))
        return "\n\n".join((f"Usage: fkjax {self.synopsis} [flags]", *paragraphs))


COMMANDS = {
    "fit": Command(
        "gallery",
        "fit DATA --model=FILE",
        "Learn a recogniser from labelled photos.",
        (_DATA, "The model holds the training faces, so only its owner can read the file."),
        (_writing, _fitting, _reading),
        operands=(1, 1),
    ),
    "identify": Command(
        "answers",
        "identify --model=FILE IMAGES...",
        "Say who is in each image, or that it is a stranger.",
        (
            "Prints path,label,score. The label is empty for a stranger. With --top, each image "
            "has that many rows, with the further columns rank and candidate.",
            _IMAGES,
        ),
        (_ranking, _accepting, _reading),
    ),
    "verify": Command(
        "answers",
        "verify --model=FILE --label=NAME IMAGES...",
        "Check that each image shows the person claimed.",
        (
            "Prints path,label,score,accepted. Without --label, the claims are the labels of "
            "folders, --pattern or a manifest. There is no liveness check: a picture of a photo "
            "passes too.",
            _IMAGES,
        ),
        (_checking, _accepting, _reading),
    ),
    "compare": Command(
        "unseen",
        "compare --model=FILE A B...",
        "Say whether two images show one person, whom the model need not know.",
        (
            "Prints first,second,score,same. A and B are IMAGES. One image is compared with all "
            "on the other side; otherwise both sides must have as many, and are paired in order. "
            "An image that cannot be used loses only its own pair.",
            _IMAGES,
        ),
        (_checking, _accepting, _reading),
        operands=(2, math.inf),
    ),
    "cluster": Command(
        "unseen",
        "cluster --model=FILE IMAGES...",
        "Sort images into a group for each person, whom the model need not know.",
        (
            "Prints path,group. Groups count from 0 as they appear, and a blank image has none.",
            _IMAGES,
        ),
        (_reading,),
    ),
    "embed": Command(
        "unseen",
        "embed --model=FILE --out=FILE.npz IMAGES...",
        "Save a unit vector for each image, whose dot products compare faces.",
        (
            "The file has the arrays paths, relative to its own folder, and embeddings, as "
            "--embeddings reads them. A vector identifies a face, so only the file's owner can "
            "read it.",
            _IMAGES,
        ),
        (_saving, _writing, _reading),
    ),
    "enroll": Command(
        "gallery",
        "enroll --model=FILE DATA...",
        "Add people, or further images of known people, to a model.",
        (
            "For one person: fkjax enroll --model=FILE --label=NAME 1.jpg 2.jpg. A model of the "
            "default recipe only adds their templates, and learns again once it has grown by a "
            "tenth or so. Other recipes keep their windows, and learn all else again.",
            _DATA,
        ),
        (_reading,),
    ),
    "remove": Command(
        "gallery",
        "remove --model=FILE NAME...",
        "Take people, with their images and features, out of a model.",
        (
            "Whatever they taught the model is learned again without them. Two people must remain, "
            "or one if it has a background.",
        ),
        (_naming,),
        operands=(0, math.inf),
    ),
    "info": Command(
        "gallery",
        "info --model=FILE",
        "List the people in a model.",
        (
            "Prints label,images. The recipe, any background, the thresholds and the labels that "
            "look wrong go to stderr.",
        ),
        (),
        operands=(0, 0),
    ),
    "evaluate": Command(
        "evaluation",
        "evaluate DATA [--model=FILE]",
        "Measure the error rates of a recipe, or of a model, on labelled photos.",
        (
            "Without --model, fits on random splits of DATA, or on a manifest's own. With it, "
            "tests that model on DATA: people it does not know are strangers, and images it "
            "holds are left out. Prints a row for each split and their mean; rates are fractions.",
            _DATA,
        ),
        (_splitting, _fitting, _reading),
        operands=(1, 1),
        needs_model=False,
    ),
    "explain": Command(
        "explanation",
        "explain --model=FILE IMAGE",
        "Draw which parts of a face spoke for one match, and which against it.",
        (
            "The match is with the best candidate, or with --label. Also prints each window as "
            "map,top,left,height,width,share: boxes in fractions of the face, and signed shares "
            "whose absolute values sum to one.",
        ),
        (_drawing, _writing, _reading),
        operands=(1, 1),
    ),
}


def overview() -> str:
    """Returns what `fkjax --help` prints."""
    commands = "\n".join(f"  {name:<10}{command.summary}" for name, command in COMMANDS.items())
    return f"""Usage: fkjax COMMAND [arguments] [flags]

Recognise people from a few photos of each.

{commands}

For example, with a folder for each person in photos/:

  fkjax fit photos --model=people.fkjax
  fkjax identify --model=people.fkjax new.jpg

Results go to stdout as CSV, and progress to stderr. `fkjax COMMAND --help` lists the flags."""
