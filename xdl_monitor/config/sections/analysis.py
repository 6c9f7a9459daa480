"""Settings for what an audit computes: explanations, rules, summaries and checks."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from xdl_monitor.config.sections.base import Section
from xdl_monitor.config.values import Cuts, Duration, Line, Names, Pattern


class PolicySettings(Section):
    """What the model must not rely on, and which groups it must treat alike."""

    forbidden: Names = ()
    """Features that the model must not rely on. `*` is a wildcard, case is ignored, and `sex` also
    covers the dummy column `sex_Male`.
    """
    forbidden_patterns: tuple[Pattern, ...] = ()
    """Regular expressions for text that the model must not rely on, in texts and in a table's
    free-text columns.
    """
    known_later: Names = ()
    """Columns that are not known when the model decides, so that relying on one is a leak. Names
    are matched as in `forbidden`. For images, this and `known_in_time` name marks and the like.
    """
    known_in_time: Names = ()
    """Columns that are known when the model decides, so that `leak` does not ask about them.
    `["*"]` answers for all that are not in `known_later`.
    """
    protected: Names = ()
    """Columns to test for proxies, disparity and confounding. They need not be model inputs."""
    bands: dict[str, Cuts] = Field(default_factory=dict)
    """Where numeric attributes are cut into groups, as in `{ age = [25, 62] }`. Others are cut at
    their quartiles. See docs/fairness.md#groups.
    """
    intersections: tuple[Annotated[Names, Field(min_length=2)], ...] | None = None
    """Attributes to test together, as in `[["sex", "race"]]`. If unset, every pair is tested."""
    unknown_values: Names = ()
    """Values that mean a protected attribute is unknown, such as `"declined"`."""
    fixed: Names = ()
    """Columns that exemplars and counterfactuals must not change."""
    false_alarm_rate: float = Field(0.05, gt=0, le=0.5)
    """The allowed chance that one audit raises a false finding, over all its checks."""

    @model_validator(mode="after")
    def _about_protected(self) -> Self:
        intersected = (name for names in self.intersections or () for name in names)
        for name in (*self.bands, *intersected):
            if name not in self.protected:
                raise ValueError(f"{name!r} is in bands or intersections, but not in protected")
        return self


class ExplainSettings(Section):
    """How single rows are explained."""

    method: Line = "lime"
    """The explainer: `lime`, `leave-one-out`, `erasure` or `joint`.
    See docs/methods.md#explanations-by-erasure.
    """
    rows: int = Field(500, ge=0)
    """The number of sampled rows that are explained."""
    features: int = Field(10, ge=1)
    """The most features in one explanation."""
    picks: int = Field(10, ge=0)
    """The most explanations picked for the report."""
    samples: int = Field(32_768, ge=100, le=1_000_000)
    """The number of perturbed rows in LIME's pool, or the most for each text or image. If unset, a
    table of up to 24 features uses 8192. Picked texts get up to four times as many.
    """
    stop_early: bool = True
    """Whether to stop perturbing a text or image once its top five parts are settled."""
    kernel_width: float | None = Field(None, ge=0.05)
    """The width of LIME's kernel. If unset, it is 1.06 × √parts, or 0.58 × √words for a text."""
    hide_with: Literal["nothing", "placeholder"] = "nothing"
    """What LIME puts in place of a hidden word. `"placeholder"` keeps the other words in
    position.
    """


class AnchorSettings(Section):
    """The search for anchors: rules under which the model keeps its answer."""

    rows: int | None = Field(None, ge=0)
    """The number of explained rows for which a rule is searched. If unset, a table's rows get only
    the rules of the rule book, which is much quicker. 0 turns off all rules, the book's too.
    """
    precision: float = Field(0.95, gt=0, lt=1)
    """The precision that a rule must be proven to have."""
    delta: float = Field(0.05, gt=0, lt=1)
    """The allowed chance that any certified rule of the audit falls short of that precision."""
    beam: int = Field(2, ge=1, le=50)
    """The number of candidate rules kept for each row at each length."""
    max_conditions: int = Field(12, ge=1, le=100)
    """The most conditions in a rule. If unset, one row's rule may hold every feature of a table
    that has up to 100. A rule of the rule book never has more than six.
    """
    rule_book: int = Field(10, ge=0)
    """The most rules in the rule book."""
    band: float | None = Field(None, gt=0)
    """For a regression, how far a rule lets the value stray either way. If unset, it is half the
    standard deviation of the model's values.
    """
    budget: int = Field(10_000_000, ge=1)
    """The most perturbed rows that the search may draw."""
    replace_with: Literal["placeholder", "similar"] | dict[str, Names] = "placeholder"
    """What replaces the words of a text that are not in the rule. A table lists the substitutes of
    each word, by its lower case. Any other word gets the placeholder.
    """
    placeholder: str = "UNK"
    """The word that stands in for a replaced or hidden word."""


class SummarySettings(Section):
    """Overviews of the model, which inform but raise no findings."""

    prototypes: int = Field(3, ge=0, le=10)
    """The number of prototypes, and of criticisms, shown for each answer. 0 turns them off.
    See docs/methods.md#prototypes-and-criticisms.
    """
    tree_depth: int = Field(0, ge=0, le=10)
    """The depth of a soft decision tree that imitates the model. 0 turns it off. It needs the
    `torch` extra. See docs/methods.md#the-model-as-a-tree.
    """


class BudgetSettings(Section):
    """How much work an audit of an endpoint, or of texts, images or questions, may do."""

    time: Duration = timedelta(minutes=10)
    """How long the audit may take. See docs/text-and-images.md#the-budget."""
    queries: int | None = Field(None, ge=1)
    """How many inputs the audit may send to the model. If unset, it is worked out from `time`, and
    is at most 500,000 for an endpoint.
    """


class CheckSettings(Section):
    """Which checks run. Any other key is a check's own table, which that check validates."""

    model_config = ConfigDict(extra="allow")

    only: Names | None = None
    """The checks to run. If unset, all of them run."""

    @property
    def tables(self) -> dict[str, Any]:
        return self.model_extra or {}
