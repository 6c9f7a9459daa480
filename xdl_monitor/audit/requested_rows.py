"""Finds the rows that a user asks about, and attributes their scores against the window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np

from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.audit.shapley_budget import endpoint_cap, queries_on_request
from xdl_monitor.audit.steps import Progress, silent
from xdl_monitor.audit.versions import with_models_of_rows
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.config import Settings, override
from xdl_monitor.data.sample import Column, Mask, Sample
from xdl_monitor.errors import EmptyWindowError, InputError
from xdl_monitor.explainers.shapley.attribution import Attributor
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.modalities.registry import has_query_budget, modality_class
from xdl_monitor.models.backends.endpoints.meter import shared_meters
from xdl_monitor.models.model import Model
from xdl_monitor.models.outputs.spec import RawOutput
from xdl_monitor.models.validation import ValidatedSample
from xdl_monitor.results import Attribution
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.results.wording import count, series
from xdl_monitor.traffic.reservoir import RowFinder
from xdl_monitor.traffic.sources.tables.opening import pinned_tables

# How many other rows a slow model scores, for the row to be compared with.
_ROWS_FOR_SLOW_MODEL = 500
_IDS_OF_REQUESTS = " The rows of a batch are ID#0, ID#1 and so on. A rejected request has none."
_MAX_IDS_NAMED = 50
_TOO_FEW_QUERIES = (
    "There are too few queries for the contributions and reasons of a row with so many parts."
)


class UnknownRowsError(InputError):
    """Raised when the log has none of the rows that were asked for."""


@dataclass(frozen=True)
class RequestedRows:
    """The usable `rows` among those asked for, and a sample of the `window`, both scored."""

    loader: InputLoader
    rows: ValidatedSample
    window: ValidatedSample
    model: Model
    plan: WorkPlan

    @classmethod
    def load(cls, loader: InputLoader, ids: Sequence[str], until: datetime | None) -> Self:
        """Sample the window, and then look for all the ids in one pass over the log."""
        builder, source, spec = loader.builder, loader.source, loader.spec
        if has_query_budget(loader.settings):
            spec = replace(spec, sample=_ROWS_FOR_SLOW_MODEL)
        sample = builder.draw(source, spec, until)
        plan = loader.modality.plan(sample, spec)
        window = builder.score(sample, spec, plan)
        try:
            sample = builder.draw(source, spec.undated(), None, RowFinder(ids))
        except EmptyWindowError:
            raise UnknownRowsError(_no_such_rows(loader, ids)) from None
        rows = builder.score(sample, spec, replace(plan, sample=len(ids)))
        model = loader.validator.build_model(window, window.sample.labels)
        return cls(loader, rows, window, model, plan)

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.model.warnings, *self.window.sample.warnings)

    def before_window(self, is_kept: Mask) -> Cohort:
        """Return a cohort of the rows, followed by these rows of the window."""
        rows, others = self.rows.sample, self.window.sample.take(np.flatnonzero(is_kept))
        features = {
            name: Column.concatenate([rows.features[name], column])
            for name, column in others.features.items()
        }
        sample = Sample((*rows.ids, *others.ids), features, None, {}, others.window, others.rows)
        output = RawOutput.concatenate([self.rows.output, self.window.output.take(is_kept)])
        joined = ValidatedSample(sample, output)
        return self.loader.builder.first_cohort(joined, self.model, self.plan)

    def attributions(self) -> Iterator[Attribution]:
        """Yield each row's contributions. Only the window shapes them, and no other row."""
        settings, builder, ids = self.loader.settings, self.loader.builder, self.rows.sample.ids
        window_rows = len(self.window.sample)
        if self.model.backend.input_format.is_tabular:
            space = self.before_window(np.ones(window_rows, bool)).space
        else:
            window = builder.first_cohort(self.window, self.model, self.plan)
            unlabelled = replace(self.rows, sample=replace(self.rows.sample, labels=None))
            space = builder.cohort_like(window, unlabelled).space
        queries = queries_on_request(settings, space)
        _require_room(settings, len(ids), queries)
        attributor = Attributor(space, len(ids) + np.arange(window_rows), queries, settings.seed)
        for row, row_id in enumerate(ids):
            yield attributor.attribute(row, row_id)


