"""Defines the check's measures, and turns them into its verdict and finding."""

from collections.abc import Sequence
from typing import Literal

from xdl_monitor.extension import CSR, Evidence, Flag, Measure, Outcome

GLOSSARY = {
    "top_word_wins": "How often hiding the word with the most attention moves the output more than "
    "hiding another word. Chance gives 0.5. Low is bad.",
    "permuted_tvd": "How far the output moves when the attention is shuffled among the tokens, as "
    "a share of all probability. Near 0, the weights do not decide the answer. Low is bad.",
    "uniform_tvd": "How far the output moves when every token gets the same attention. Low is bad.",
    "adversarial_jsd": "How unlike the real attention other weights can be, while the output moves "
    "by at most 0.01. It runs from 0 to 0.69, where they share no token. High is bad.",
    "kendall_tau": "How alike attention and another measure of importance rank a text's words, "
    "from −1 to 1. Chance gives 0. Low is bad.",
    "csr": CSR,
    "special_token_share": "The share of the weight on tokens such as [CLS], which are no words. "
    "High is bad.",
    "punctuation_share": "The share of the weight on punctuation. High is bad.",
}
_FACTS = {
    "top_word_wins": "The word with the most attention matters more than another word in {} of "
    "trials, where chance gives 50%.",
    "permuted_tvd": "Shuffling the attention moves {} of the output's probability.",
}
# The worst first.
_VERDICTS: dict[Literal["flagged", "inconclusive", "passed"], str] = {
    "flagged": "The attention should not be shown as an explanation.",
    "inconclusive": "It takes more texts to tell whether the attention may be shown.",
    "passed": "The attention may be shown as an explanation.",
}
_ADVICE = (
    "Show this audit's own explanations instead, if the faithfulness check passes them. Or serve a "
    "model that explains itself, such as one from xdl_attention.train_stand_in."
)


def outcome(measures: Sequence[Measure], evidence: Sequence[Evidence], remark: str) -> Outcome:
    """Give the worst verdict among the measures with a threshold, and at most one flag."""
    deciding = [measure for measure in measures if measure.verdict]
    flagged = [measure for measure in deciding if measure.verdict == "flagged"]
    status = next(verdict for verdict in _VERDICTS if any(m.verdict == verdict for m in deciding))
    flags = [
        Flag(measure, "warning", f"{_VERDICTS[status]} {_facts(flagged)}", _ADVICE, about="model")
        for measure in flagged[:1]
    ]
    reason = " ".join(filter(None, [_VERDICTS[status], _facts(deciding), remark]))
    return Outcome(status, reason, measures, flags, evidence)


def _facts(measures: Sequence[Measure]) -> str:
    return " ".join(_FACTS[m.name].format(_share(m)) for m in measures if m.value is not None)


def _share(measure: Measure) -> str:
    low, high = measure.interval or (None, None)
    likely = "" if low is None or high is None else f" (likely {low:.1%} to {high:.1%})"
    return f"{measure.value:.1%}{likely}"
