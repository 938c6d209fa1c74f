"""The modular, verification and fusion studies."""

import csv
import functools

import numpy as np
import pytest
from PIL import Image

import fkjax
from experiments import fusion, modular, runner, verification
from fkjax import recipes
from fkjax.models.matching import Matches
from fkjax.modular.modules import Neighbourhoods


@pytest.fixture(scope="module")
def faces():
    """Five images each of four people."""
    return fkjax.load_sample().images.reshape(40, 10, 112, 92)[:4, :5]


@pytest.fixture
def run(faces, tmp_path):
    """Runs a study, on the faces unless the flags name other data, and returns its rows."""
    np.savez(tmp_path / "faces.npz", images=np.concatenate(faces), labels=np.arange(20) // 5)

    def run(study, *flags):
        common = [f"--data={tmp_path}/faces.npz", f"--out={tmp_path}/out"]
        if runner.run(study.STUDY, [*common, *flags]):
            return None
        return list(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))

    return run


@pytest.fixture
def few_modules(monkeypatch):
    """Shrinks the fusion study's recipes, whose full size only costs time here."""
    small = {"modules": Neighbourhoods((8, 8), (16, 16)), "size": (32, 32)}
    for name in ("one_band", "wavelet_fusion", "decision_fusion"):
        monkeypatch.setattr(recipes, name, functools.partial(getattr(recipes, name), **small))
    monkeypatch.setattr(recipes, "default", recipes.gda)


def pictures(tmp_path):
    return {file.stem for file in (tmp_path / "out").glob("*.png")}


def test_modular(run, tmp_path):
    rows = run(modular, "--recipes=modular_pca,equal_modules")
    assert [row["condition"] for row in rows] == [*modular.CONDITIONS] * 2
    errors = {row["condition"]: float(row["error_percent"]) for row in rows}
    assert errors["clean"] < 20 and errors["clean"] < errors["light"]
    assert pictures(tmp_path) == {"errors", "conditions"}


def test_verification(run, tmp_path):
    rows = run(verification, "--recipes=modular_pca", "--conditions=clean,webcam")
    assert [row["condition"] for row in rows] == ["clean", "webcam"]
    assert float(rows[0]["eer_percent"]) < 25
    assert pictures(tmp_path) == {"det", "cmc", "open_set", "conditions"}


def test_verifications_rates_and_curves_on_a_case_worked_by_hand():
    # Four known probes, of which the last is wrong, and then two strangers.
    scores = np.array([[9, 1], [2, 8], [5, 0], [7, 3], [6, 4], [0, 1]], float)
    own = np.array([0, 1, 0, 1])
    found = verification.rates(Matches(scores, scores >= 6, scores >= 4), own)
    assert {name.removesuffix("_percent"): value for name, value in found.items()} == {
        "error": 25,
        "eer": 25,
        "tar_at_1": 50,
        "tar_at_0.1": 50,
        "open_set_at_1": 50,
        "identify_strangers": 50,
        "identify_known": 50,
        "verify_far": 50,
        "verify_far_of_known": 25,
        "verify_tar": 75,
    }
    curves = verification.curves(scores, own)
    np.testing.assert_array_equal(curves["cmc"], [[1, 2], [75, 100]])
    far, frr = curves["det"]
    np.testing.assert_array_equal(frr, np.select([far < 25, far < 50], [50, 25], 0))
    np.testing.assert_array_equal(curves["open_set"][1], np.where(far < 50, 50, 75))


def test_fusion_says_that_it_derived_the_second_band(run, few_modules, capsys, tmp_path):
    rows = run(fusion, "--shifts=0,8")
    assert {row["second_band"] for row in rows} == {"derived"}
    assert "derived from the first" in capsys.readouterr().out
    assert pictures(tmp_path) == {"errors", "bands"}


@pytest.mark.parametrize("manifest", [False, True])
def test_fusion_reads_narrow_16_bit_pairs_and_names_a_missing_partner(
    run, few_modules, faces, capsys, tmp_path, manifest
):
    lines = ["visible,thermal,label"]
    for person, number in np.ndindex(4, 5):
        face, names = faces[person, number], [f"{b}/p{person}/{number}.png" for b in "vt"]
        # Only the thermal band, 32 levels wide, tells the people apart.
        bands = np.roll(faces[0, 0], number), 29_000 + face.astype(np.uint16) // 8
        for name, pixels in zip(names, bands, strict=True):
            (tmp_path / "pairs" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / "pairs" / name)
        lines.append(",".join([*names, f"p{person}"]))
    flags = [f"--data={tmp_path}/pairs", "--bands=v,t"]
    if manifest:
        (tmp_path / "pairs/list.csv").write_text("\n".join(lines))
        flags = [f"--data={tmp_path}/pairs/list.csv", "--bands=visible,thermal"]
    errors = {
        row["recipe"]: float(row["error_percent"]) for row in run(fusion, *flags, "--shifts=0")
    }
    assert max(errors["band_1"], errors["kernel_fusion"]) <= 25 < 50 <= errors["band_0"]
    assert "derived" not in capsys.readouterr().out

    (tmp_path / "pairs/t/p2/3.png").unlink()
    assert run(fusion, *flags, "--shifts=0") is None
    assert "3.png" in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    ("study", "shape", "flag", "message"),
    [
        (fusion, (16, 8, 8, 3), "--seed=0", "has 3 bands"),
        (verification, (12, 8, 8), "--seed=0", "needs 4, not 3"),
        (verification, (16, 8, 8), "--false_accept_rate=1", "between 0 and 1"),
        (modular, (16, 8, 8), "--embeddings={}/odd.npz", "clean images"),
    ],
)
def test_what_cannot_be_measured_is_refused(
    run, rng, capsys, tmp_path, study, shape, flag, message
):
    images, labels = rng.uniform(size=shape), np.arange(shape[0]) // 4
    np.savez(tmp_path / "odd.npz", images=images, labels=labels, embeddings=images[:, 0])
    assert run(study, f"--data={tmp_path}/odd.npz", flag.format(tmp_path)) is None
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
