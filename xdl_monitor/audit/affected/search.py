"""Loads again what an audit loaded, and then goes through the whole of its window."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from xdl_monitor.audit.affected.definitions import define, refuse_if_without_rows
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.audit.rerun import MODEL_IS_GONE, recorded_settings
from xdl_monitor.checks.context import Context
from xdl_monitor.config import ReferenceSettings, Settings, override
from xdl_monitor.data.sample import Floats
from xdl_monitor.errors import EmptyWindowError, InputError
from xdl_monitor.modalities.registry import has_query_budget
from xdl_monitor.models.backends.base import Identity
from xdl_monitor.models.backends.endpoints.backend import EndpointBackend
from xdl_monitor.models.backends.endpoints.meter import DEFAULT_QUERIES
from xdl_monitor.results import AuditResult, Finding
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.results.wording import count
from xdl_monitor.traffic.sources.tables.opening import pinned_to
from xdl_monitor.traffic.whole_window import WholeWindow

_MAX_ROWS_AT_ONCE, _MAX_CELLS_AT_ONCE = 50_000, 1_000_000


class AffectedRows:
    """The ids of the rows that a finding affects, which can be iterated once.

    Attributes
    ----------
    definition
        What "affected" means for this finding.
    count, in_window, warnings
        How many rows are affected, of how many, and how the log differs from what was audited.
        They are complete when the ids are.
    """

    def __init__(self, finding: Finding, audit: AuditResult, loader: InputLoader) -> None:
        self._audit, self._loader = audit, loader
        backend = loader.modality.backend
        if not isinstance(backend, EndpointBackend):  # whose identity shows only once it is asked
            _require_audited(backend.identity, audit)
        self._inputs = inputs = _load_sample(audit, loader)
        self.definition = define(
            finding, Context(inputs.settings, inputs.traffic, inputs.plan, features=(), alpha=0)
        )
        if self.definition.queries:
            _require_audited(backend.identity, audit)
        self.count = self.in_window = 0
        self.warnings = list(_changes_in_sample(audit, inputs))
        self._require_queries()

    def __iter__(self) -> Iterator[str]:
        loader, model = self._loader, self._inputs.traffic.space.model
        validator, until = loader.validator, self._audit.window.until
        window = WholeWindow(loader.source, validator.kinds, loader.spec, until)
        unusable = 0
        for part in window.parts(self._rows_at_once()):
            part = loader.modality.screen(part)
            scores: Floats = np.zeros((0, 0))
            if self.definition.queries or self.definition.reads_files:
                part = loader.modality.read(part, loader.spec)
            if self.definition.queries:
                scored = validator.validate(part, is_kept=False)
                part, scores = scored.sample, model.output_spec.scores(scored.output.values)
            else:
                part = validator.decoded(part)
            ids = self.definition.ids_in(part, scores)
            self.count += len(ids)
            self.in_window += len(part) + part.rows.rejected
            unusable += part.rows.rejected - len({*ids} - {*part.ids})
            yield from ids
        model.backend.require_unchanged()
        self.warnings += window.warnings
        if (now := window.counts.in_window) != (then := self._audit.rows.in_window):
            self.warnings.append(
                f"The window had {count(then, 'row')} when it was audited, and now has {now:,}."
            )
        if unusable:
            self.warnings.append(f"{count(unusable, 'row')} could not be used, and went untested.")

    def _rows_at_once(self) -> int:
        sample = self._inputs.traffic.sample
        if has_query_budget(self._inputs.settings):  # texts and images are large
            return len(sample)
        return max(len(sample), min(_MAX_ROWS_AT_ONCE, _MAX_CELLS_AT_ONCE // len(sample.features)))

    def _require_queries(self) -> None:
        """Refuse at once what would reach an endpoint's cap midway."""
        backend = self._loader.modality.backend
        if isinstance(backend, EndpointBackend) and self.definition.queries:
            rows = self._inputs.traffic.sample.rows.in_window
            needed = backend.meter.spent + rows * self.definition.queries
            if needed > backend.meter.queries:
                raise InputError(
                    f"Testing the window's {count(rows, 'row')} takes about {needed:,} queries of "
                    f"the endpoint, and {backend.meter.queries:,} are allowed. Raise "
                    "budget.queries, or name the model's file in model.path."
                )


@contextmanager
def affected_rows(today: Settings, finding: Finding, audit: AuditResult) -> Iterator[AffectedRows]:
    """Yield the rows that a finding affects in the window of an audit that raised it.

    The audit's own settings, model and table versions are used. Of `today`'s settings, only the
    locations, the hardware and an endpoint's cap are.
    """
    refuse_if_without_rows(finding)
    settings = recorded_settings(audit, today)
    if settings.model.url:
        settings = override(settings, budget={"queries": today.budget.queries or DEFAULT_QUERIES})
    # Neither plays a part here, and their files may have been replaced since.
    settings = override(settings, checks={"only": []})
    settings = settings.model_copy(update={"reference": ReferenceSettings()})
    history = AuditHistory(watched=finding.subjects, fingerprints=(audit.model.fingerprint,))
    with ExitStack() as pins:
        try:
            pins.enter_context(pinned_to(audit.tables, settings))
            rows = AffectedRows(finding, audit, InputLoader.open(settings, history))
        except InputError:
            if not audit.tables:
                raise
            # A table's recorded version may be gone, and its current one still have the rows.
            pins.enter_context(pinned_to({}, settings))
            rows = AffectedRows(finding, audit, InputLoader.open(settings, history))
        yield rows


def _require_audited(identity: Identity, audit: AuditResult) -> None:
    hashes = identity.sha256, identity.tokenizer_sha256
    if hashes != (audit.model.sha256, audit.model.tokenizer_sha256):
        raise InputError(MODEL_IS_GONE)


def _load_sample(audit: AuditResult, loader: InputLoader) -> AuditInputs:
    try:
        return loader.load(audit.window.until, like=audit)
    except EmptyWindowError:
        raise InputError(
            f"The log no longer holds the rows that were audited in {audit.window}."
        ) from None


def _changes_in_sample(audit: AuditResult, inputs: AuditInputs) -> Iterator[str]:
    assert audit.inputs is not None
    sample = inputs.traffic.sample
    if gone := len({*audit.sampled_ids} - {*sample.ids}):
        yield f"{gone:,} of the {audit.rows.sampled:,} audited rows are no longer in the log."
    elif audit.inputs.traffic != sample.sha256():
        if sample.labels is None or sample.fingerprint() != audit.rows.fingerprint:
            yield "The log's rows are not the ones that were audited."
        else:
            yield "The log's rows, or only their outcomes, have changed since they were audited."
