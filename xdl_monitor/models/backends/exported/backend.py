"""What the back ends of exported models share: the cached export, its check, and running it."""

import logging
import threading
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Inputs
from xdl_monitor.errors import InputError, first_line
from xdl_monitor.locations import hash_files
from xdl_monitor.models.backends.base import Backend, Identity
from xdl_monitor.models.backends.exported.cache import Cache, Entry
from xdl_monitor.models.backends.exported.original import MODEL_FILE, TOLERANCE, Arrays, Original
from xdl_monitor.models.backends.onnx.backend import OnnxBackend
from xdl_monitor.models.model import take
from xdl_monitor.models.outputs.spec import RawOutput
from xdl_monitor.models.tensors.tokens import ByToken
from xdl_monitor.results import digest

_CHECKED_TABLE_ROWS = 256
_CHECKED_TEXTS_OR_IMAGES = 16
_EXPORTING_PACKAGES = ("xdl-monitor", "torch", "transformers", "onnxscript")

_log = logging.getLogger(__name__)
_arriving = threading.Lock()


@dataclass(frozen=True)
class Origin:
    """The larger model that a file is part of, by the name that the user knows it by."""

    name: str
    identity: Identity


class ExportedBackend(Backend):
    """Runs a model's ONNX export. The original is loaded only to export it, and to check that.

    A subclass sets `_settings`, implements `_load_original`, and calls `_open_export`. A worker
    finds the export in its own machine's cache, or else makes and checks it again.
    """

    _settings: Settings
    _name = "the model"
    _onnx: OnnxBackend | None = None
    _own_warnings: tuple[str, ...] = ()
    _checked_rows: Inputs | None = None
    _has_moved = False
    _loaded_lazily: tuple[str, ...] = ("_original",)

    @abstractmethod
    def _load_original(self) -> Original: ...

    @property
    def device(self) -> Any:  # type: ignore[override]
        return self._onnx.device if self._onnx else "cpu"

    @property
    def warnings(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._own_warnings + (self._onnx.warnings if self._onnx else ())

    def predict(self, inputs: Inputs) -> NDArray[Any]:
        return self._export_for(inputs).predict(inputs)

    def probe(self, inputs: Inputs) -> RawOutput:
        return self._export_for(inputs).probe(inputs)

    def by_token(self, names: list[str], inputs: Inputs) -> list[ByToken]:
        return self._export_for(inputs).by_token(names, inputs)

    def input_warnings(self, inputs: Inputs) -> tuple[str, ...]:
        return self._export_for(inputs).input_warnings(inputs)

    def score_rows_alone(self) -> None:
        assert self._onnx is not None
        self._onnx.score_rows_alone()

    def verify(self, inputs: Inputs) -> None:
        if self._checked_rows is None:
            self._checked_rows = self._rows_to_check(inputs)
            self._check(self._checked_rows)
            self._unload()

    def __getstate__(self) -> dict[str, Any]:
        state = {n: value for n, value in vars(self).items() if n not in self._loaded_lazily}
        return state | {"_has_moved": True}

    def _unload(self) -> None:
        for name in self._loaded_lazily:
            vars(self).pop(name, None)

    @cached_property
    def _original(self) -> Original:
        return self._load_original()

    def _cache(self) -> Cache:
        return Cache.of_user()

    def _open_export(self, runs_as: type[OnnxBackend], *recipe: object) -> OnnxBackend:
        """Fetch and load the export. `recipe` is all that it depends on, beside the model."""
        self._recipe = (self._settings.traffic.kind, *recipe)
        self._entry = self._fetch()
        self._onnx = runs_as(self._entry.folder / MODEL_FILE, self._settings, self.input_format)
        return self._onnx

    def _fetch(self) -> Entry:
        return self._cache().fetch(cache_key(self.identity, *self._recipe), self._write)

    def _write(self, folder: Path) -> None:
        _log.warning("Exporting %s to ONNX. That can take a minute.", self._name)
        self._original.write(folder)
        self._require_same_files()

    def _require_same_files(self) -> None:
        """Raise if the model's files were replaced, so that no entry gets another's key."""
        files = self.identity.files
        if files and hash_files(files.values()) != self.identity.sha256:
            raise InputError(f"{self._name} is no longer the model that the audit began with.")

    def _export_for(self, inputs: Inputs) -> OnnxBackend:
        """Return the export that takes these rows."""
        assert self._onnx is not None
        if self._has_moved:
            with _arriving:
                self._find_export_again(self._onnx)
        return self._onnx

    def _find_export_again(self, onnx: OnnxBackend) -> None:
        if not self._has_moved:
            return
        if (entry := self._fetch()) != self._entry:
            onnx.path = entry.folder / MODEL_FILE
            self._entry, onnx.identity = entry, onnx.identify(onnx.path)
        if self._checked_rows is not None:
            self._check(self._checked_rows)
            self._unload()
        self._has_moved = False

    def _rows_to_check(self, inputs: Inputs) -> Inputs:
        """Choose rows of the sample: some with missing values, or texts of every length."""
        column = list(inputs.values())[-1]
        if self.input_format.is_tabular:
            has_gap = np.any([c.is_missing[c.codes] for c in inputs.values()], axis=0)
            halves = [np.flatnonzero(mask)[:_CHECKED_TABLE_ROWS] for mask in (~has_gap, has_gap)]
            rows = np.concatenate(halves)
        elif column.values.ndim > 1:
            rows = np.arange(len(column))[:_CHECKED_TEXTS_OR_IMAGES]
        else:
            lengths = [list(map(len, side.cells())) for side in inputs.values()]
            by_length = np.argsort(np.sum(lengths, axis=0), kind="stable")
            places = np.linspace(0, len(column) - 1, _CHECKED_TEXTS_OR_IMAGES).astype(int)
            rows = by_length[np.unique(places)]
        return take(inputs, rows)

    def _check(self, inputs: Inputs) -> None:
        """Raise `InputError` unless the export answers as the original does, given its tensors."""
        assert self._onnx is not None
        check = f"onnxruntime-{onnxruntime.__version__}-{self._onnx.device}"
        if self._has_passed(check):
            return
        pairs = [(tensors, outputs) for _, tensors, outputs in self._onnx.raw_batches(inputs)]
        if (difference := self._largest_difference(pairs)) > TOLERANCE:
            self._entry.discard()
            raise InputError(
                f"The ONNX export of {self._name} does not answer as the original does: on sampled "
                f"rows they differ by {difference:.2g}, and the limit is {TOLERANCE:g}. To audit "
                "it as it is, pass xdl_monitor.assess a function that calls it."
            )
        self._entry.record_pass(check)

    def _has_passed(self, check: str) -> bool:
        return self._entry.has_passed(check)

    def _largest_difference(self, pairs: Iterable[tuple[Arrays, Sequence[NDArray[Any]]]]) -> float:
        """Compare the original's outputs for each batch of tensors with the outputs beside it."""
        original = self._original
        try:
            difference = max(original.difference(tensors, outputs) for tensors, outputs in pairs)
        except InputError:
            raise
        except Exception as error:  # the model is the user's code, and may raise anything
            raise InputError(
                f"The original of {self._name} fails on sampled rows that its ONNX export answers.",
                detail=first_line(error),
            ) from None
        _log.info("The export is within %.2g of the original.", difference)
        return difference


def cache_key(identity: Identity, *recipe: object) -> str:
    """Return the key of what `recipe` makes of a model, with the libraries that are installed."""
    versions = list(map(_installed_version, _EXPORTING_PACKAGES))
    return digest([identity.sha256, list(identity.files), versions, recipe])


def _installed_version(package: str) -> str | None:
    with suppress(PackageNotFoundError):
        return version(package)
    return None
