"""Write the pages of the manual that come from the code: `python docs/generate.py`.

settings.md has a row for each field of the settings classes, and api.md an entry for each public
name. Their text is the docstrings, which griffe reads from the source.
"""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import griffe

from xdl_monitor.checks.registry import check_classes
from xdl_monitor.config import Section, Settings, values

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by generate.py in this folder. Edit the docstrings, not this page. -->"

REQUIRED_SETTINGS = ("name", "model.path", "traffic.source")
COMMON_SETTINGS = (
    *REQUIRED_SETTINGS,
    *("traffic.label", "traffic.prediction", "traffic.id", "traffic.time", "traffic.window"),
    *("model.threshold", "reference.source", "policy.forbidden", "policy.protected"),
    *("checks.disparity.favourable", "schedule.cron", "alerts.urls"),
)
TYPE_NAMES: dict[object, str] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    date: "date",
    dict: "table",
    tuple: "list",
    values.ByChannel: "number, or one for each channel",
    values.Colour: "colour",
    values.Duration: "duration",
    values.Location: "location",
    values.Url: "URL",
}
SETTINGS_INTRO = """\
Every key of [the audit file](audit-file.md). A key such as `traffic.window` is written as `window`
under `[traffic]`. Where no default is shown, the key is unset until you set it.
[Kinds of value](audit-file.md#kinds-of-value) explains locations, durations and colours."""

RETURNED_RECORDS = (
    "xdl_monitor.results.Comparison",
    "xdl_monitor.results.RowExplanation",
    "xdl_monitor.results.Attribution",
    "xdl_monitor.results.Contribution",
)
PUBLIC_MODULES = ("xdl_monitor", "xdl_monitor.extension", "xdl_evidently", "xdl_attention")
# The members to show of classes that also have some for internal use. Attributes that a class's
# own docstring lists are always shown.
PUBLIC_MEMBERS = {
    "AuditResult": "",
    "InputError": "",
    "Settings": "",
    "Section": "",
    "Cohort": "sample space",
    "Context": "settings traffic local_models space",
    "Space": "groups prediction parts keeping query_limit text outputs by_token",
    "Comparison": "",
    "RowExplanation": "",
    "Attribution": "",
    "Contribution": "",
    "Batch": "",
    "SourceSpec": "",
    "FileBackend": "accepts predict",
    "TrafficSource": "name columns open batches",
    "JointExplainer": "explain",
    "StandIn": "predict_proba explain export",
}
API_INTRO = """\
The public names of each package. [Usage](usage.md#python) and [Extending](extending.md) show them
at work, and [Results](results.md) describes a result's JSON. Of the members of `Context`, `Cohort`
and `Space`, only those that Extending shows stay the same between releases."""


@cache
def load_package(name: str) -> Any:
    return griffe.load(name, docstring_parser="numpy", docstring_options={"warnings": False})


def find(path: str) -> Any:
    """Return griffe's description of the object at a dotted path."""
    package, _, rest = path.partition(".")
    return load_package(package)[rest] if rest else load_package(package)


def docstring(described: Any) -> str:
    return str(described.docstring.value) if described.docstring else ""


def link_pages(text: str) -> str:
    """Turn each mention of `docs/page.md#section` into a link."""

    def link(match: re.Match[str]) -> str:
        title = (match["section"] or match["page"]).replace("-", " ")
        return f"[{title}]({match['target']})"

    return re.sub(r"`?docs/(?P<target>(?P<page>[\w-]+)\.md(#(?P<section>[\w-]+))?)`?", link, text)


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [
        " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row)
        for row in (header, *rows)
    ]
    lines.insert(1, " | ".join("---" for _ in header))
    return "\n".join(f"| {line} |" for line in lines)


