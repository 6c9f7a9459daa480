"""Guesses each column's role from its name and its first rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xdl_flows.init.columns.content import content_column, text_columns
from xdl_flows.init.columns.ids import find_id_and_group, names_a_row_or_person
from xdl_flows.init.columns.words import holds_words
from xdl_monitor.config import Settings
from xdl_monitor.data.names import match_columns, names_a_time, names_an_identifier
from xdl_monitor.errors import InputError, listing, suggestion
from xdl_monitor.modalities.table.modality import TableModality
from xdl_monitor.models.columns.binding import bind, match_inputs
from xdl_monitor.models.signature import InputSpec
from xdl_monitor.traffic.parse import cells
from xdl_monitor.traffic.parse.times import TimeColumn
from xdl_monitor.traffic.source import Batch, TrafficSource
from xdl_monitor.traffic.sources.image_folder import ImageFolder
from xdl_monitor.traffic.spec import SourceSpec

_PREDICTION = re.compile(
    r"(^|[\W_])(y_?)?(pred(icted|iction)?|served)($|[\W_])|^(model[\W_]?)?decision$",
    re.IGNORECASE,
)
_LIKE_AN_ANSWER = re.compile(r"score|prob|risk|decision|output|result|^p(d|_.*)?$", re.IGNORECASE)
_SURELY_AN_ANSWER = re.compile(r"(model[\W_]?)?(score|prob(a|ability)?)", re.IGNORECASE)
_BIRTH = re.compile(r"birth|born|^dob$", re.IGNORECASE)
_DATE = r"^\s*(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}|[A-Za-z]{3,9},? .*\d{4})"
_UNLIKELY_INPUT = re.compile(
    r"^(label|target|outcome|y|class|split|served|index|__index_level_0__|unnamed: 0)$"
    r"|^(y_)?pred|prediction|version",
    re.IGNORECASE,
)
_PROTECTED = re.compile(r"(^|[\W_])(sex|gender|race|ethnicity|religion)$", re.IGNORECASE)
_HEAD_ROWS = 2000
_MAX_BAD_SHARE = 0.1
_MAX_SPARE = 40
_MAX_LIKE_ANSWERS = 2
_MAX_CLASSES = 100
_MAX_FEATURE_LISTS = 8
_MAX_SHORTER_LISTS = 40


@dataclass(frozen=True)
class Roles:
    """The guessed role of each column, with `doubts` to show the user.

    `features` is None if the model's inputs name the columns. Any of the `spare` columns may hold
    the model's answers. `other_features` are alternative lists that leave out columns named like
    answers, or that take one text or a pair, and `shorter_features` leave out any columns; only
    running the model can tell which list is right. A table's are all from the `candidates`.
    """

    id: str | None
    group: str | None
    time: str | None
    doubts: list[str]
    features: list[str] | None = None
    prediction: str | None = None
    protected: list[str] = field(default_factory=list)
    spare: list[str] = field(default_factory=list)
    other_features: list[list[str]] = field(default_factory=list)
    shorter_features: list[list[str]] = field(default_factory=list)
    candidates: list[str] = field(default_factory=list)
    is_order_guessed: bool = True

    @property
    def like_answers(self) -> list[str]:
        """The spare columns that are named like a model's answers."""
        unused = (name for name in self.spare if name not in (self.features or ()))
        return list(filter(_LIKE_AN_ANSWER.search, unused))[:_MAX_LIKE_ANSWERS]


