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


def test_heat_is_red_for_blue_against_and_clear_at_zero():
    _, ((axes,),) = plots.panels()
    heat = np.array([[0.75, 0.0, -0.25]])
    plots.draw_heat(axes, np.zeros((1, 3)), heat)
    ((toward, nothing, against),) = axes.images[-1].to_rgba(heat)
    assert toward[0] == against[2] == 1 and toward[3] > against[3] > 0.01 > nothing[3]
    assert "25%" in axes.images[-1].colorbar.ax.get_yticklabels()[0].get_text()
