"""Self-contained HTML pages: they make no request, and users' text stays text."""

import base64
import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jinja2

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#882255", "#999933", "#000000")
_STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "ppiscale",
    "text.parse_math": False,  # a `$` in a layer's name is not a formula
}


def picture(draw: Callable[[Figure], None], width: float = 9, height: float = 3.2) -> str:
    """What `draw` puts on a figure of that many inches, as the `src` of an image."""
    import matplotlib  # slow to import, and a screen's page draws for itself
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure, svg = Figure((width, height), layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def render(template: str, **values: Any) -> str:
    """A template of `templates/`, which extends `page.html`. The filters `figure` and `count` format numbers."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("ppiscale.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["figure"] = lambda value, digits=3: "n/a" if value is None else f"{value:.{digits}f}"
    pages.filters["count"] = "{:,}".format
    return pages.get_template(template).render(**values)
