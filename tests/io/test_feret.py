import bz2
import io

import numpy as np
import pytest
from PIL import Image

from fkjax.io.dataset import load_dataset
from fkjax.io.layouts import list_entries
from fkjax.io.sample import load_sample

POSES = ("fa", "fb", "ba", "bj", "bd", "be")
GREY = "dvd2/gray_feret_cd1/data"
EYES = (326.5, 332.5, 202.5, 334.5)


@pytest.fixture
def archive(tmp_path):
    picture = io.BytesIO()
    Image.fromarray(np.zeros((6, 4), np.uint8)).save(picture, "PPM")
    files = {
        f"dvd1/data/{size}/00012/00012_930831_{pose}.ppm.bz2": bz2.compress(picture.getvalue())
        for size in ("images", "smaller", "thumbnails")
        for pose in POSES[:2]
    }
    for name in (*(f"00012{pose}010_930831" for pose in POSES), "00012fa010h_930831"):
        files[f"{GREY}/images/{name}.tif"] = picture.getvalue()
    truth = "{0}/ground_truths/name_value/00012{1}010_930831.gnd".format
    files[truth(GREY, "fa")] = (
        b"id= 12\r\nleft_eye_coords= 163 166\r\nright_eye_coords= 101 167\r\n"
    )
    files[truth(GREY, "fb")] = b"left_eye_coords= -1 -1\nright_eye_coords= -1 -1\n"
    files["dvd1/data/ground_truths/xml/recordings.xml"] = (
        (
            '<All><Recording><URL relative="data/images/00012/00012_930831_fa.ppm.bz2"/><Face>'
            '<LeftEye x="{}" y="{}"/><RightEye x="{}" y="{}"/></Face></Recording></All>'
        )
        .format(*EYES)
        .encode()
    )
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)

    def read(folder, subset=None):
        options = {"bands": (), "pattern": None, "label": None, "feret_set": subset}
        entries = list_entries(tmp_path / folder, None, [], **options)
        return {entry.files[0].relative_to(tmp_path).as_posix(): entry.eyes for entry in entries}

    return read


def test_the_archive_gives_each_photo_once(archive):
    colour = "dvd1/data/images/00012/00012_930831_{}.ppm.bz2".format
    assert archive("") == {colour("fa"): EYES, colour("fb"): None}
    grey = {f"{GREY}/images/00012{pose}010_930831.tif": None for pose in POSES}
    grey[f"{GREY}/images/00012fa010_930831.tif"] = (163, 166, 101, 167)
    assert archive("", "A") == archive(GREY) == archive(f"{GREY}/images") == grey


@pytest.mark.parametrize(
    ("folder", "eyes"),
    [
        ("images/00012", EYES),
        ("smaller", (163, 166, 101, 167)),
        ("thumbnails", (81.25, 82.75, 50.25, 83.25)),
    ],
)
def test_eyes_follow_the_size_of_the_copies(archive, folder, eyes):
    assert list(archive(f"dvd1/data/{folder}").values()) == [eyes, None]


def test_eyes_that_the_truths_lack_are_detected(tmp_path):
    for pose, face in zip(("fa", "fb"), load_sample().images[[0, 20]], strict=True):
        Image.fromarray(np.pad(face, 30, "edge")).save(tmp_path / f"00012{pose}010_930831.tif")
    truth = "left_eye_coords= 93 82\nright_eye_coords= 57 82\n"
    (tmp_path / "00012fa010_930831.gnd").write_text(truth)
    data = load_dataset(tmp_path)
    assert data.images.shape == (2, 88, 72) and data.preprocessing.align == "detect"
