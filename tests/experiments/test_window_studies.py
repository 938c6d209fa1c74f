from pathlib import Path

import numpy as np
import pytest

import fkjax
from experiments import batching, feature_kernels, window_sizes
from experiments.study_parts.window_grid import Setting
from experiments.support.trial import Source
from fkjax.recognition.features import compute_map
from fkjax.recognition.maps import Intensity
from tests.experiments import small

STUDIES = feature_kernels, window_sizes, batching


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pictures():
    return {path.stem for path in Path("out").glob("*.png")}


def first_gallery():
    return Source(fkjax.load_dataset("faces.npz"), {}).trial(0, 0, 3).gallery((88, 72))


def error(recipe):
    return pytest.approx(small.error_of(recipe), abs=1e-3)


def test_strides_give_every_level_the_same_grid():
    assert Setting(2, "3x4").window == (6, 8)
    assert [Setting(level, "6x8").stride(80) for level in (1, 2, 3)] == [2, 4, 8]
    assert [Setting(2, "3x4").stride(most) for most in (0, 1131, 1130, 1)] == [1, 1, 2, 64]


def test_feature_kernels():
    flags = "--flagfile=feature_kernels_full.cfg", "--levels=1", "--sizes=12x16", "--eye_top=12"
    rows = small.run(feature_kernels, *flags)
    errors = small.errors([row for row in rows if row["feature"]], "feature")
    assert len(errors) == 10
    assert errors["nose"] == error(fkjax.recipes.feature_kernels([(16, 8)]))
    eyes = fkjax.recipes.feature_kernels([(12, 0), (12, 8), (12, 16)])
    assert errors["vote of the eyes"] == error(eyes)
    assert pictures() == {"errors", "placement", "projection_maps", "kernel_maps", "peaks"}

    gallery = first_gallery()
    maps = np.asarray(compute_map(Intensity(1), gallery.faces), float)
    squares = (maps[:, None] - maps[None]) ** 2
    distances = np.lib.stride_tricks.sliding_window_view(squares, (12, 16), (2, 3)).sum((4, 5, 6))
    kernels = np.exp(-distances / (8 * distances[~np.eye(len(maps), dtype=bool)].mean()))
    people = [gallery.labels == person for person in range(6)]
    ratios = [kernels[p][:, p].mean((0, 1)) / kernels[p][:, ~p].mean((0, 1)) for p in people]
    expected = np.mean(ratios, 0)
    (peak,) = (row for row in rows if row["criterion"] == "kernel")
    assert float(peak["peak"]) == pytest.approx(expected.max(), rel=1e-4)
    assert float(peak["peak_down"]) == pytest.approx((expected.argmax() // 3 + 6) / 22, abs=1e-3)


def test_window_sizes():
    rows = small.run(
        window_sizes,
        *("--flagfile=window_sizes_full.cfg", "--candidates=40", "--features=1,4"),
        *("--levels=1", "--sizes=8x10", "--search_levels=1", "--search_sizes=8x10"),
        "--criterion=kernel",
    )
    merits = {(r["method"], r["windows"]): float(r["criterion"]) for r in rows if r["criterion"]}
    assert merits["ModSFFS", "1"] == merits["forward", "1"] == merits["best individual", "1"]
    assert len(merits) == 6
    raw, corrected = (
        np.array([float(row[column]) for row in rows if row[column]])
        for column in ("mean_distance", "corrected_distance")
    )
    np.testing.assert_allclose(raw / corrected, [1, 4, 16])
    corner = np.asarray(compute_map(Intensity(2), first_gallery().faces), float)[:, :16, :20]
    assert raw[1] == pytest.approx(2 * corner.var(0, ddof=1).sum(), rel=1e-4)
    assert sum(row["method"].startswith("MRFK-123") for row in rows) == 3
    assert pictures() == {"errors", "windows", "searches", "resolution_bias"}


def test_batching():
    flags = "--level=1", "--window=8x10", "--features=4", "--candidates=40", "--criteria=kernel"
    rows = small.run(batching, *flags, "--batch_sizes=3,6", "--samples=9")
    found = {row["strategy"]: row for row in rows}
    assert [(row["strategy"], row["batches"]) for row in rows] == [
        ("no batches", "1"),
        ("arbitrary", "2"),
        ("clustered", "2"),
        ("personal", "6"),
        ("personal, shared windows", "6"),
    ]
    clustered = Setting(1, "8x10").recipe(4, 4, 40, batch_size=3, clustered=True)
    personal = fkjax.recipes.personal(
        map=Intensity(1), window=(8, 10), features=4, stride=2, sample=9
    )
    assert float(found["clustered"]["error_percent"]) == error(clustered)
    assert float(found["personal"]["error_percent"]) == error(personal)
    for row in rows:
        steps = sum(float(row[f"{step}_seconds"]) for step in ("select", "solve", "predict"))
        assert float(row["seconds"]) == pytest.approx(steps, abs=1e-3)
        assert float(row["cold_seconds"]) > 0
    assert pictures() == {"batching"}


@pytest.mark.parametrize(
    ("study", "flag", "words"),
    [
        (feature_kernels, "--mouth_top=29", "mouth_top"),
        (feature_kernels, "--sizes=50x50", "choose from"),
        (window_sizes, "--candidates=10", "raise --candidates"),
        (window_sizes, "--batch_size=1", "batch_size"),
        (batching, "--bandwidth=nan", "must be positive"),
        (batching, "--features=200", "only 105"),
        *((study, "--embeddings=vectors.npz", "no use") for study in STUDIES),
    ],
)
def test_bad_flags_give_one_line(capsys, study, flag, words):
    np.savez("vectors.npz", embeddings=np.eye(small.PEOPLE * small.EACH))
    assert small.run(study, flag) is None
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not Path("out").exists()
