"""The faithfulness check: do the explanations show what the model really relies on?

The statistic is comprehensiveness wins: how often hiding an explanation's top parts lowers the
score more than hiding as many random parts. Chance gives 0.5. The explanations are flagged when the
whole interval is below `min_wins`. The other measures, which compare explainers, only inform.
"""

from itertools import chain
from typing import ClassVar

from pydantic import Field

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.faithfulness.communication import CSR
from xdl_monitor.checks.faithfulness.trials import Trials
from xdl_monitor.checks.shared.means import at_least, mean_measure
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.config import Section
from xdl_monitor.explainers.base import Explainer
from xdl_monitor.modalities.base import Modality
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import likely, percent


class FaithfulnessOptions(Section):
    """Options of the `faithfulness` check."""

    top: int = Field(3, ge=1)
    """The number of an explanation's top parts that are hidden."""
    min_wins: float = Field(0.7, gt=0.5, lt=1)
    """The share of rows in which the top parts must matter more than random ones."""
    queries: int | None = Field(None, ge=0)
    """How many inputs the check may send to the model. If unset, it is a share of the audit's.
    See docs/faithfulness.md#cost-and-limits.
    """


class Faithfulness(Check[FaithfulnessOptions]):
    name = "faithfulness"
    question = "Do the explanations show what the model really relies on?"
    glossary: ClassVar = {
        "comprehensiveness_wins": "How often hiding an explanation's top parts lowers the score "
        "more than hiding as many others at random. Chance gives 0.5. Low is bad.",
        "comprehensiveness": "How far the score falls without the top parts. Low is bad.",
        "sufficiency": "How far the score falls with only the top parts. High is bad.",
        "csr": CSR,
        "stability": "The overlap of the top parts between two seeds (Jaccard), from 0 to 1. Low "
        "is bad.",
        "pointing_game": "How often the top sentence is a real one, after as many from another "
        "question's passage are mixed in. Low is bad.",
    }
    alarm_share = 0.02
    reads_reliance = False
    Options = FaithfulnessOptions

    def applies_to(self, modality: type[Modality]) -> bool:
        return True

    def run(self, context: Context) -> Outcome:
        if not context.local_models:
            return Outcome("skipped", "No row was explained (explain.rows).")
        trials = Trials(context, self.options.top, self.options.queries)
        audited = trials.erase(trials.explainer.name, context.local_models)
        wins = mean_measure(context, "comprehensiveness_wins", audited.drops.wins, are_shares=True)
        wins = at_least(self.options.min_wins, wins)
        explained_rows = len(context.local_models)
        by_explainer, evidence = trials.compare([audited], explained_rows)
        if rivals := trials.try_rivals():
            rows = len(rivals[0].local_models)
            of_rivals, side_by_side = trials.compare([audited, *rivals], rows)
            by_explainer |= {rival.name: of_rivals[rival.name] for rival in rivals}
            # A comparison on most of the rows makes the audited explainer's own table redundant.
            evidence = side_by_side if 2 * rows > explained_rows else evidence + side_by_side
        measures = [wins, *chain(*by_explainer.values())]
        measures += [*trials.stability(), *trials.pointing_game()]
        flags = [_flag(wins, trials.explainer)] if wins.verdict == "flagged" else []
        return Outcome(wins.verdict or "inconclusive", _reason(wins), measures, flags, evidence)


def _reason(wins: Measure) -> str:
    if wins.interval is None or wins.value is None:
        return (
            f"It takes {MIN_ROWS} independent rows that are explained (explain.rows), and in which "
            "some part moves the score."
        )
    reason = (
        f"What an explanation puts first matters more to the model than parts picked at random in "
        f"{percent(wins.value)} of trials{likely(wins.interval)}, where chance gives 50%."
    )
    if wins.verdict != "inconclusive":
        return reason
    return f"{reason} Raise explain.rows to tell whether that reaches {wins.threshold:.0%}."


def _flag(wins: Measure, explainer: Explainer) -> Flag:
    return Flag(
        wins,
        "warning",
        f"The explanations ({explainer.name}) are little or no better than random. {_reason(wins)}",
        "Do not show them as reasons for decisions. Raise explain.samples, or try another "
        "explain.method. The other checks' findings do not rest on them.",
        about="model",
    )
