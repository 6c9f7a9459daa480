"""Draws a seeded uniform sample from one window of a log, in the types that the model takes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xdl_monitor.data.names import column_key, match_columns
from xdl_monitor.data.sample import Column, ColumnKind, Sample, Unusable
from xdl_monitor.errors import EmptyWindowError, InputError, listing, suggestion
from xdl_monitor.results import RowCounts, Window
from xdl_monitor.results.wording import count
from xdl_monitor.traffic.column_gaps import FEATURE
from xdl_monitor.traffic.duplicate_ids import DuplicateMerger
from xdl_monitor.traffic.exact_repeats import with_repeats_grouped
from xdl_monitor.traffic.keys import keys_of
from xdl_monitor.traffic.moved_columns import refuse_moved_columns
from xdl_monitor.traffic.parse import cells
from xdl_monitor.traffic.reservoir import Reservoir, RowFinder, Sampler
from xdl_monitor.traffic.scan import Scan
from xdl_monitor.traffic.source import DecimalMark, Rows, TrafficSource
from xdl_monitor.traffic.spec import SourceSpec

_FEW_ROWS = 100
_MAX_OTHER_COLUMNS = 1000
_NAME_THE_CODES = "If the model takes codes for words, name them in traffic.categories."
_ROW_NUMBER = re.compile(r"|__index_level_\d+__|Unnamed: \d+")


def draw_sample(
    source: TrafficSource,
    features: Mapping[str, ColumnKind],
    spec: SourceSpec,
    until: datetime | None = None,
    sampler: Sampler | None = None,
) -> Sample:
    """Sample the window that ends at `until`, or by default just after the newest row.

    `features` maps each column to the kind of value that the model takes. The sample is uniform,
    unless a `sampler` chooses the rows. Raises `EmptyWindowError` if the window has no rows, and
    `InputError` if it cannot be read whole.
    """
    roles = needed_columns(source, features, spec.protected, spec)
    scan = Scan(source, roles, spec, until)
    sampler = sampler or Reservoir(spec.sample)
    scan.run(sampler.offer, sampler.choose)
    # Rows that were asked for by id, and found, need nothing else of the log.
    is_lookup = isinstance(sampler, RowFinder) and sampler.has_all
    warnings = [*source.warnings, *([] if is_lookup else scan.verify())]
    if not (parts := sampler.draw()):
        scan.counts()  # raises a more exact error if there is one
        raise EmptyWindowError(f"{source.name} has no such row.")
    ids = np.concatenate([part.ids for part in parts])
    order = np.unique(keys_of(ids, spec.seed), return_index=True)[1]
    weights = np.concatenate([np.full(len(part.keys), part.weight) for part in parts])[order]
    ids = ids[order]
    rows = labelled = Rows([part.batch for part in parts], order)

    def read_again(other_columns: Sequence[str] = ()) -> DuplicateMerger:
        merger = DuplicateMerger(ids, list(features), spec)
        scan.run_again(merger.offer, ids, roles | dict.fromkeys(other_columns, ""))
        return merger

    repeated_ids = []
    if scan.repeats:
        merger = read_again()
        labelled, rows = merger.merge()
        repeated_ids = merger.repeated_ids()
    counts = scan.counts(repeated_ids).model_copy(update={"sampled": len(ids)})
    shown_ids = source.ids_at(ids) if spec.id is None else ids
    sample, unusable = read_rows(rows, shown_ids, features, spec, scan.window, counts)
    moments = scan.moments_of(rows)
    sample = replace(
        sample,
        labels=_read_outcomes(labelled, spec.label, spec.decimal),
        groups=_read_groups(rows, spec.group),
        weights=Column.of(weights) if np.ptp(weights) else None,
        times=None if moments is None else Column.of(moments),
        warnings=tuple(warnings),
    )
    other_columns = _other_columns(source, roles)

    def read_columns(names: Sequence[str]) -> Rows:
        try:
            return read_again(names).merge()[1]
        except InputError:  # a column that the audit does not need may be past a limit
            return rows

    if spec.time is not None and moments is not None and not is_lookup:
        optional = {spec.prediction: sample.served, spec.group: sample.groups}
        columns = {**sample.features, **sample.protected}
        columns |= {name: column for name, column in optional.items() if name and column}
        refuse_moved_columns(columns, moments, other_columns, read_columns)
    if spec.id is None:
        sample = with_repeats_grouped(sample, other_columns, read_columns)
    sample = sample.without(unusable)
    return sample.with_warnings(*_sample_warnings(sample))


def read_rows(
    rows: Rows,
    ids: NDArray[Any],
    features: Mapping[str, ColumnKind],
    spec: SourceSpec,
    window: Window,
    counts: RowCounts,
) -> tuple[Sample, list[Unusable]]:
    """Read the rows' features, attributes and logged answers, and tell which cannot be used."""
    inputs, unusable = _read_features(rows, features, spec.decimal)
    sample = Sample(
        ids=tuple(map(str, ids)),
        features=inputs,
        labels=None,
        protected={name: _read_attribute(rows, name, spec) for name in spec.protected},
        window=window,
        rows=counts,
        served=_read_outcomes(rows, spec.prediction, spec.decimal),
    )
    return sample, unusable