def guess_roles(
    specs: Sequence[InputSpec],
    log: TrafficSource,
    label: str | None,
    kind: str,
    outcomes: Sequence[str] = (),
) -> Roles:
    """Guess the roles. `outcomes` are the columns that hold other targets' outcomes."""
    if label is not None and not match_columns([label], log.columns, log.name):
        raise InputError(
            f"--label: {log.name} has no column {label!r}. {suggestion(label, log.columns)}"
        )
    head = _head(log)
    named: list[str] = []
    with suppress(InputError):
        named = list(bind(specs, TableModality.input_format, None, log.columns))
    taken = set(match_columns([*named, *filter(None, [label])], log.columns, log.name).values())
    others = [name for index, name in enumerate(log.columns) if index not in taken]
    others = [name for name in others if name not in outcomes]
    row_id, group = find_id_and_group(log, others)
    times = {n: typical for n in others if (typical := _typical_time(n, head, log)) is not None}
    # Take the latest, since a request comes after its customer's other dates, such as sign-up.
    time = max(times, key=times.__getitem__, default=None)
    doubts = []
    if len(times) > 1:
        doubts.append(f"Of {listing(times)}, it took {time!r} for traffic.time.")
    roles = Roles(row_id, group, time, doubts)
    if kind == "question":
        passage = content_column(kind, head, others)
        question = content_column(kind, head, [name for name in others if name != passage])
        return replace(roles, features=[question, passage])
    others = [name for name in others if name not in (row_id, time)]
    prediction = next((n for n in others if n != group and _PREDICTION.search(n)), None)
    protected = [name for name in log.columns if _PROTECTED.search(name) and name != label]
    spare = sorted(others, key=lambda name: not _LIKE_AN_ANSWER.search(name))
    spare = list(islice((name for name in spare if _may_be_answers(name, head)), _MAX_SPARE))
    roles = replace(roles, prediction=prediction, protected=protected, spare=spare)
    contents = [*others, *filter(None, [row_id])]
    if kind == "text":
        ways = [named] if named else text_columns(specs, head, contents)
        return replace(roles, features=ways[0], other_features=ways * (len(ways) > 1))
    if kind != "table":
        if kind == "image":
            doubts.append("If production crops or normalises images, say so under [model].")
        # A copied file's date says nothing of when it was scored.
        time = None if isinstance(log, ImageFolder) else time
        return replace(roles, features=[content_column(kind, head, contents)], time=time)
    if named or _lacks_a_few_inputs(specs, log):
        return roles
    candidates = [name for name in others if name != prediction]
    if all(spec.kind == "number" for spec in specs):
        candidates = _numbers_or_codes(candidates, len(specs), head)
    # Code that names a column needs it, even if that is also the time or a protected attribute.
    needed = {name for spec in specs for name in spec.likely_columns} - {label}

    def with_needed(features: list[str]) -> list[str]:
        return [c for c in log.columns if c in needed or c in features] if needed else features

    alternatives = islice(_other_features(specs, candidates), _MAX_FEATURE_LISTS)
    return replace(
        roles,
        candidates=candidates,
        features=with_needed(_features(specs, candidates)),
        other_features=list(map(with_needed, alternatives)),
        shorter_features=list(islice(_shorter_features(specs, candidates), _MAX_SHORTER_LISTS)),
        is_order_guessed=not any(spec.is_keyed for spec in specs),
    )


def _head(log: TrafficSource) -> list[Batch]:
    """Read the log's first rows, from as many files as it takes."""
    head, wanted = [], _HEAD_ROWS
    for batch in log.batches(log.columns):
        if len(batch.table):
            head.append(Batch(batch.table.slice(0, wanted), batch.origin, batch.decimal))
        if (wanted := wanted - len(batch.table)) <= 0:
            break
    if not head:
        raise InputError(f"{log.name} has no rows.")
    return head


def _lacks_a_few_inputs(specs: Sequence[InputSpec], log: TrafficSource) -> bool:
    """Tell whether the log has most inputs by name. No other column may then stand in for one."""
    names = [spec.name for spec in specs if spec.name]
    found = match_inputs(names, log.columns, may_respell=False)
    return len(names) == len(specs) and 2 * found.count(None) <= len(specs)


def _numbers_or_codes(names: list[str], wanted: int, head: Sequence[Batch]) -> list[str]:
    """Return the columns of numbers. If they are too few, the model takes codes for some words."""
    numeric = [name for name in names if _holds_numbers(name, head)]
    if sum(not _UNLIKELY_INPUT.search(name) for name in numeric) >= wanted:
        return numeric
    inputs = {name for name in numeric if not _SURELY_AN_ANSWER.fullmatch(name)}
    return [name for name in names if name in inputs or holds_words(name, head)]


