from matplotlib.figure import Figure

from ppiscale.evaluation.training_report import _losses


def test_the_losses_of_many_stages_are_drawn_in_rows():
    stage, figure = {"steps": [1, 2], "training": [2, 1], "validation": [2, 1], "best_step": 2}, Figure()
    _losses(figure, {f"stage{at}": stage for at in range(9)})
    assert [axes.get_subplotspec().get_geometry()[:3] for axes in figure.axes] == [(3, 4, at) for at in range(9)]
