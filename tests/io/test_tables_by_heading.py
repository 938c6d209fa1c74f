from pathlib import Path

import pytest

from fkjax.io.entries import Entry
from fkjax.io.eye_list import EyeList
from fkjax.io.manifest import read_manifest

EYES = (70, 116, 122, 114)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        Path(f"{name}.png").write_text(name)


def eyes(text):
    Path("eyes.txt").write_text(text, encoding="utf-8")
    return EyeList("eyes.txt").attach(Entry((Path("a.png"),))).eyes


def manifest(text):
    Path("m.csv").write_text(text, encoding="utf-8")
    return read_manifest(Path("m.csv"), (), [])


@pytest.mark.parametrize(
    "text",
    [
        "file,x_left,x_right,y_left,y_right\na,70,122,116,114",
        "file,subject,x_left,y_left,x_right,y_right\na,7,70,116,122,114",
        "# file x_left x_right y_left y_right\na 70 122 116 114",
        "#,Image,RightEyeCenterX,RightEyeCenterY,LeftEyeCenterX,LeftEyeCenterY\n1,a,122,114,70,116",
        ",shot,le_x,le_y,re_x,re_y,nose_x,nose_y\n0,a,70,116,122,114,95,140",
        "2\nlefteye_x lefteye_y righteye_x righteye_y\na.png 70  116 122 114",
        "file,x1,y1,x2,y2,eye1_x,eye1_y,eye2_x,eye2_y\na,40,70,150,200,70,116,122,114",
        "name,x0,y0,x1,y1,x2,y2\na,70,116,122,114,95,140",
        "name x y x y\na 70 116 122 114",
        "Eyes of the spring photos, all marked twice\na 70 116 122 114",
        "# left eye x y, then right eye x y\n# a 1 2 30 2\na 70 116 122 114",
    ],
)
def test_eyes_are_read_by_heading(text):
    assert eyes(text) == EYES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,x1,y1,x2,y2\na,40,70,150,200", "face boxes"),
        ("a 40 70 150 200", "face boxes"),
        ("a 40 110 120 120\nb 10 80 90 90", "face boxes"),
        ("file,x,y,w,h\na,40,110,120,120", "headings file, x, y, w, h"),
        ("# file xmin xmax ymin ymax\na 40 150 70 160", "headings"),
        ("bild;p;q;r;s\na;70;122;116;114", "headings bild"),
        ("who,shot,lx,ly,rx,ry\nAnn,a,70,116,122,114", "column named file"),
        ("file,lx,ly,rx,ry,left_x,left_y,right_x,right_y,x_left\na,1,2,3,4,5,6,7,8,9", "two col"),
        ("name lx ly rx ry\na 1 70 116 122 114", "more cells"),
        ("a,7,70,116,122,114", "four numbers"),
        ("a.png 70 116 122 114 0.98", "four numbers"),
        ("a,n/a,116,122,114\nb,70,116,122,114", "line 1.*four numbers"),
        ("a,,116,122,114,95,140", "four numbers"),
    ],
)
def test_other_numbers_are_not_taken_for_eyes(text, cause):
    with pytest.raises(ValueError, match=cause):
        eyes(text)


@pytest.mark.parametrize(
    "row",
    [
        "1,070;1,116.25;1,222;1,114",
        "1.070;1.116,25;1.222;1.114",
        "1\xa0070;1 116,25;1'222;1114",
        "1070;1116\uff0e\uff12\uff15;1222;1114",
    ],
)
def test_numbers_as_spreadsheets_format_them(row):
    assert eyes(f"a;{row}\nb;NA;NA;NA;NA") == (1070, 1116.25, 1222, 1114)


def test_eyes_so_named_may_be_at_any_angle():
    header = "path,label,left_eye_x,left_eye_y,right_eye_x,right_eye_y"
    assert manifest(f"{header}\na.png,Ann,40,70,150,200")[0].eyes == (40, 70, 150, 200)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("photo,name,class\na.png,Ann,3A\nb.png,Bob,3B", ["Ann", "Bob"]),
        ("photo,class,person\na.png,3A,Ann\nb.png,3A,Bob", ["Ann", "Bob"]),
        ("id,photo,name\n1,a.png,Ann\n2,b.png,Ann", ["Ann", "Ann"]),
        ("label,path\n# 1,a.png\n# a remark\n# 2,b.png\nAnn,c.png", ["# 1", "# 2", "Ann"]),
        ("path,label\na.png,# 1\n# b.png,Bob", ["# 1"]),
        ("# path,label\na.png,Ann", ["Ann"]),
        ("#,path,label\n1,a.png,Ann", ["Ann"]),
        ("# a remark\na.png;0\nb.png;1", ["0", "1"]),
    ],
)
def test_the_label_is_the_person(text, labels):
    assert [entry.label for entry in manifest(text)] == labels


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("photo,name,class\na.png,Ann,3A\nb.png,Bob,3A", "'name' and 'class'"),
        ("label,path\n# Ann,a.png\nBob,b.png", "line 2.*a row or a comment"),
        ("label,path\n# 1,a.png\n1,b.png", "line 2.*a row or a comment"),
        ("label,path\n# 1,gone.png", "missing"),
        ("path,label,x1,y1,x2,y2\na.png,Ann,40,70,150,200", "face boxes"),
        ("path,label,x_left_eye,y_left_eye\na.png,Ann,40,70", "four columns"),
        ('path,label\na.png,"Ann\nb.png,Bob', "quotation mark"),
    ],
)
def test_a_doubtful_manifest_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        manifest(text)
