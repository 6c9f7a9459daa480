"""Adapts the audit file to the other model of a comparison, which may be of another form."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import product

import numpy as np

from xdl_monitor.audit.class_order import class_order, leanings
from xdl_monitor.audit.comparison.model_settings import (
    assumptions,
    own_settings,
    with_model,
    with_own_model,
)
from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.audit.opening import open_model, traffic_spec
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.config import Settings, SettingsLike, override
from xdl_monitor.config.endpoints import without_secrets
from xdl_monitor.data.sample import Column
from xdl_monitor.errors import InputError, listing
from xdl_monitor.modalities.registry import modality_class
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.columns.binding import bind, dummy_groups
from xdl_monitor.models.outputs.cut_off import CutOffFromLog, has_cut_off, known_cut_off
from xdl_monitor.models.outputs.labels import as_number
from xdl_monitor.models.outputs.spec import OutputSpec
from xdl_monitor.models.outputs.targets import numbered
from xdl_monitor.models.signature import InputSpec
from xdl_monitor.traffic.parse import cells
from xdl_monitor.traffic.source import TrafficSource
from xdl_monitor.traffic.sources.registry import open_source

_COSTLY_TRIAL_ROWS = 200


@dataclass(frozen=True)
class Challenger:
    """The settings under which the other model is audited, and what was inferred for them."""

    settings: Settings
    warnings: tuple[str, ...] = ()


def adapt(
    settings: Settings,
    current: Cohort,
    model: SettingsLike,
    features: Sequence[str] | None,
    until: datetime | None,
    threshold: float | None = None,
) -> Challenger:
    """Adapt the current model's `settings` to `model`, by trying that on the same traffic."""
    own = own_settings(model, until)
    if own:
        other, trial = _trial(with_own_model(settings, own), features, until, is_own=True)
    else:
        other = with_model(settings, str(model))
        other, trial = _first_that_runs(other, current, features, until)
    name = other.model.path or without_secrets(str(other.model.url))
    ours, theirs = current.space.model.output_spec, trial.space.model.output_spec
    classes = theirs.classes
    warnings = [] if own else assumptions(settings, other, trial.space.model.backend)
    if theirs.has_only_labels and set(classes) < set(ours.classes):  # it never gave a rare one
        classes = ours.classes
    if len(classes) != len(ours.classes):
        raise InputError(f"{name} does not have the current model's classes.")
    if set(classes) != set(ours.classes):
        classes = _agreeing_names(current, trial, name)
        if classes != ours.classes or ours.own_classes != theirs.own_classes:
            warnings.append(
                f"The other model's classes {listing(theirs.classes)} were read as "
                f"{listing(classes)}, the order in which it agrees with the current one."
            )
    if threshold is not None and not has_cut_off(theirs):
        raise InputError(f"A threshold needs probabilities of two classes, which {name} lacks.")
    cut_off = threshold or other.model.threshold
    # An audit file of its own means a cut-off of its own, unless it leaves that to the log.
    may_borrow = own is None or bool(own.traffic.prediction)
    if not cut_off and may_borrow and has_cut_off(theirs) and known_cut_off(theirs) is None:
        cut_off = _cut_off(current, settings)
        if cut_off and classes != ours.classes:  # it is the second class's, which is now the first
            cut_off = 1 - cut_off
        if cut_off and cut_off != 0.5:
            warnings.append(
                "The challenger has no cut-off of its own, so it got the current model's. If it "
                "will be served at another, give that with --threshold."
            )
    output = {"output": theirs.kind} if theirs.kind in ("labels", "value") else {}
    given = classes if classes != theirs.classes else other.model.classes
    changes = {**output, "classes": given, "threshold": cut_off}
    return Challenger(override(other, model=changes), tuple(warnings))


def _first_that_runs(
    settings: Settings, current: Cohort, features: Sequence[str] | None, until: datetime | None
) -> tuple[Settings, Cohort]:
    """Try the model with and without the settings that may describe only the current one."""
    ours = current.space.model.output_spec
    # A classifier's own word comes first, as probabilities would pass for logits.
    # Without outcomes, one number is read as two classes only when they are listed.
    readings = [("auto", None), ("auto", numbered(len(ours.classes))), (ours.kind, None)]
    names = dict.fromkeys([settings.model.output_name, None])
    errors = []
    for name, (output, classes) in product(names, readings if ours.classes else readings[-1:]):
        changes = {"output_name": name, "output": output, "classes": classes, "threshold": None}
        try:
            other, trial = _trial(override(settings, model=changes), features, until)
        except InputError as error:
            errors.append(error)
            continue
        if trial.space.model.output_spec.classes or output != "auto":
            return other, trial
    raise errors[0]


