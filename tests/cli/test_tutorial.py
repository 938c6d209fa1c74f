import re
from pathlib import Path

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(encoding="utf-8")


def without_scores(table):
    return re.sub(r"-?\d\.\d+", "SCORE", table)


def test_the_tutorial_runs_as_it_is_written(run):
    exec(re.search(r"<<'END'\n(.*?)^END", TUTORIAL, re.S | re.M)[1], {})
    steps = re.findall(r"^\$ fkjax (.*?)( > \S+)?\n((?:[^$`].*\n)*)", TUTORIAL, re.M)
    assert len(steps) == TUTORIAL.count("$ ")
    for line, redirected, shown in steps:
        printed = run(line).out
        assert printed if redirected else without_scores(printed) == without_scores(shown), line
    assert Path("why.png").exists()
