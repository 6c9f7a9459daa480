"""Renders a document as one HTML file, which runs no script and fetches nothing."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from xdl_dashboards.report.blocks import Block, Document, to_template_data


def as_html(document: Document) -> str:
    page = _templates().get_template("report.html")
    return page.render(doc=to_template_data(document, for_phones=True))


def as_fragment(blocks: Sequence[Block]) -> str:
    """Render blocks with no page around them. They need the `style_sheet`."""
    fragment = _templates().from_string('{% from "blocks.html" import draw %}{{ draw(blocks) }}')
    return fragment.render(blocks=to_template_data(blocks, for_phones=True))


def style_sheet() -> str:
    return _templates().get_template("report.css").render()


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