def _read_features(
    rows: Rows, kinds: Mapping[str, ColumnKind], mark: DecimalMark | None
) -> tuple[dict[str, Column], list[Unusable]]:
    batches, order, unusable = rows.batches, rows.order, []

    def read_feature(name: str, kind: ColumnKind) -> NDArray[Any]:
        if not all(batch.has(name) for batch in batches):
            # What the model was given is then unknown, which is not the same as missing.
            lacks = np.repeat(
                [not batch.has(name) for batch in batches], [len(batch.table) for batch in batches]
            )
            unusable.append(Unusable(lacks[order], f"the row's file has no column {name!r}"))
        if kind == "text":
            return cells.texts(batches, name)[order]
        if kind == "any":
            return cells.stored_values(batches, name, mark)[order]
        numbers, unreadable = cells.numbers(batches, name, mark)
        if unreadable.any():
            reason = f"{name!r} is not the number that the model takes"
            texts = cells.texts(batches, name)[order]
            unusable.append(Unusable(unreadable[order], reason, texts, name, _NAME_THE_CODES))
        return numbers[order]

    features = {name: Column.of(read_feature(name, kind)) for name, kind in kinds.items()}
    if len(features) > 2:
        # A row with no feature at all is not a request, but a health check or the like.
        is_blank = np.all([column.is_missing[column.codes] for column in features.values()], axis=0)
        unusable.append(Unusable(is_blank, "every feature is missing"))
    return features, unusable


def _read_attribute(rows: Rows, name: str, spec: SourceSpec) -> Column:
    mark, is_quantity = spec.decimal, name in spec.banded
    return Column.of(
        cells.categories(rows.batches, name, mark, is_quantity=is_quantity)[rows.order]
    )


def _read_outcomes(rows: Rows, name: str | None, mark: DecimalMark | None) -> Column | None:
    return Column.of(cells.outcomes(rows.batches, name, mark)[rows.order]) if name else None


def _read_groups(rows: Rows, name: str | None) -> Column | None:
    return Column.of(cells.group_names(rows.batches, name)[rows.order]) if name else None


def _other_columns(source: TrafficSource, needed: Iterable[str]) -> list[str]:
    """Return the columns that the audit does not use, apart from row numbers and unclear names."""
    taken = set(match_columns(needed, source.columns, source.name).values())
    counts = Counter(map(column_key, source.columns))
    other_columns = (name for index, name in enumerate(source.columns) if index not in taken)
    usable = (name for name in other_columns if counts[column_key(name)] == 1)
    return [name for name in usable if not _ROW_NUMBER.fullmatch(name)][:_MAX_OTHER_COLUMNS]


def _sample_warnings(sample: Sample) -> list[str]:
    warnings = []
    if len(sample) < _FEW_ROWS:
        warnings.append(f"The sample has only {count(len(sample), 'row')}, too few to settle much.")
    if blank := [name for name, column in sample.features.items() if column.is_missing.all()]:
        warnings.append(
            f"No sampled row has a value for {listing(blank)}, so its effect is unknown."
        )
    return warnings


def needed_columns(
    source: TrafficSource, features: Iterable[str], protected: Sequence[str], spec: SourceSpec
) -> dict[str, str]:
    """Map each column to read to the setting that names it. Raise `InputError` if one is absent."""
    named_by: dict[str, Sequence[str | None]] = {
        FEATURE: list(features),
        "traffic.id": [spec.id],
        "traffic.time": [spec.time, spec.dated_by],
        "traffic.label": [spec.label],
        "traffic.prediction": [spec.prediction],
        "traffic.version": [spec.version],
        "traffic.group": [spec.group],
        "policy.protected": protected,
    }
    needed = {name: key for key, names in named_by.items() for name in names if name is not None}
    positions = match_columns(needed, source.columns, source.name)
    for name, key in needed.items():
        if name not in positions:
            raise InputError(
                f"{key}: {source.name} has no column {name!r}.",
                detail=suggestion(name, source.columns),
            )
    # A feature that is also protected, or the group, is first of all a feature.
    return needed | dict.fromkeys(filter(None, named_by[FEATURE]), FEATURE)
