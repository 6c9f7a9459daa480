"""The section on the picked rows: what each feature added to each one's score."""

from xdl_dashboards.report.blocks import BREAK, Bars, Block, Card, Grid, Paragraph, Span, Text
from xdl_dashboards.report.sections.evidence import WITHHELD, evidence_blocks
from xdl_dashboards.wording import contributions, formatting, rule_text
from xdl_monitor.results import Attribution, AuditResult, Explanation
from xdl_monitor.results.wording import number, percent

_MAX_BARS = 6
_PART_NOUNS = {"table": "feature", "text": "word", "image": "patch", "question": "sentence"}


def picked_rows(result: AuditResult) -> list[Block]:
    if not result.picks:
        return [WITHHELD] if result.withheld else []
    attributions = {attribution.row: attribution for attribution in result.attributions}
    explanations = result.picked_explanations()
    weighed = [explanation for explanation in explanations if explanation.row not in attributions]
    cards = [_card(item, attributions.get(item.row), result) for item in explanations]
    is_unreliable = result.has_unreliable_explanations and (weighed or result.shown_rows)
    return [
        *([Paragraph(formatting.UNRELIABLE, "caveat")] if is_unreliable else []),
        Paragraph(_lead(result, weighed), "quiet"),
        Grid(cards),
    ]


def _lead(result: AuditResult, weighed: list[Explanation]) -> str:
    """Say how to read the cards, of which the `weighed` have weights for want of contributions."""
    raised = "answer's probability" if result.model.classes else "value"
    if result.model.output == "labels":
        raised = "chance that a similar row gets this answer"
    part = _PART_NOUNS.get(result.settings["traffic"]["kind"], "part")
    method = result.settings["explain"]["method"]
    sentences = [
        "These predictions together show the most of the model's behaviour. A bar to the right "
        f"means that the {part} raises the {raised}, and one to the left that it lowers it."
    ]
    if result.attributions:
        sentences.append("Contributions are Shapley values, which add up to the row's own score.")
    if result.attributions and result.shown_rows:
        sentences.append(f"The marks on each example are weights (method: {method}).")
    if weighed:
        which = "Where a card has no contributions, its bars" if result.attributions else "The bars"
        sentences.append(
            f"{which} are weights (method: {method}). {formatting.WEIGHTS_ARE_NOT_REASONS} "
            "xdl explain gives those."
        )
    if any(explanation.fit is not None for explanation in weighed):
        sentences.append(
            "The fit, from 0 to 1, says how much of the behaviour near the row the bars explain."
        )
    return " ".join(sentences)


def _card(explanation: Explanation, attribution: Attribution | None, result: AuditResult) -> Card:
    row = explanation.row
    if attribution:
        bars, note = (
            Bars(contributions.lines(attribution, _MAX_BARS)),
            contributions.summary(attribution),
        )
    else:
        bars, note = weight_bars(explanation)
    rule = next((rule_text.row_rule(a) for a in result.anchors if a.row == row), "")
    example = evidence_blocks(result.shown_rows[row]) if row in result.shown_rows else []
    blocks = [*example, bars, Paragraph(f"{note} {rule}".strip(), "quiet")]
    return Card(_title(explanation, attribution, result), blocks)


def _title(explanation: Explanation, attribution: Attribution | None, result: AuditResult) -> Text:
    row, prediction = explanation.row, explanation.prediction
    if not isinstance(prediction, str):
        return f"Row {row}: the model predicts {number(prediction, 4)}"
    title = f"Row {row}: the model answers {result.model.class_label(prediction)}"
    if result.model.output == "labels":
        return title
    cut_off = attribution.cut_off if attribution else None
    against = f", and {percent(cut_off)} is enough" if cut_off else ""
    chance = f"It puts the chance of that at {percent(explanation.score)}{against}."
    return [title, BREAK, Span(chance, "quiet")]


def weight_bars(explanation: Explanation) -> tuple[Bars, str]:
    largest = max((abs(part.weight) for part in explanation.weights), default=0) or 1
    bars = [
        (part.condition, part.weight / largest, formatting.signed_weight(part.weight, largest))
        for part in explanation.weights
    ]
    poor = ", which is poor" if explanation.is_poor else ""
    return Bars(bars), "" if explanation.fit is None else f"Fit {explanation.fit:.2f}{poor}."
