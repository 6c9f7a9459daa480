"""`Model`, through which every query of an audit reaches the back end."""

from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from xdl_monitor.data.sample import Floats, Inputs, Ints, Mask, count_rows
from xdl_monitor.errors import AuditError, InputError, first_line
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.fallback_scores import FallbackScores
from xdl_monitor.models.memory import AnswerMemory
from xdl_monitor.models.outputs.label_codes import as_numbers
from xdl_monitor.models.outputs.spec import OutputSpec
from xdl_monitor.models.tensors.tokens import ByToken
from xdl_monitor.results import ModelInfo

if TYPE_CHECKING:
    from xdl_monitor.models.columns.encoding import Encoder

MAX_INPUTS = 25_000
# The limit for one step of an audit. Isolating each row that raises an error takes a few calls.
MAX_FAILED_CALLS = 100_000
_FAILURES_BEFORE_CONTROL = 100
_FAILED_ON_PERTURBED = "The model failed on perturbed rows."
_TOKEN_BATCH_ROWS = 32  # a long text's attention takes megabytes


class ModelError(AuditError):
    """Raised when the model can score the traffic, but later fails."""


class Model:
    """Scores rows in bounded batches, and counts the queries and their time.

    `queries` includes those that were `remembered`, so that having a `memory` changes no result.
    """

    def __init__(
        self,
        backend: Backend,
        encode: "Encoder",
        output_spec: OutputSpec,
        batch_size: int,
        fallback_scores: FallbackScores,
    ) -> None:
        self.backend = backend
        self.identity = backend.identity
        self.encode = encode
        self.output_spec = output_spec
        self.task = output_spec.task
        self.batch_size = batch_size
        self._fallback_scores = fallback_scores
        self.memory: AnswerMemory | None = None
        self.queries = self.remembered = self.unanswered = self.failed_calls = 0
        self.seconds = 0.0

    def score(self, inputs: Inputs) -> Floats:
        """Return the class probabilities, or the value, with a row for each input.

        A row that the model cannot answer gets fallback scores, and is counted in `unanswered`.
        """
        scores = self._scores_or_nan(inputs)
        self.queries += len(scores)
        if len(gaps := np.flatnonzero(~np.isfinite(scores).all(axis=1))):
            self.unanswered += len(gaps)
            rows = take(inputs, gaps)
            scores[gaps] = self._fallback_scores.scores(
                rows, self.output_spec.scores, self._scores_or_nan
            )
        return scores

    def recall_or_score(self, keys: Sequence[bytes], inputs: Inputs) -> Floats:
        """Do as `score` does, for rows whose content has these digests."""
        if self.memory is None:
            return self.score(inputs)
        scores, is_new = self.memory.recall(keys, len(self.output_spec.classes) or 1)
        remembered, unanswered = int((~is_new).sum()), self.unanswered
        self.queries += remembered
        self.remembered += remembered
        if is_new.any():
            scores[is_new] = self.score(take(inputs, is_new))
        if self.unanswered == unanswered:  # a fallback score is not the model's answer
            self.memory.keep(keys, scores)
        return scores

    @property
    def unchangeable(self) -> set[str]:
        """Features that mostly leave the model without an answer when they alone are changed."""
        return self._fallback_scores.unchangeable

    def _scores_or_nan(self, inputs: Inputs) -> Floats:
        """Score the rows, with NaN for each that the model cannot answer."""
        started = perf_counter()
        scores = [
            self._score_batch(batch) for batch in batches(self.encode(inputs), self.batch_size)
        ]
        self.seconds += perf_counter() - started
        return np.concatenate(scores)

    def _score_batch(self, batch: Inputs) -> Floats:
        """Score one batch. If it fails, halve it until the rows at fault are isolated."""
        try:
            output = self.backend.predict(batch)
        except InputError:
            raise
        except Exception as error:  # the model is the user's code, and may raise anything
            self.failed_calls += 1
            if isinstance(error, MemoryError) or self.failed_calls > MAX_FAILED_CALLS:
                raise ModelError(_FAILED_ON_PERTURBED, detail=first_line(error)) from error
            if self.failed_calls % _FAILURES_BEFORE_CONTROL == 0:
                self._require_working()
        else:
            with np.errstate(invalid="ignore"):
                scores = self.output_spec.scores(output)
            if self.output_spec.kind != "probabilities":
                return scores
            return np.where(np.isinf(as_numbers(output)).any(axis=1, keepdims=True), np.nan, scores)
        rows = count_rows(batch)
        if rows == 1:
            return np.full((1, len(self.output_spec.classes) or 1), np.nan)
        return np.concatenate([self._score_batch(half) for half in batches(batch, (rows + 1) // 2)])

    def _require_working(self) -> None:
        """Raise `ModelError` if the model now fails on a row that it answered before."""
        try:
            self.backend.predict(self.encode(take(self._fallback_scores.answered, slice(1))))
        except Exception as error:
            raise ModelError(
                "The model no longer answers the sampled rows.", detail=first_line(error)
            ) from error

    def by_token(self, names: list[str], inputs: Inputs) -> Iterator[ByToken]:
        """Yield each row's tokens, with the named outputs' values for them."""
        for batch in batches(self.encode(inputs), _TOKEN_BATCH_ROWS):
            started = perf_counter()
            rows = self.backend.by_token(names, batch)
            self.seconds += perf_counter() - started
            self.queries += len(rows) if names else 0
            yield from rows

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.backend.warnings + self.output_spec.warnings

    def info(self, features: tuple[str, ...]) -> ModelInfo:
        return ModelInfo(
            sha256=self.identity.sha256,
            tokenizer_sha256=self.identity.tokenizer_sha256,
            version=self.identity.version,
            fingerprint=self.identity.fingerprint,
            format=self.backend.format,
            device=self.backend.device,
            output=self.output_spec.kind,
            target=self.output_spec.target,
            classes=self.output_spec.classes,
            features=features,
            outcome=self.output_spec.outcome,
            spellings=dict(self.output_spec.spellings),
        )


def batches(inputs: Inputs, size: int) -> list[Inputs]:
    """Split the rows, in order, into batches of at most `size`."""
    rows = count_rows(inputs)
    if rows <= size:
        return [inputs]
    return [take(inputs, slice(start, start + size)) for start in range(0, rows, size)]


def take(inputs: Inputs, rows: Ints | Mask | slice) -> Inputs:
    return {name: column.take(rows) for name, column in inputs.items()}