@dataclass(frozen=True)
class Attributions:
    """The explained `rows` in the order asked for, and a sentence on any that are `left_out`."""

    rows: tuple[Attribution, ...]
    warnings: tuple[str, ...]
    left_out: str


@pinned_tables()
def attribute_rows(
    settings: Settings, ids: Sequence[str], until: datetime | None, progress: Progress = silent
) -> Attributions:
    """Give each row the contributions and reasons of the model version that scored it."""
    ids = list(dict.fromkeys(ids))
    found: dict[str, Attribution] = {}
    warnings: list[str] = []
    rejections: list[str] = []
    with shared_meters():  # versions may share an endpoint, and so its cap
        for version_settings, version_ids in with_models_of_rows(settings, ids, until):
            progress("sample")
            loader = open_for_rows(version_settings)
            try:
                requested = RequestedRows.load(loader, version_ids, until)
            except UnknownRowsError:
                continue
            progress("explain")
            found |= {attribution.row: attribution for attribution in requested.attributions()}
            requested.model.backend.require_unchanged()
            warnings += requested.warnings
            rejections += map(str, requested.rows.sample.rows.rejections)
    missing = [row_id for row_id in ids if row_id not in found]
    left_out = _no_such_rows(loader, missing, are_usable=not rejections) if missing else ""
    if not found:
        raise UnknownRowsError(left_out)
    rows = tuple(found[row_id] for row_id in ids if row_id in found)
    return Attributions(
        rows,
        tuple(dict.fromkeys([*warnings, *attribution_warnings(rows, settings)])),
        " ".join([left_out, *rejections]) if missing else "",
    )


def one_row_settings(settings: Settings) -> Settings:
    """Give the whole budget for explanations and anchors to one row."""
    return override(settings, explain={"rows": 1}, anchors={"rows": 1, "rule_book": 0})


def open_for_rows(settings: Settings) -> InputLoader:
    """Open the model and the traffic, with the marks and colours that stored audits have learnt."""
    history = AuditHistory()
    if modality_class(settings.traffic.kind).has_image_files:
        # Explaining a table or a text need not wait for the store's libraries to load.
        from xdl_monitor.audit.history import stored_artefacts

        history = AuditHistory(artefacts=stored_artefacts(settings))
    return InputLoader.open(one_row_settings(settings), history)


def attribution_warnings(rows: Sequence[Attribution], settings: Settings) -> list[str]:
    remedy = " Raise budget.queries." if settings.model.url or settings.budget.queries else ""
    return [_TOO_FEW_QUERIES + remedy] if any(row.base is None for row in rows) else []


def _require_room(settings: Settings, rows: int, queries: int) -> None:
    """Refuse at once what an endpoint's cap might cut short. One row's worth is for the window."""
    cap = endpoint_cap(settings)
    if cap and (rows + 1) * queries > cap:
        raise InputError(
            f"A row may take {queries:,} of the {cap:,} queries that the endpoint is allowed, so "
            f"at most {count(cap // queries - 1, 'row')} can be explained at once, and not "
            f"{rows:,}. Ask for fewer, or raise budget.queries."
        )


def _no_such_rows(loader: InputLoader, ids: Sequence[str], *, are_usable: bool = True) -> str:
    names = [repr(row_id) for row_id in ids[:_MAX_IDS_NAMED]]
    if len(ids) > len(names):
        names.append(f"{len(ids) - len(names):,} more")
    row = "row" if are_usable else "usable row"
    where = loader.spec.id or "position from 0"
    hint = _IDS_OF_REQUESTS if loader.spec.format else ""
    which = f"any of {series(names)}" if len(ids) > 1 else names[0]
    return f"{loader.source.name} has no {row} whose {where} is {which}.{hint}"
