"""Says what the measure behind a finding came to, without our name for it."""

from collections.abc import Callable

from xdl_monitor.results.wording import number, percent

# A phrase with {%} takes a percentage, and one with {} a plain number.
_PHRASES = {
    "support": "{%} of the effect on outcomes that the model expects",
    "agreement": "{%} of its former link to the other features",
    "refused_rows": "{%} of rows without an answer",
    "mismatch_rate": "{%} of answers unlike the logged ones",
    "loss_rise": "a rise of {%} in the model's error",
    "outcome_gap": "a gap of {} between predictions and outcomes",
    "likeness": "{%} of the way from a guess to a copy of the outcome",
    "stray_presence": "a value {%} as often in the other classes",
    "category_share": "{%} of one category's rows with the same outcome",
    "certain_share": "{%} of one outcome's rows given away",
    "auc": "an AUC of {}",
    "rank_fit": "{%} of the outcomes' ranking explained",
    "carry": "{%} of the variation between groups explained",
    "gap_part": "{} added to the gap in mean scores",
    "own_gap": "a gap of {} in mean scores",
    "error_gap": "a gap of {%} in error rates",
    "error_ratio": "{} times another group's rate of errors",
    "mean_error_gap": "a gap in mean errors of {} standard deviations",
    "directional": "{%} of the way from one group's traits to another's",
    "reliance_shift": "a move of {%} of all that the model relies on",
    "missing_shift": "a change in missing values of {%} of rows",
    "comprehensiveness_wins": "better than random in {%} of trials",
    "top_word_wins": "better than random in {%} of trials",
    "permuted_tvd": "{%} of the output moved by shuffling the attention",
    **dict.fromkeys(
        ("impact_ratio", "logged_impact_ratio"), "{} times the most favoured group's rate"
    ),
    **dict.fromkeys(
        ("flip_rate", "joint_flip_rate", "direct_flip_rate"),
        "{%} of answers changed by giving rows other rows' values",
    ),
    **dict.fromkeys(
        (
            *("missing_values", "filled_values", "changed_units"),
            *("renamed_values", "swapped_values", "broken_ties"),
        ),
        "{%} of answers changed",
    ),
    **dict.fromkeys(
        (
            *("empty_inputs", "changed_encoding", "changed_language", "changed_length"),
            *("changed_template", "changed_size", "changed_light", "changed_colours"),
            *("lost_detail", "swapped_texts"),
        ),
        "{%} of rows affected",
    ),
}


def phrase(measure: str, figure: str) -> str | None:
    """Put a figure into the measure's phrase, or return None for another package's measure."""
    form = _PHRASES.get(measure)
    return form and form.replace("{%}", "{}").format(figure)


def speller(measure: str, otherwise: Callable[[float], str]) -> Callable[[float], str]:
    """Return what writes the measure's figures: as percentages, or else `otherwise`."""
    return _percentage if "{%}" in _PHRASES.get(measure, "") else otherwise


def level(measure: str, value: float) -> str:
    """Say what a measure came to, as in "an AUC of 0.93". Another package's keeps its name."""
    text = figure(measure, value)
    return phrase(measure, text) or f"{measure.replace('_', ' ')} {text}"


def figure(measure: str, value: float) -> str:
    return speller(measure, lambda amount: number(amount, 3))(value)


def _percentage(value: float) -> str:
    return percent(value) if 0 <= value <= 1 else f"{value:z,.0%}".replace("-", "−")
