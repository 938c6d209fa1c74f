import numpy as np
from PIL import Image

from fkjax import plots
from fkjax.recognition.recipe import Evidence


def test_windows_land_on_their_pixels_and_names_are_not_mathematics(tmp_path):
    figure, ((axes,),) = plots.panels()
    boxes = np.array([[0.25, 0.5, 0.5, 0.25], [0, 0, 1, 1]])
    evidence = Evidence((r"$\wrong$", "_王"), boxes, np.array([0.75, -0.25]))
    plots.draw_windows(axes, np.zeros((40, 20, 2)), evidence)
    first, second = axes.patches
    assert first.get_bbox().bounds == (10, 10, 5, 20)
    assert first.get_linewidth() > second.get_linewidth() and second.get_linestyle() == "--"
    assert len(axes.get_legend().get_texts()) == 2
    plots.save(figure, tmp_path / "windows.PNG")
    with Image.open(tmp_path / "windows.PNG") as picture:
        assert picture.format == "PNG"