def type_name(annotation: Any) -> str:
    """Name a setting's type as someone who writes TOML would."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return " or ".join(type_name(option) for option in arguments if option is not NoneType)
    if origin is Literal:
        return quoted(json.dumps(option) for option in arguments)
    if origin is Annotated:
        return TYPE_NAMES.get(annotation) or type_name(arguments[0])
    return TYPE_NAMES[origin or annotation]


def setting_rows(prefix: str, section: type[Section]) -> dict[str, list[str]]:
    """Return the cells of each setting in one table of the audit file, by dotted key."""
    source = find(f"{section.__module__}.{section.__name__}")
    annotations = get_type_hints(section, include_extras=True)
    rows = {}
    for name, default in section().model_dump(mode="json").items():
        if name in subsections(section):
            continue
        key = prefix + name
        if not source[name].docstring:
            raise ValueError(f"{key} needs a docstring under its field in {section.__name__}.")
        shown = "" if default in (None, [], {}) else f"`{json.dumps(default)}`"
        rows[key] = [
            f"`{key}`",
            type_name(annotations[name]),
            "required" if key in REQUIRED_SETTINGS else shown,
            docstring(source[name]),
        ]
    return rows


def subsections(section: type[Section]) -> dict[str, type[Section]]:
    defaults = {name: field.default for name, field in section.model_fields.items()}
    return {name: type(value) for name, value in defaults.items() if isinstance(value, Section)}


def settings_page() -> Iterator[str]:
    sections: dict[str, type[Section]] = {}
    for name, section in subsections(Settings).items():
        sections[name] = section
        if name == "checks":
            sections |= {f"checks.{c.name}": c.Options for c in check_classes().values()}
    top_rows = setting_rows("", Settings)
    rows = {name: setting_rows(f"{name}.", section) for name, section in sections.items()}
    by_key = {key: row for group in (top_rows, *rows.values()) for key, row in group.items()}
    header = ("Key", "Type", "Default", "Meaning")

    yield from ("# Settings", NOTICE, SETTINGS_INTRO)
    yield from ("## Common settings", table(header, (by_key[key] for key in COMMON_SETTINGS)))
    yield from ("## Top of the file", table(header, top_rows.values()))
    for name, section in sections.items():
        yield from (f"## `[{name}]`", section.__doc__ or "", table(header, rows[name].values()))


def signature(function: Any, name: str) -> str:
    """Write a function's signature, with a line for each parameter if it is long."""
    parameters, has_star = [], False
    for parameter in function.parameters:
        if parameter.name in ("self", "cls"):
            continue
        kind = parameter.kind.value
        if kind == "keyword-only" and not has_star:
            parameters.append("*")
        has_star |= kind in ("keyword-only", "variadic positional")
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(kind, "")
        annotation = f": {parameter.annotation}" if parameter.annotation else ""
        default = f" = {parameter.default}" if parameter.default and not stars else ""
        parameters.append(f"{stars}{parameter.name}{annotation}{default}")
    returns = f" -> {function.returns}" if function.returns and function.name != "__init__" else ""
    line = f"{name}({', '.join(parameters)}){returns}"
    if len(line) > 88:
        line = f"{name}(\n" + "".join(f"    {text},\n" for text in parameters) + f"){returns}"
    return code(line)


def code(text: str) -> str:
    return f"```python\n{text}\n```"


def prose(described: Any) -> Iterator[str]:
    """Convert a NumPy-style docstring, apart from its attributes, to blocks of Markdown."""
    for section in described.docstring.parsed if described.docstring else ():
        kind = section.kind.value
        if kind == "text":
            yield section.value
        elif kind == "examples":
            yield from (code(text) if text.startswith(">>>") else text for _, text in section.value)
        elif kind == "admonition":
            yield f"**{section.title}.** {section.value.description}"
        elif kind != "attributes":
            yield f"**{kind.capitalize()}**"
            yield "\n".join(
                f"- `{getattr(item, 'name', '') or item.annotation}`: "
                + " ".join(item.description.split())
                for item in section.value
            )


def attribute_rows(described: Any, members: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Yield each attribute's name, type and meaning, wherever in the class that is written."""
    meanings = {
        tuple(item.name.split(", ")): item.description
        for section in (described.docstring.parsed if described.docstring else ())
        if section.kind.value == "attributes"
        for item in section.value
    }
    listed = {name for names in meanings for name in names}
    for name, member in members.items():
        if member.is_attribute and name not in listed and (member.annotation or member.docstring):
            meanings[name,] = docstring(member)
    for names, meaning in meanings.items():
        types = [getattr(described.members.get(name), "annotation", None) for name in names]
        yield quoted(names), quoted(filter(None, types)), meaning


def quoted(items: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(f"`{item}`" for item in items))


def class_entry(described: Any) -> Iterator[str]:
    members = {name: member for name, member in described.members.items() if name[0] != "_"}
    if described.name in PUBLIC_MEMBERS:
        names = PUBLIC_MEMBERS[described.name].split()
        members = {name: described.all_members[name] for name in names}  # inherited ones too
    elif (constructor := described.members.get("__init__")) and constructor.lineno:
        yield signature(constructor, described.name)
    yield from prose(described)
    if attributes := list(attribute_rows(described, members)):
        yield table(("Attribute", "Type", "Meaning"), attributes)
    for name, member in members.items():
        if member.is_function and (member.docstring or "abstractmethod" in member.labels):
            yield f"#### `{described.name}.{name}`"
            yield signature(member, name)
            yield from prose(member)


def api_page() -> Iterator[str]:
    yield from ("# API reference", NOTICE, API_INTRO)
    listed = set()
    for module in PUBLIC_MODULES:
        yield from (f"## `{module}`", docstring(find(module)))
        # Functions first, as they are the way in.
        for name in sorted(import_module(module).__all__, key=lambda name: (name < "a", name)):
            described = find(f"{module}.{name}")
            described = described.final_target if described.is_alias else described
            if described.path in listed:
                continue
            listed.add(described.path)
            yield f"### `{name}`"
            if described.is_class:
                yield from class_entry(described)
                continue
            if described.is_function:
                yield signature(described, name)
            elif not described.docstring:
                yield f"`{described.annotation or described.value}`"
            yield from prose(described)
    yield "## Records that functions return"
    for path in RETURNED_RECORDS:
        described = find(path).final_target
        yield from (f"### `{described.name}`", *class_entry(described))


def pages() -> dict[Path, str]:
    """Return the text that each generated page should have."""
    blocks = {DOCS / "settings.md": settings_page(), DOCS / "api.md": api_page()}
    return {path: link_pages("\n\n".join(filter(None, blocks[path]))) + "\n" for path in blocks}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
