"""Renders a document as one HTML file, which runs no script and fetches nothing."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from xdl_dashboards.report.blocks import Document, to_template_data


def as_html(document: Document) -> str:
    return _template().render(doc=to_template_data(document, for_phones=True))


@cache
def _template() -> Template:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template("report.html")
