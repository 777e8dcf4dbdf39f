"""Turns the contents into report.html, and its tables and figures into files."""

from pathlib import Path
from typing import NamedTuple

import jinja2

from compogen.report import draw, export
from compogen.report.chart import Chart
from compogen.report.contents import Contents
from compogen.report.destination import FIGURES, TABLES, Destination
from compogen.report.pictures import data_uri
from compogen.report.table import Table

_PIXELS_PER_INCH = 105
_FORMAT_NAMES = {"pdf": "PDF", "png": "PNG", "tex": "LaTeX"}


class Drawn(NamedTuple):
    source: str
    width: int
    height: int
    links: dict[str, str]


class _Exporter:
    """The template calls this for each table and figure that it shows, so the page and the files agree."""

    def __init__(self, figure_files: bool) -> None:
        self.formats = ("pdf", "png") if figure_files else ()
        self.files: dict[str, bytes] = {}

    def table(self, table: Table) -> dict[str, str]:
        """The files' paths, by the name of their format."""
        if table.name is None:
            return {}
        latex, markdown = (f"{TABLES}/{table.name}.{suffix}" for suffix in ("tex", "md"))
        self.files[latex] = export.latex(table).encode()
        self.files[markdown] = export.markdown(table).encode()
        return {"LaTeX": latex, "Markdown": markdown}

    def chart(self, chart: Chart) -> Drawn:
        inches, files = draw.render(chart, ("svg", *self.formats))
        paths = {format_: f"{FIGURES}/{chart.name}.{format_}" for format_ in self.formats}
        self.files |= {path: files[format_] for format_, path in paths.items()}
        if paths:
            paths["tex"] = f"{FIGURES}/{chart.name}.tex"
            self.files[paths["tex"]] = export.latex_figure(chart, paths["pdf"]).encode()
        width, height = (round(side * _PIXELS_PER_INCH) for side in inches)
        links = {_FORMAT_NAMES[format_]: path for format_, path in paths.items()}
        return Drawn(data_uri(files["svg"], "image/svg+xml"), width, height, links)


def environment(*more_templates: jinja2.BaseLoader) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("compogen.report"), *more_templates]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates


def publish(contents: Contents, destination: Destination, *, figure_files: bool) -> Path:
    exporter, templates = _Exporter(figure_files), environment()
    templates.globals["export"] = exporter
    page = templates.get_template("report.html").render(contents=contents)
    return destination.write(page, exporter.files)
