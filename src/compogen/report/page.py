"""Render report.html, and its tables and figures as files."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from compogen.report import draw, export
from compogen.report.chart import Chart
from compogen.report.table import Table


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _png_uri(image: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image).save(buffer, "PNG")
    return data_uri(buffer.getvalue(), "image/png")


def environment(*more_templates: jinja2.BaseLoader) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("compogen.report"), *more_templates]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"kind": lambda block: type(block).__name__, "png": _png_uri}
    return templates


def render_page(contents: Mapping[str, Any], *, figure_files: bool) -> tuple[str, dict[str, bytes]]:
    """The page and the files that it links to. The template exports each table and figure as it shows it."""
    files: dict[str, bytes] = {}

    def linked(stem: str, formats: Mapping[str, bytes]) -> list[str]:
        files.update({f"{stem}.{suffix}": content for suffix, content in formats.items()})
        return [f"{stem}.{suffix}" for suffix in formats]

    def export_table(table: Table) -> list[str]:
        texts = {"tex": export.latex(table), "md": export.markdown(table)} if table.name else {}
        return linked(f"tables/{table.name}", {suffix: text.encode() for suffix, text in texts.items()})

    def export_chart(chart: Chart) -> tuple[str, tuple[float, float], list[str]]:
        stem = f"figures/{chart.name}"
        inches, formats = draw.render(chart, ["svg", "pdf", "png"] if figure_files else ["svg"])
        if figure_files:
            formats["tex"] = export.latex_figure(chart, f"{stem}.pdf").encode()
        return data_uri(formats.pop("svg"), "image/svg+xml"), inches, linked(stem, formats)

    explained: set[str] = set()

    def unexplained(terms: Mapping[str, str]) -> dict[str, str]:
        new = {term: meaning for term, meaning in terms.items() if term not in explained}
        explained.update(new)
        return new

    templates = environment()
    templates.globals |= {
        "export_table": export_table,
        "export_chart": export_chart,
        "unexplained": unexplained,
    }
    return templates.get_template("report.html").render(contents), files
