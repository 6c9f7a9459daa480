"""Renders a result as HTML that can stand inside another page. This is the `notebook` view."""

import re

from xdl_dashboards.notebook.audit import audit_blocks
from xdl_dashboards.notebook.comparison import comparison_blocks
from xdl_dashboards.notebook.row import row_blocks
from xdl_dashboards.report.html import as_fragment, style_sheet
from xdl_monitor.results import AuditResult, Comparison, RowExplanation

# `:not(#_)` always holds. It gives a rule the weight of an id, which outranks the notebook's own.
_SCOPE = ".xdl-result:not(#_)"
_PIXELS_PER_REM = 16  # some notebooks change the root's size
# The report is a white sheet in any theme, since its charts are drawn in dark ink.
_RESET = ":where(:not(svg, svg *)) { all: revert; }"
_SHEET = """
body { margin: 0; padding: 0.1rem 1rem 0.75rem; border: 1px solid var(--line); border-radius: 6px;
  color-scheme: light; font-size: 14px; text-align: left; white-space: normal; }
table { color: inherit; }
.bars { max-width: 36rem; }
svg { margin: 0; background: none; stroke-linejoin: round; }
"""
_STYLE = re.compile(r"<style[^>]*>.*?</style>", re.DOTALL)
_LINK = re.compile(r"<a [^>]*>(.*?)</a>", re.DOTALL)
_SELECTORS = re.compile(r"(?<![^{}])\s*([^{}@\s][^{}]*?)\s*\{")


def as_notebook_html(result: AuditResult | Comparison | RowExplanation) -> str:
    if isinstance(result, AuditResult):
        blocks = audit_blocks(result)
    elif isinstance(result, Comparison):
        blocks = comparison_blocks(result)
    else:
        blocks = row_blocks(result)
    css = _scoped(_RESET + style_sheet() + _SHEET)
    # Each chart has a style sheet that would apply to the whole notebook.
    content = _STYLE.sub("", as_fragment(blocks))
    content = _LINK.sub(r"\1", content)  # the report's other sections are not here
    # Without the last two classes, a notebook typesets whatever lies between two dollar signs.
    classes = "xdl-result tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{css}</style>{content}</div>'


def _scoped(css: str) -> str:
    """Confine a page's style sheet to the result's own element."""

    def confine(match: re.Match[str]) -> str:
        selectors = re.split(r",\s*(?![^(]*\))", match[1])
        inside = (_SCOPE if s in (":root", "body") else f"{_SCOPE} {s}" for s in selectors)
        return f"\n{', '.join(inside)} {{"

    css = re.sub(r"/\*.*?\*/", "", css, flags=re.DOTALL)
    css = re.sub(r"([\d.]+)rem\b", lambda size: f"{float(size[1]) * _PIXELS_PER_REM:g}px", css)
    return _SELECTORS.sub(confine, css)