def _features(specs: Sequence[InputSpec], candidates: list[str]) -> list[str]:
    """Drop unlikely columns, one kind at a time, while there are more than the model takes."""
    for is_unlikely in (_UNLIKELY_INPUT.search, names_an_identifier, _PROTECTED.search):
        if _takes_any_width(specs) or len(candidates) > len(specs):
            candidates = [name for name in candidates if not is_unlikely(name)]
    return candidates


def _other_features(specs: Sequence[InputSpec], candidates: list[str]) -> Iterator[list[str]]:
    """Yield the feature lists that fit if one to three answer-like columns are left out."""
    suspects = [name for name in candidates if _LIKE_AN_ANSWER.search(name)][:_MAX_FEATURE_LISTS]
    for left_out in (subset for size in (1, 2, 3) for subset in combinations(suspects, size)):
        features = _features(specs, [name for name in candidates if name not in left_out])
        if _takes_any_width(specs) or len(features) == len(specs):
            yield features


def _shorter_features(specs: Sequence[InputSpec], candidates: list[str]) -> Iterator[list[str]]:
    """Yield the feature lists that fit if any columns are left out, the likeliest first."""
    if _takes_any_width(specs):
        return
    names = [n for n in candidates if not (_UNLIKELY_INPUT.search(n) or names_an_identifier(n))]
    # Answers come first, then the last columns, as a log usually adds its own after the features.
    suspects = sorted(names, key=lambda name: bool(_LIKE_AN_ANSWER.search(name)))[::-1]
    if (surplus := len(names) - len(specs)) > 0:
        for left_out in combinations(suspects, surplus):
            yield [name for name in names if name not in left_out]


def _takes_any_width(specs: Sequence[InputSpec]) -> bool:
    return any(spec.repeats for spec in specs)


def _holds_numbers(name: str, head: Sequence[Batch]) -> bool:
    """Return whether a column is numeric. One that only a stray file has does not count."""
    if _share_with(name, head) < _MAX_BAD_SHARE:
        return False
    with suppress(InputError):
        return bool(cells.numbers(head, name, ".")[1].mean() < _MAX_BAD_SHARE)
    return False


def _share_with(name: str, head: Sequence[Batch]) -> float:
    """Return the share of the rows whose file has this column."""
    return sum(len(batch.table) for batch in head if batch.has(name)) / sum(
        len(batch.table) for batch in head
    )


def _may_be_answers(name: str, head: Sequence[Batch]) -> bool:
    if names_a_row_or_person(name) or _share_with(name, head) < _MAX_BAD_SHARE:
        return False
    with suppress(InputError):
        values = cells.outcomes(head, name, None)
        return values.dtype != object or len(set(values)) <= _MAX_CLASSES
    return False


def _typical_time(name: str, head: Sequence[Batch], log: TrafficSource) -> np.datetime64 | None:
    """Return the median of a column's first times, or None if it does not hold times."""
    if _BIRTH.search(name) or not (names_a_time(name) or _looks_like_times(name, head)):
        return None
    # Either order of day and month will do here. The audit itself asks if it is ambiguous.
    for day_first in (True, False):
        with suppress(InputError):
            column = TimeColumn(
                log, name, replace(SourceSpec.of_traffic(Settings()), day_first=day_first)
            )
            times = np.concatenate([column.read(batch) for batch in head])
            if np.isnat(times).mean() < _MAX_BAD_SHARE:
                return np.datetime64(np.sort(times)[len(times) // 2])
    return None


def _looks_like_times(name: str, head: Sequence[Batch]) -> bool:
    """Judge by type or format. A numeric column can be recognised only by its name."""
    array = max(head, key=lambda batch: len(batch.table)).column(name)
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        return bool(2 * pc.match_substring_regex(array, _DATE).true_count > len(array))
    return bool(pa.types.is_temporal(array.type))
