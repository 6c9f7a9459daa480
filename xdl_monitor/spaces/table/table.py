"""The sample as a matrix of codes, and the model as a function of such matrices."""

import numpy as np

from xdl_monitor.results import Column, Floats, Inputs, Ints
from xdl_monitor.seeds import stream
from xdl_monitor.serving.model import Model
from xdl_monitor.spaces.table.bins import bin_edges

_MOST_CELLS = 4_000_000


class Table:
    """`codes` has a row for each input and a column for each feature."""

    def __init__(self, inputs: Inputs, model: Model) -> None:
        self.model = model
        self.features = tuple(inputs)
        self.columns = tuple(inputs.values())
        self.codes = np.column_stack([column.codes for column in self.columns])
        self.edges = [bin_edges(column) for column in self.columns]
        self.rows_at_once = max(1, _MOST_CELLS // len(self.columns))
        self._hash_factors = stream(0, "row hash").integers(2**63, size=len(self.columns)) | 1

    def inputs(self, codes: Ints) -> Inputs:
        return {
            name: Column(column.values, codes[:, index])
            for index, (name, column) in enumerate(zip(self.features, self.columns, strict=True))
        }

    def score(self, codes: Ints) -> Floats:
        """The model's scores. Perturbed rows often coincide, and are then scored once."""
        hashes = codes @ self._hash_factors  # wraps around, as a hash should
        _, distinct, position = np.unique(hashes, return_index=True, return_inverse=True)
        return self.model.score(self.inputs(codes[distinct]))[position]
