"""Prepares each sample for the model and tries the model on it, before an audit uses either."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xdl_monitor.config import Settings
from xdl_monitor.data.names import Vocabulary
from xdl_monitor.data.sample import (
    Column,
    ColumnKind,
    Floats,
    Inputs,
    Ints,
    Mask,
    Sample,
    Unusable,
    count_rows,
)
from xdl_monitor.errors import InputError, first_line
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.columns.categories import respell, unlisted_rows, unlisted_warnings
from xdl_monitor.models.columns.codes import CodeReader, name_of
from xdl_monitor.models.columns.dummies import DummyMaker
from xdl_monitor.models.columns.encoding import Encoder, Source, decode
from xdl_monitor.models.columns.refusals import describe_empty_columns, with_cause
from xdl_monitor.models.consistency import SCORED_ALONE, depends_on_batch, require_repeatable
from xdl_monitor.models.fallback_scores import FallbackScores
from xdl_monitor.models.model import Model, batches, take
from xdl_monitor.models.outputs.cut_off import with_logged_cut_off
from xdl_monitor.models.outputs.reading import read_output
from xdl_monitor.models.outputs.spec import RawOutput
from xdl_monitor.models.signature import InputSpec

_MAX_LEADING_FAILURES = 64
_ROWS_REPEATED = 2000
_TEXTS_OR_IMAGES_REPEATED = 32


@dataclass(frozen=True)
class ValidatedSample:
    """A sample in which the model can answer every row, and the model's output for it."""

    sample: Sample
    output: RawOutput


class InputValidator:
    """Validates each of an audit's samples against the model, with one encoding for them all.

    `dummies` are the one-hot groups whose columns it makes from the group's own.
    """

    def __init__(
        self,
        backend: Backend,
        specs: Mapping[str, InputSpec],
        dummies: Mapping[str, Sequence[str]],
        settings: Settings,
    ) -> None:
        self._backend, self._specs, self._settings = backend, specs, settings
        self._is_tabular = backend.input_format.is_tabular
        self._codes = CodeReader(specs, settings)
        self._dummies = {group: DummyMaker(group, members) for group, members in dummies.items()}
        group_of = {member: group for group, members in dummies.items() for member in members}
        # What to read each of the traffic's columns as.
        self.kinds: dict[str, ColumnKind] = {
            group_of.get(name, name): "text" if name in group_of else kind
            for name, kind in self._codes.kinds.items()
        }
        self._encode = Encoder()
        self._answered: list[tuple[Inputs, Floats]] = []
        self._outputs: list[RawOutput] = []
        self._warnings: tuple[str, ...] = ()

    def decoded(self, sample: Sample) -> Sample:
        """Return the sample with the features that people know, without asking the model."""
        if self._is_tabular:
            return self._decode_table(sample)
        self._encode.learn({name: Source(name) for name in sample.features})
        return sample

    def validate(self, sample: Sample, *, is_kept: bool = True) -> ValidatedSample:
        """Decode the sample's features, and drop the rows that the model cannot answer.

        Unless it `is_kept`, the sample has no bearing on later answers, and takes no memory.
        """
        sample = self.decoded(sample)
        inputs = self._encode(sample.features)
        output, unanswered = _try_model(self._backend, inputs, self._settings.model.batch_size)
        usable = self._without(sample, unanswered)
        if not self._answered and self._needs_rows_alone(ValidatedSample(usable, output)):
            self._backend.score_rows_alone()
            self._warnings = (SCORED_ALONE,)
            output, unanswered = _try_model(self._backend, inputs, self._settings.model.batch_size)
            usable = self._without(sample, unanswered)
        if is_kept:
            self._answered.append((usable.features, output.values))
            self._outputs.append(output)
        return ValidatedSample(usable.with_warnings(*self._backend.input_warnings(inputs)), output)

    def build_model(self, validated: ValidatedSample, labels: Column | None) -> Model:
        """Build the `Model`, working out what its output means from the validated sample."""
        settings = self._settings
        self._backend.verify(self._encode(validated.sample.features))
        output_spec = read_output(validated.output, labels, settings, self._outputs)
        output_spec = with_logged_cut_off(
            output_spec, validated.output.values, validated.sample.served
        )
        output_spec = replace(output_spec, warnings=(*output_spec.warnings, *self._warnings))
        fallback_scores = FallbackScores(self._answered, is_table=self._is_tabular)
        return Model(
            self._backend, self._encode, output_spec, settings.model.batch_size, fallback_scores
        )

    def has_seen_new_labels(self, model: Model) -> bool:
        """Return whether a sample validated since `build_model` got a label that is no class."""
        spec = model.output_spec
        return spec.has_only_labels and not all(
            spec.scores(output.values).any(axis=1).all() for output in self._outputs
        )

    def _without(self, sample: Sample, unanswered: list[Unusable]) -> Sample:
        if self._is_tabular:
            unanswered = [with_cause(rows, sample.features) for rows in unanswered]
        return sample.without(unanswered)

    def _needs_rows_alone(self, validated: ValidatedSample) -> bool:
        """Return whether rows must be scored alone. Raises `InputError` for a random model."""
        inputs, settings = self._encode(validated.sample.features), self._settings

        def answers(rows: Ints, batch_size: int) -> Floats:
            return _probe(self._backend, take(inputs, rows), batch_size).values

        count = _ROWS_REPEATED if self._is_tabular else _TEXTS_OR_IMAGES_REPEATED
        require_repeatable(
            answers, np.arange(min(count, len(validated.sample))), settings.model.batch_size
        )
        return depends_on_batch(answers, validated.output.values)

    def _decode_table(self, sample: Sample) -> Sample:
        """Decode groups and codes, respell categories, and teach the encoder the way back."""
        # Later samples are read as this one was, though their cells may look otherwise.
        for name, column in sample.features.items():
            if self.kinds[name] == "any" and not column.is_missing.all():
                self.kinds[name] = "number" if column.is_numeric else "text"
        sample = self._codes.read(sample)
        sample = sample.without(_invalid_integers(sample.features, self._specs))
        sample, made = self._read_groups(sample)
        sample, sources = decode(sample, self._specs, self._codes.names, made, self._settings)
        vocabularies = [Vocabulary(known) for known in self._backend.signature.categories]
        unlisted: dict[str, Mask] = {}
        for name, spec in self._specs.items():
            if spec.is_code and spec.categories and name in sample.features:
                names = self._codes.names.get(name, {})
                listed = {str(name_of(float(code), names)) for code in spec.categories}
                unlisted[name] = unlisted_rows(sample.features[name], listed)
            if spec.kind != "text" or sources[name].encoded is not None:
                continue
            respelled = respell(name, sample.features[name], spec, vocabularies)
            if respelled.as_logged is not None:
                sample = replace(sample, as_logged={**sample.as_logged, name: respelled.as_logged})
            sample = replace(sample, features={**sample.features, name: respelled.column})
            if spec.is_read:
                sample = sample.with_warnings(*respelled.warnings)
            if spec.is_read and respelled.unlisted is not None:
                unlisted[name] = respelled.unlisted
            if respelled.for_missing:
                sources[name] = Source(name, {None: respelled.for_missing})
        self._encode.learn(sources)
        return sample.with_warnings(*unlisted_warnings(sample.features, unlisted))

    def _read_groups(self, sample: Sample) -> tuple[Sample, dict[str, Source]]:
        """Read the columns that dummies are made from, and return how to make each dummy."""
        made: dict[str, Source] = {}
        for group, maker in self._dummies.items():
            if group in sample.features:  # or else it is misdeclared, which `decode` reports
                column = maker.read(sample.features[group])
                sample = replace(sample, features={**sample.features, group: column})
                sample = sample.with_warnings(*maker.warnings(column))
                made |= {name: Source(group, maker.encoding(name)) for name in maker.members}
        return sample, made


