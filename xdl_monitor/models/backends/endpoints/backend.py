"""The back end that queries the live endpoint at `model.url`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Floats, Inputs
from xdl_monitor.errors import InputError
from xdl_monitor.models.backends.base import Backend, Identity
from xdl_monitor.models.backends.endpoints.address import Address
from xdl_monitor.models.backends.endpoints.answers import AnswerReader
from xdl_monitor.models.backends.endpoints.client import MAX_ROWS, Client
from xdl_monitor.models.backends.endpoints.connection import Connection
from xdl_monitor.models.backends.endpoints.fingerprint import (
    Fingerprint,
    made_up_rows,
    take_fingerprint,
)
from xdl_monitor.models.backends.endpoints.invocations import Invocations
from xdl_monitor.models.backends.endpoints.negotiation import Exchange, negotiate
from xdl_monitor.models.backends.endpoints.open_inference import OpenInference
from xdl_monitor.models.backends.endpoints.protocol import Cells, Layout, to_cells
from xdl_monitor.models.backends.endpoints.refused_rows import Scorer
from xdl_monitor.models.outputs.label_codes import as_numbers
from xdl_monitor.models.outputs.spec import RawOutput
from xdl_monitor.models.signature import ANY_COLUMNS, CONTENT, TEXT_OR_PAIR, InputFormat, Signature
from xdl_monitor.results import digest

_KINDS = ("table", "text")
# With one row, a reply that ignores the rows could pass for an answer to each.
_TRIAL_ROWS = 2
_UNKNOWN_MODEL = (
    "The endpoint names no version and refuses made-up rows, so a redeployed model will not show "
    "as a new one."
)


class EndpointBackend(Backend):
    """Queries a model on a server, within the audit's limits.

    Opening it reads only metadata. The first rows settle how to ask, and the model's identity.
    """

    def __init__(self, url: str, settings: Settings, input_format: InputFormat) -> None:
        super().__init__(input_format)
        if settings.traffic.kind not in _KINDS:
            raise InputError(
                "Only tables and raw texts can be sent to an endpoint. Audit the model's file."
            )
        address = Address.of(url)
        self._settings, self._is_text = settings, not input_format.is_tabular
        self._connection = Connection(address, settings)
        self.meter = self._connection.meter
        self._protocol = (
            OpenInference(self._connection) if address.is_open_inference else Invocations()
        )
        self.format, self.declared_inputs = self._protocol.name, self._protocol.inputs
        self._max_rows = min(settings.model.batch_size, self._protocol.max_rows or MAX_ROWS)
        self._earlier: Sequence[Fingerprint] = ()
        self._scorer: Scorer | None = None
        self._layout_with_labels: Layout | None = None
        kinds = [spec.kind for spec in self.declared_inputs]
        if not self._is_text or kinds == ["text", "text"]:
            self.signature = Signature(self.declared_inputs or (ANY_COLUMNS,))
        elif kinds in ([], ["text"]):
            self.signature = Signature((CONTENT if kinds else TEXT_OR_PAIR,))
        else:
            raise InputError(
                'traffic.kind is "text", but the endpoint does not take one raw text, or two.'
            )

    def predict(self, inputs: Inputs) -> NDArray[Any]:
        cells = self._cells(inputs)
        return self._scorer_for(inputs, cells).score(cells).values

    def probe(self, inputs: Inputs) -> RawOutput:
        cells, kept = self._cells(inputs), self.meter.probes
        if kept is None:
            return self._probe(inputs, cells)
        key = digest(repr([list(inputs), cells.tolist(), self._settings.model.output_name]))
        if key not in kept:
            kept[key] = self._probe(inputs, cells)
        return kept[key]

    def try_columns(self, inputs: Inputs) -> Floats:
        """Return the outputs for a few rows, whatever their columns, or raise `NoLayoutError`."""
        cells = self._cells(inputs)
        found = self._negotiate(inputs, cells, len(cells), rounds=1)
        return np.hstack(list(map(as_numbers, found.outputs.values())))

    def input_warnings(self, inputs: Inputs) -> tuple[str, ...]:
        if self._scorer and self._scorer.refused_rows:
            return ("The endpoint refused some rows, which count as answered with NaN.",)
        return ()

    def score_rows_alone(self) -> None:
        raise InputError(
            "The endpoint's scores depend on the other rows of a request. Set model.batch_size to "
            "1, which is slow."
        )

    def recall(self, fingerprints: Sequence[Fingerprint]) -> None:
        self._earlier = fingerprints

    def require_unchanged(self) -> None:
        if self._scorer:
            self._scorer.client.require_unchanged()

    def _probe(self, inputs: Inputs, cells: Cells) -> RawOutput:
        scorer = self._scorer_for(inputs, cells)
        return scorer.client.reader.raw_output(scorer.score(cells, self._layout_with_labels))

    def _cells(self, inputs: Inputs) -> Cells:
        return to_cells(inputs, infers_booleans=not (self._is_text or self.declared_inputs))

    def _negotiate(self, inputs: Inputs, cells: Cells, size: int, **options: int) -> Exchange:
        is_one_text = self._is_text and len(inputs) == 1  # a pair is sent as a table is
        layouts = self._protocol.layouts(list(inputs), cells, is_text=is_one_text)
        return negotiate(self._connection, layouts, cells, min(size, self._max_rows), **options)

    def _scorer_for(self, inputs: Inputs, cells: Cells) -> Scorer:
        if self._scorer is None:
            first = self._negotiate(inputs, cells, _TRIAL_ROWS)
            reader = AnswerReader.among(first.outputs, self._settings)
            scorer = Scorer(Client(self._connection, first, reader, self._max_rows))
            with_labels = first.layout.with_labels()
            if with_labels and scorer.try_twice(first.cells, with_labels, are_real=False):
                self._layout_with_labels = with_labels
            self.identity = self._identify(scorer, cells)
            self._scorer = scorer
        return self._scorer

    def _identify(self, scorer: Scorer, like: Cells) -> Identity:
        row_sets = made_up_rows(like, self.declared_inputs, is_text=self._is_text)
        attempts = (take_fingerprint(scorer, rows, self._earlier) for rows in row_sets)
        fingerprint = next(filter(None, attempts), ())
        address = self._connection.address
        version = scorer.client.version or address.version
        if not (fingerprint or version):
            self.warnings = (_UNKNOWN_MODEL,)
        sha256 = digest([address.name, version, self._protocol.description, fingerprint])
        return Identity(sha256, version=version, fingerprint=fingerprint)