def _trial(
    settings: Settings,
    features: Sequence[str] | None,
    until: datetime | None,
    *,
    is_own: bool = False,
) -> tuple[Settings, Cohort]:
    """Score a sample, without the outcomes, which name the current model's classes."""
    backend = open_model(settings)
    log = open_source(traffic_spec(settings, backend.signature.input_names))
    settings = override(settings, traffic={"features": features or settings.traffic.features})
    if backend.input_format.is_tabular and not is_own:
        settings = _with_own_columns(settings, backend, log, is_listed=bool(features))
    bare = override(settings, traffic={"label": None}, checks={"only": ()}, explain={"picks": 0})
    bare = bare.model_copy(update={"labels": Settings().labels, "reference": Settings().reference})
    if settings.model.url or modality_class(settings.traffic.kind).has_query_budget():
        bare = override(bare, traffic={"sample": min(_COSTLY_TRIAL_ROWS, bare.traffic.sample)})
    return settings, InputLoader(backend, log, bare).load(until).traffic


def _with_own_columns(
    settings: Settings, backend: Backend, log: TrafficSource, *, is_listed: bool
) -> Settings:
    """Keep only the features, groups and codes that apply to this model, and add its own groups."""
    traffic, signature = settings.traffic, backend.signature
    features, made = traffic.features, dummy_groups(signature.input_names, log.columns)
    columns = [*log.columns, *(member for members in made.values() for member in members)]
    is_named = all(spec.name for spec in signature.inputs)
    if is_named and not is_listed:
        with suppress(InputError):
            bind(signature.inputs, backend.input_format, None, columns)
            features = None
    made = {} if features else made
    bound = bind(signature.inputs, backend.input_format, features, columns)
    groups = {g: members for g, members in traffic.one_hot.items() if bound.keys() >= set(members)}
    categories = {
        name: names
        for name, names in traffic.categories.items()
        if (name in bound and not _takes_logged_words(name, bound[name], names, log))
        or (name not in bound and name in settings.policy.protected and name not in made)
    }
    changes = {"features": features, "one_hot": groups | made, "categories": categories}
    return override(settings, traffic=changes)


def _takes_logged_words(
    name: str, spec: InputSpec, names: Mapping[int, str], log: TrafficSource
) -> bool:
    """Tell whether the log holds words that the model knows without the current model's codes."""
    knows_words = spec.kind == "text" and not spec.is_verbatim
    if not knows_words and not any(set(own) & set(names.values()) for own in spec.possible_names):
        return False
    batch = next(batch for batch in log.batches([name]) if len(batch.table) and batch.has(name))
    words = set(names.values()).difference(map(str, names))
    return not words.isdisjoint(cells.texts([batch], name))


def _agreeing_names(current: Cohort, trial: Cohort, model: str) -> tuple[str, ...]:
    """Return the current model's classes, in the order in which the other's answers agree."""
    ours, theirs = current.space.model.output_spec, trial.space.model.output_spec
    if _numbers_classes(ours) or _numbers_classes(theirs):
        count, ids = len(ours.classes), (current.sample.ids, trial.sample.ids)
        _, our_rows, their_rows = np.intersect1d(*ids, return_indices=True)
        named = np.array(ours.classes, object)[leanings(current.space, count)[our_rows].astype(int)]
        if order := class_order(Column.of(named), leanings(trial.space, count)[their_rows], count):
            return tuple(order)
    if ours.own_classes == theirs.own_classes:
        return ours.classes
    raise InputError(
        f"{model} does not have the same classes as the current model, and its "
        "answers do not show which is which."
    )


def _numbers_classes(spec: OutputSpec) -> bool:
    return all(as_number(name) is not None for name in spec.own_classes)


def _cut_off(current: Cohort, settings: Settings) -> float | None:
    """Return the current model's cut-off, for a model that has none of its own."""
    space = current.space
    takes_likeliest_class = (space.answers == space.scores.argmax(axis=1)).all()
    if takes_likeliest_class and not isinstance(space.model.task, CutOffFromLog):
        return settings.model.threshold
    return known_cut_off(space.model.output_spec)
