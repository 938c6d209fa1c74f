import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fkjax
from fkjax.cli import answers, probe_stream
from tests.nearest_mean import NearestMean, portrait


def test_identify_names_known_people_only(run, model, photo, rng):
    photo("new/1.png", 3)
    photo("new/2.png", 50)
    photo("new/3.png", np.full((50, 40), 77, np.uint8))
    photo("new/4.png", rng.integers(256, size=(32, 24), dtype=np.uint8))
    result = run("identify --model=m new")
    assert result.out.startswith("path,label,score\nnew/1.png,p3,0.9")
    assert result.column("label") == ["p3", "", "", ""]


def test_top_lists_the_librarys_scores_in_order(run, model, photo):
    photo("a.png", 3)
    loaded = fkjax.load(model)
    (scores,) = fkjax.scores(loaded, portrait(3, 9)[None])
    result = run("identify --model=m --top=99 a.png")
    assert result.column("candidate") == loaded.classes[np.argsort(-scores)].tolist()
    assert result.column("label") == ["p3"] + [""] * 11
    np.testing.assert_allclose(np.float64(result.column("score")), -np.sort(-scores), atol=1e-6)
    assert run("identify --model=m --top=2 a.png").column("rank") == ["1", "2"]


def test_names_and_paths_cannot_be_formulas(run, model, photo):
    photo("@a.png", 50)
    run("enroll --model=m --label==1+1 @a.png")
    assert run("identify --model=m @a.png").out.splitlines()[1].startswith("'@a.png,'=1+1,")


def test_a_bad_probe_is_named_and_the_others_are_answered(run, model, photo):
    photo("a.png", 1)
    Path("b.png").write_bytes(Path("a.png").read_bytes()[:200])
    photo("c.png", 2)
    result = run("identify --model=m a.png b.png c.png", status=1)
    assert result.column("label") == ["p1", "p2"] and "b.png: damaged" in result.err
    Path("empty").mkdir()
    assert "no image in empty" in run("identify --model=m empty", status=1).err


@pytest.mark.parametrize(("limit", "value"), [("_BATCH_IMAGES", 5), ("_BATCH_BYTES", 5 * 32 * 24)])
def test_probes_go_through_in_bounded_batches(run, model, monkeypatch, limit, value):
    expected, sizes, match = run("identify --model=m photos").column("label"), [], answers.match

    def counted(model, images, **options):
        sizes.append(len(images))
        return match(model, images, **options)

    monkeypatch.setattr(probe_stream, limit, value)
    monkeypatch.setattr(answers, "match", counted)
    assert run("identify --model=m photos").column("label") == expected
    assert sizes == [5] * 7 + [1]


def test_verify_one_claim_or_a_manifest_of_them(run, model, photo):
    photo("a.png", 1)
    photo("b.png", 2)
    assert run("verify --model=m --label=p1 a.png b.png").column("accepted") == ["true", "false"]
    run("verify --model=m --label=p1 --check a.png")
    run("verify --model=m --label=p1 --check a.png b.png", status=3)
    assert "--label" in run("verify --model=m a.png", status=1).err
    assert "does not know 'x'" in run("verify --model=m --label=x a.png", status=1).err
    Path("claims.csv").write_text("path,label\na.png,p2\na.png,x\nb.png,p2\n")
    result = run("verify --model=m claims.csv", status=1)
    assert result.column("accepted") == ["false", "true"] and "not know 'x'" in result.err


def test_probes_are_aligned_as_the_model_was(run, photo):
    lines = []
    for person in range(8):
        for shot, folder in enumerate(("flat", "new")):
            top, left = 5 + 9 * shot + person, 20 - 7 * shot
            frame = np.pad(portrait(person, shot), ((top, 9), (left, 9)), mode="edge")
            photo(f"{folder}/p{person}_{shot}.png", frame)
            lines.append(f"p{person}_{shot} {left + 5} {top + 9} {left + 18} {top + 9}\n")
    Path("eyes.txt").write_text("".join(lines))
    run("fit flat --pattern='^(.+)_' --eyes=eyes.txt --model=m --recipe=mean")
    assert "no face" in run("identify --model=m new", status=1).err
    result = run("identify --model=m --eyes=eyes.txt --top=1 new")
    assert result.column("candidate") == [f"p{person}" for person in range(8)]
    assert min(map(float, result.column("score"))) > 0.98


def test_a_model_of_colour_arrays_reads_colour_files_and_arrays(run, photo):
    images = np.stack([np.dstack([portrait(3 * n + c, 0) for c in range(3)]) for n in range(8)])
    fkjax.save(fkjax.fit(images, range(8), recipe=NearestMean()), "m")
    photo("a.png", images[5])
    np.savez("more.npz", images=images[:2])
    result = run("identify --model=m a.png more.npz")
    assert result.column("label") == ["5", "0", "1"] and result.rows[2]["path"] == "more.npz#1"


def test_two_sensors(run, photo):
    for person in range(8):
        for shot, folder in enumerate(("set", "new")):
            photo(f"{folder}/visible/p{person}/1.png", person, shot)
            heat = portrait(person + 50, shot).astype(np.uint16) + 30000
            photo(f"{folder}/thermal/p{person}/1.tif", heat)
    run("fit set --bands=visible,thermal --model=m --recipe=mean")
    Path("new/thermal/p7/1.tif").unlink()
    result = run("identify --model=m new", status=1)
    assert result.column("label") == [f"p{n}" for n in range(7)] and "partner" in result.err


def test_a_closed_pipe_is_quiet(run, people):
    run("fit photos --model=m --recipe=pca")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fkjax", "identify", "--model=m", "photos/p1/0.png"]
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "0", "XDG_CACHE_HOME": "cache"}
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert result.returncode == 141 and b"Error" not in result.stderr


def test_embeddings_are_matched_to_each_probe_by_path(run, people, photo):
    photo("a.png", 1)
    photo("b.png", 2)
    paths = [f"p{person}/{shot}.png" for person in range(12) for shot in range(3)]
    vectors = np.eye(12)[[*np.repeat(range(12), 3), 2]]
    np.savez("e.npz", paths=[*paths, "b.png"], embeddings=vectors)
    run("fit photos --model=m --recipe=kpca --embeddings=e.npz")
    assert "--embeddings" in run("identify --model=m b.png", status=1).err
    result = run("identify --model=m --top=1 --embeddings=e.npz a.png b.png", status=1)
    assert result.column("candidate") == ["p2"] and "no row of its own for a.png" in result.err
    run("explain --model=m --embeddings=e.npz b.png")


def test_a_model_fitted_by_detection_finds_each_probes_face(run, photo):
    faces = fkjax.load_sample().images[[0, 20, 30]]
    for number, face in enumerate(faces):
        photo(f"set/p{number}/1.png", face)
    photo("new/1.png", np.pad(faces[1], ((60, 10), (20, 70)), mode="edge"))
    photo("new/2.png", np.hstack([faces[0], faces[0]]))
    photo("new/3.png", 0 * faces[0])
    run("fit set --detect --model=m --recipe=mean")
    result = run("identify --model=m --top=1 new", status=1)
    assert result.column("candidate") == ["p1"]
    assert "2.png: several faces" in result.err and "3.png: no face" in result.err
