"""Turns a result's evidence (tables, curves, pictures and marked texts) into blocks."""

from collections.abc import Iterable
from itertools import groupby
from typing import Literal

from xdl_dashboards.charts import specs, svg
from xdl_dashboards.report.blocks import Block, Card, Chart, Grid, Paragraph, Pictures, Span, Table
from xdl_monitor.results import Evidence, ExemplarPair, Passage, Stretch, TableEvidence

WITHHELD = Paragraph("This shows rows of traffic, which are withheld or were erased.", "quiet")

_MAX_COLUMNS_IN_GRID = 3
_MAX_CHARACTERS_IN_GRID = 50
_HEAT_LEVELS = 5


def evidence_blocks(evidence: Evidence) -> list[Block]:
    blocks: list[Block]
    match evidence.kind:
        case "withheld":
            return [WITHHELD]
        case "pairs":
            return [Paragraph(evidence.note), Grid([_pair(pair) for pair in evidence.pairs])]
        case "table":
            blocks = [Table(evidence.columns, evidence.rows)]
        case "series":
            blocks = [Chart(svg.draw_lines(specs.line_chart(evidence)), evidence.title)]
        case "outcomes":
            blocks = [Chart(svg.draw_outcomes(specs.outcome_chart(evidence)), evidence.title)]
        case "pictures":
            blocks = [Pictures(evidence.pictures)]
        case "text":
            blocks = [
                block
                for passage in evidence.passages
                for block in _passage(passage, evidence.is_heat_map)
            ]
    return [*blocks, Paragraph(evidence.note, "quiet")] if evidence.note else blocks


def evidence_cards(items: Iterable[Evidence]) -> list[Block]:
    """Put each item or pair in a card. Cards stand side by side, except charts and wide tables."""
    blocks: list[Block] = []
    for layout, group in groupby(items, _layout):
        if layout == "pairs":
            for evidence in group:
                blocks += [Paragraph(evidence.title, "heading"), *evidence_blocks(evidence)]
        else:
            cards = [Card(evidence.title, evidence_blocks(evidence)) for evidence in group]
            blocks += cards if layout == "wide" else [Grid(cards)]
    return blocks


def _layout(evidence: Evidence) -> Literal["pairs", "wide", "narrow"]:
    if evidence.kind == "pairs":
        return "pairs"
    is_wide = evidence.kind == "table" and not _fits_in_grid(evidence)
    return "wide" if is_wide or evidence.kind in ("series", "outcomes") else "narrow"


def _fits_in_grid(table: TableEvidence) -> bool:
    """Return whether half a page holds it. A long name cannot wrap, and covers the next cell."""
    width = sum(max(map(len, cells)) for cells in zip(*table.rows, strict=False))
    return len(table.columns) <= _MAX_COLUMNS_IN_GRID and width <= _MAX_CHARACTERS_IN_GRID


def _pair(pair: ExemplarPair) -> Card:
    """Show what changed, and under it what the model and the oracle make of that."""
    answers = [[Span(text, "bold") for text in answer] for answer in pair.answers]
    blocks: list[Block] = [Pictures(pair.pictures)] if pair.pictures else []
    blocks += [block for passage in pair.passages for block in _passage(passage, False)]
    blocks.append(Table(("", "Real", "Exemplar"), [*pair.cells, *answers]))
    return Card(pair.caption, [*blocks, Paragraph(pair.note, "quiet")] if pair.note else blocks)


def _passage(passage: Passage, is_heat_map: bool) -> list[Block]:
    text = [_stretch(stretch, is_heat_map) for stretch in passage.stretches]
    caption = [Paragraph(passage.caption, "quiet")] if passage.caption else []
    return [*caption, Paragraph(text, "passage")]


def _stretch(stretch: Stretch, is_heat_map: bool) -> str | Span:
    if stretch.weight is None:
        return stretch.text
    if is_heat_map:
        return Span(stretch.text, "heat", f"level-{round(_HEAT_LEVELS * stretch.weight)}")
    return Span(stretch.text, "for" if stretch.weight > 0 else "against")
