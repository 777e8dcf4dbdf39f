"""Names stay text in LaTeX, Markdown and figures, by the judgement of the programs that read them."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from compogen.errors import CompogenWarning
from compogen.report import draw, export
from compogen.report.chart import Chart, Panel, Series, style
from compogen.report.stats import Sample
from compogen.report.table import Cell, Table

NAMES = [
    r"\input{absent}",
    "$x^$ & 100% #1 ~a_b",
    "[a](b) ![c](d) *e* `f` |g|",
    "<b>bold</b> &amp;",
    "_hidden --flag",
    "}{",
    "end\\",
]


def table_of(names, name="names"):
    return Table(
        name, names[0], ["model", names[1]], [[Cell(name), Cell("-1.0 ± 0.5†")] for name in names], names[:7]
    )


def chart_of(names, value=0.5):
    marks = [Series(name, style(index), [(0, Sample({0: value}))]) for index, name in enumerate(names)]
    panels = [Panel(marks, title=name, ticks={0: name}) for name in names[:2]]
    return Chart("names", names[0], names[-1], [panels], footer=names[-1])


def svg_texts(chart):
    _, files = draw.render(chart, ["svg"])
    return {element.text for element in ElementTree.fromstring(files["svg"]).iterfind(".//{*}text")}


def test_markdown_shows_names_as_they_are():
    tokens = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(export.markdown(table_of(NAMES)))
    )
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline[1:] for child in children} == {"text"}
    texts = ["".join(child.content for child in children) for children in inline]
    assert texts[:3] == [NAMES[0], "model", NAMES[1]]
    assert texts[3 : 3 + 2 * len(NAMES) : 2] == NAMES


def test_latex_escapes_every_special_character():
    escaped = export.latex_text("\\{}$&#^_%~<>|[]")
    assert escaped == (
        r"\textbackslash{}\{\}\$\&\#\textasciicircum{}\_\%\textasciitilde{}\textless{}\textgreater{}\textbar{}{[}{]}"
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_latex_compiles_without_obeying_a_name(tmp_path):
    chart = chart_of(NAMES)
    (tmp_path / "names.pdf").write_bytes(draw.render(chart, ["pdf"])[1]["pdf"])
    long = table_of([*NAMES, "β=0 8×128 R² α…"] * 10, "long")
    parts = [export.latex(table_of(NAMES)), export.latex(long), export.latex_figure(chart, "names.pdf")]
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([preamble, *parts, r"\end{document}"]), encoding="utf-8")
    command = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False
    )
    assert done.returncode == 0, done.stdout
    assert "Float too large" not in done.stdout


def test_a_tables_caption_is_its_title_and_a_caveat_shows_no_backticks():
    cell = Cell("1.0‡", notes=("use `probe`",))
    lines = export.latex(Table("t", "Scores", ["model", "score"], [[Cell("a"), cell]])).splitlines()
    assert r"\caption{Scores.}\label{tab:t}" in lines
    assert "a: use probe." in lines[-2]


def test_figures_show_names_as_they_are():
    assert set(NAMES) <= svg_texts(chart_of(NAMES))


def test_letters_that_the_font_lacks_give_one_plain_warning():
    with pytest.warns(CompogenWarning, match="font lacks some letters"):
        draw.render(chart_of(["模型"]), ["png"])


def test_a_wild_r2_is_marked_at_the_edge_and_does_not_stretch_the_axis():
    chart = chart_of(["a"], value=-1e9)
    assert draw.build(chart).axes[0].get_ylim()[0] > -110
    assert "below the axis" in svg_texts(chart)


def test_a_figure_is_the_same_bytes_every_time():
    first, second = (draw.render(chart_of(["a"]), ["svg", "pdf", "png"]) for _ in range(2))
    assert first == second
