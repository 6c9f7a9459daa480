"""The back end for a model that answers a question by marking a span of a passage.

The explainers see a two-class classifier, whose logit is that of the original answer against the
best other one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xdl_monitor.data.sample import Column, Inputs, Ints, Mask
from xdl_monitor.errors import InputError, listing
from xdl_monitor.models.backends.onnx.backend import OnnxBackend
from xdl_monitor.models.backends.onnx.graph import Graph
from xdl_monitor.models.outputs.spec import RawOutput
from xdl_monitor.models.tensors.base import TensorSpec
from xdl_monitor.models.tensors.tokens import ByToken

_CLASSES = ("otherwise", "the same")
_MAX_ANSWER_TOKENS = 30
_MAX_LOG_ODDS = 30


@dataclass(frozen=True)
class Passages(Column):
    """A column of passages. `wanted` has, for each of `values`, the answer to be scored."""

    wanted: list[str]

    def take(self, rows: Ints | Mask | slice) -> "Passages":
        return replace(self, codes=self.codes[rows])


class SpanBackend(OnnxBackend):
    """Runs an extractive question-answering model, which outputs start and end logits."""

    def _choose_outputs(self, graph: Graph, outputs: list[TensorSpec]) -> None:
        names = self.signature.outputs
        self._ends = [name for end in ("start", "end") for name in names if end in name.lower()]
        if len(self._ends) != 2:
            raise InputError(
                "A model that answers questions must output start_logits and end_logits. This one "
                f"outputs {listing(names)}. Check traffic.kind."
            )
        if not self._builder.tokenizer_json:
            raise InputError("A model that answers questions must take token ids.")
        self._scores = self._ends[0]

    def answers(self, inputs: Inputs) -> list[str]:
        """Return the text of each row's best span."""
        return [spans.best() for spans in self._spans(inputs)]

    def predict(self, inputs: Inputs) -> NDArray[Any]:
        _, passages = inputs.values()
        odds = [
            spans.log_odds(
                passages.wanted[code] if isinstance(passages, Passages) else spans.best()
            )
            for spans, code in zip(self._spans(inputs), passages.codes.tolist(), strict=True)
        ]
        return np.array(odds).reshape(-1, 1)

    def probe(self, inputs: Inputs) -> RawOutput:
        return RawOutput(self.predict(inputs), None, _CLASSES, "logits")

    def _spans(self, inputs: Inputs) -> Iterator["_Spans"]:
        _, passages = inputs.values()
        return map(_Spans, passages.cells(), self.by_token(self._ends, inputs))


class _Spans:
    """Every run of a passage's tokens that could be the answer, with its logit."""

    def __init__(self, passage: str, by_token: ByToken) -> None:
        tokens, (starts, ends) = by_token
        positions = np.flatnonzero(tokens.sources == 1)
        lengths = positions - positions[:, None]
        is_span = (lengths >= 0) & (lengths < _MAX_ANSWER_TOKENS)
        first, last = (positions[indices] for indices in np.nonzero(is_span))
        self._passage, self._logits = passage, starts[first].astype(float) + ends[last]
        self._starts, self._ends = tokens.spans[first, 0], tokens.spans[last, 1]

    def best(self) -> str:
        if not len(self._logits):
            return ""
        best = self._logits.argmax()
        return self._passage[self._starts[best] : self._ends[best]].strip()

    def log_odds(self, answer: str) -> float:
        """Return the answer's log-odds against the best span that does not overlap it.

        A span that overlaps it is not a different answer.
        """
        is_same = np.zeros(len(self._logits), bool)
        is_apart = ~is_same
        for match in re.finditer(re.escape(answer), self._passage) if answer else ():
            # Some tokenizers count the space before a word as part of it.
            starts_there = np.isin(self._starts, (match.start(), match.start() - 1))
            is_same |= starts_there & (self._ends == match.end())
            is_apart &= (self._ends <= match.start()) | (self._starts >= match.end())
        if not is_same.any():
            return -_MAX_LOG_ODDS
        margin = self._logits[is_same].max() - self._logits[is_apart].max(initial=-np.inf)
        return float(np.clip(margin, -_MAX_LOG_ODDS, _MAX_LOG_ODDS))
