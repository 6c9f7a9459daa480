"""The stages of xGEM that differ for texts."""

from functools import cached_property

import numpy as np

from xdl_monitor.checks.base import Outcome
from xdl_monitor.checks.confounding.attribute_audit import AttributeAudit
from xdl_monitor.checks.confounding.readability import GroupScale
from xdl_monitor.checks.confounding.search import search_exemplars
from xdl_monitor.checks.confounding.text.edits import Editor
from xdl_monitor.checks.confounding.text.effects import word_effects
from xdl_monitor.checks.confounding.text.exemplars import TextFold
from xdl_monitor.checks.confounding.text.lexicon import Lexicon
from xdl_monitor.checks.confounding.text.oracle import fit_panel
from xdl_monitor.checks.confounding.xgem import Searched, XgemRun
from xdl_monitor.explainers.xgem.oracle import Oracle, Panel
from xdl_monitor.explainers.xgem.recalibration import GroupReader
from xdl_monitor.modalities.text.space import TextSpace

_MAX_PROBES_PER_FOLD = 600
_MIN_SHARE_READ = 0.5


class TextRun(XgemRun):
    """Reads groups from words, and makes exemplars by editing words."""

    queries_per_exemplar = 18  # 12 for its search, and a third of the budget for probes

    def run(self, oracle: Oracle | None) -> Outcome:
        # An oracle with no words to read would seem to show that there is nothing to find.
        if np.mean(self._lexicon.bags.sum(axis=1) > 0) < _MIN_SHARE_READ:
            return Outcome("inconclusive", "most texts have no word that several others share.")
        return super().run(oracle)

    @cached_property
    def _lexicon(self) -> Lexicon:
        traffic = self.audit.context.traffic
        return Lexicon(traffic.space.inputs, traffic.clusters)

    def _fit_plain_oracle(self, unbalanced: AttributeAudit) -> Panel:
        return fit_panel(self._lexicon, unbalanced.population, self.audit.context.traffic.clusters)

    def _fit_oracle(self) -> Panel:
        return fit_panel(self._lexicon, self.audit.population, self.audit.context.traffic.clusters)

    def _search(self, training: AttributeAudit, read: GroupReader, scale: GroupScale) -> Searched:
        """Each fold estimates the words' effects anew, so that the interval allows for that."""
        audit, population = self.audit, training.population
        space, count = audit.context.space, audit.options.generators
        assert isinstance(space, TextSpace)
        is_known, weights = population.groups >= 0, np.zeros(len(population.groups))
        weights[is_known] = population.sampling_weights(is_known)
        editor = Editor(self._lexicon, weights @ self._lexicon.bags)
        probes, rng = (
            min(_MAX_PROBES_PER_FOLD, audit.query_limit // 3 // count),
            audit.stream("probes"),
        )
        folds = [
            TextFold(space, editor, word_effects(space, editor, weights, probes, rng), rows)
            for fold in range(count)
            if len(rows := np.flatnonzero(population.fold(fold, count)))
        ]
        result = search_exemplars(audit, folds, read, scale, self.queries_per_exemplar)
        # Edits can change every word that the oracle reads, so no look is lost.
        return Searched(result, [], np.ones(len(audit.attribute.values)))
