from pathlib import Path


def test_explain_draws_and_lists_one_match(run, model, photo):
    photo("$a^$.png", 4)
    result = run("explain --model=m $a^$.png")
    assert "accepted as p4" in result.err and Path("explain.png").read_bytes()[1:4] == b"PNG"
    assert result.out.splitlines()[1:] == [
        "'=bottom$^$,0.5,0.0,0.5,1.0,0.75",
        "top,0.0,0.0,0.5,1.0,-0.25",
    ]
    assert Path("explain.png").stat().st_mode & 0o777 == 0o600
    Path("explain.png").chmod(0o644)
    assert "--overwrite" in run("explain --model=m $a^$.png", status=1).err
    assert "refused as p5" in run("explain --model=m $a^$.png --label=p5 --overwrite").err
    assert Path("explain.png").stat().st_mode & 0o777 == 0o600


def test_explain_needs_one_sound_image(run, model):
    Path("bad.png").touch()
    assert "bad.png: damaged" in run("explain --model=m bad.png", status=1).err
    assert "several images" in run("explain --model=m photos", status=1).err
    assert not Path("explain.png").exists()