def _invalid_integers(features: Inputs, specs: Mapping[str, InputSpec]) -> list[Unusable]:
    """Find the rows that an integer input would silently truncate or wrap."""
    unusable = []
    for name, spec in specs.items():
        if spec.whole_range and name in features:
            cells, (low, high) = features[name].cells(), spec.whole_range
            fits = (cells == np.floor(cells)) & (cells >= low) & (cells <= high)
            reason = f"{name!r} is not a whole number that the model's input can hold"
            unusable.append(Unusable(~fits, reason, cells, name))
    return unusable


def _probe(backend: Backend, inputs: Inputs, batch_size: int) -> RawOutput:
    return RawOutput.concatenate([backend.probe(batch) for batch in batches(inputs, batch_size)])


def _try_model(
    backend: Backend, inputs: Inputs, batch_size: int
) -> tuple[RawOutput, list[Unusable]]:
    """Return the model's output for the rows that it can answer, and the rows that it cannot.

    Those are the rows that give NaN or infinity, and the rows that raise, which are found by
    halving.
    """
    count = count_rows(inputs)
    fails, is_nan = np.zeros(count, bool), np.zeros(count, bool)
    causes = np.full(count, None)
    outputs: list[RawOutput] = []
    errors: list[Exception] = []

    def attempt(rows: Ints) -> None:
        try:
            output = _probe(backend, take(inputs, rows), batch_size)
            is_nan[rows] = ~np.isfinite(output.values).all(axis=1)
            outputs.append(output.take(~is_nan[rows]))
        except InputError:
            raise
        except Exception as error:  # the model is the user's code, and may raise anything
            errors.append(error)
            if len(rows) > 1:
                attempt(rows[: len(rows) // 2])
                attempt(rows[len(rows) // 2 :])
                return
            fails[rows], causes[rows] = True, _error_cause(error)
            if fails[:_MAX_LEADING_FAILURES].all():
                hint = describe_empty_columns(take(inputs, fails))
                raise InputError(
                    f"The model cannot score the traffic.{hint}", detail=_error_cause(error)
                ) from error

    attempt(np.arange(count))
    if errors and not fails.any():
        raise InputError(
            "The model scores single rows, but not a batch. Export it with a dynamic first "
            "dimension, or lower model.batch_size.",
            detail=_error_cause(errors[0]),
        )
    return RawOutput.concatenate(outputs), [
        Unusable(fails, "the model fails", causes),
        Unusable(is_nan, "the model answers NaN or infinity"),
    ]


def _error_cause(error: Exception) -> str:
    """Return an error's cause, which ONNX Runtime puts last, after the node's name."""
    return first_line(Exception(str(error).rpartition("Status Message: ")[2] or repr(error)))
