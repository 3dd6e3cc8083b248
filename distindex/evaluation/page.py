"""report.html: one file, with its plots and thumbnails inside it."""

import base64
from collections import defaultdict
from collections.abc import Mapping

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from .plots import plots_of
from .report import GridCell, Report


def render(report: Report, pictures: Mapping[tuple[str, str], bytes]) -> str:
    """`pictures` holds JPEGs by ("query" or "result", id)."""
    environment = Environment(
        loader=PackageLoader("distindex.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    grid: dict[str, dict[int | None, GridCell]] = defaultdict(dict)
    for cell in report.grid:
        grid[" + ".join(cell.channels)][None if cell.stored else cell.dims] = cell
    return environment.get_template("report.html").render(
        report=report,
        plots=list(plots_of(report)),
        grid=grid,
        grid_dims=sorted({cell.dims for cell in report.grid if not cell.stored}, reverse=True),
        pictures=pictures,
        config=yaml.safe_dump(
            report.config.model_dump(mode="json"),
            sort_keys=False,
            allow_unicode=True,
            default_flow_style=None,
        ),
    )
