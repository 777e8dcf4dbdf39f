"""Tables as LaTeX and as Markdown, and figures' captions as LaTeX. Whatever a name holds comes out as text."""

import re

from compogen.report.chart import Chart
from compogen.report.labels import one_line
from compogen.report.table import Table

ROWS_ON_A_PAGE = 40
LONGEST_UNWRAPPED = 50
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi"
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        # After a row's `\\`, a bare bracket or star would be read as that command's argument.
        **{character: f"{{{character}}}" for character in "[]*"},
        **{chr(ord("α") + index): f"$\\{name}$" for index, name in enumerate(_GREEK.split())},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "−": "$-$",
        "–": "--",
        "’": "'",
        "²": r"\textsuperscript{2}",
        "…": r"\dots{}",
        "‡": r"\textsuperscript{\ddag}",
        "°": r"\textdegree{}",
        "†": r"\textsuperscript{\dag}",
    }
)


def latex_text(text: str) -> str:
    r"""
    >>> print(latex_text("my_model --β=4: -0.5"))
    my\_model -{}-$\beta$=4: $-$0.5
    """
    with_minus_signs = re.sub(r"(^|[ \[])-(?=\d)", r"\1−", one_line(text))
    # Two hyphens would join into a dash.
    return "{}".join(part.translate(_LATEX) for part in re.split("(?<=-)(?=-)", with_minus_signs))


def latex(table: Table) -> str:
    """A float, shrunk to the page's width if need be; or a `longtable`, where one page cannot hold it."""

    def line(texts: list[str]) -> str:
        return " & ".join(map(latex_text, texts)) + r" \\"

    head, body = [r"\toprule", line(table.header), r"\midrule"], []
    for above, row in zip([None, *table.rows], table.rows, strict=False):
        if above is not None and row[0].style == "control" != above[0].style:
            body.append(r"\midrule")
        body.append(line([cell.text for cell in row]))
    body.append(r"\bottomrule")
    columns = "".join(_alignment(table, column) for column in range(len(table.header)))
    caption = rf"\caption{{{_caption(table.title, [])}}}\label{{tab:{table.name}}}"
    notes = rf"\par\smallskip{{\scriptsize\raggedright {latex_text(' '.join(table.all_notes()))}\par}}"
    if len(table.rows) > ROWS_ON_A_PAGE:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}",
            r"{\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{columns}}}",
            *[rf"{caption} \\", *head, r"\endfirsthead", *head, r"\endhead", *body],
            r"\end{longtable}}",
            notes,
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}",
            r"\centering",
            caption,
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *[rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}}"],
            notes,
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _alignment(table: Table, column: int) -> str:
    if column >= table.text_columns:
        return "r"
    return "p{5.5cm}" if any(len(row[column].text) > LONGEST_UNWRAPPED for row in table.rows) else "l"


def latex_figure(chart: Chart, path: str) -> str:
    lines = [
        r"% Needs \usepackage{graphicx}",
        r"\begin{figure}",
        r"\centering",
        rf"\includegraphics[width=\linewidth,height=0.75\textheight,keepaspectratio]{{{path}}}",
        rf"\caption{{{_caption(chart.title, [chart.caption, *chart.own_notes(), *chart.caveats])}}}",
        rf"\label{{fig:{chart.name}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def _caption(title: str, notes: list[str]) -> str:
    """LaTeX numbers its own floats, so the supplement's number goes."""
    unnumbered = re.sub(r"^(?:Table|Figure) \d: (.)", lambda match: match[1].upper(), title)
    return latex_text(" ".join([f"{unnumbered}.", *notes]))


def markdown_text(text: str) -> str:
    # Not every dialect lets a backslash escape the characters of HTML.
    escaped = re.sub(r"[\\`*_\[\]|$~]", r"\\\g<0>", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown(table: Table) -> str:
    return f"**{markdown_text(table.title.strip())}**\n\n{untitled_markdown(table)}"


def untitled_markdown(table: Table) -> str:
    def line(texts: list[str]) -> str:
        return "| " + " | ".join(map(markdown_text, texts)) + " |"

    rule = [":--"] * table.text_columns + ["--:"] * (len(table.header) - table.text_columns)
    grid = [
        line(table.header),
        f"|{'|'.join(rule)}|",
        *(line([cell.text for cell in row]) for row in table.rows),
    ]
    paragraphs = ["\n".join(grid), *map(markdown_text, table.all_notes())]
    return "\n\n".join(paragraphs) + "\n"
