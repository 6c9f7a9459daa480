"""The back ends for torch's files, and for a module in memory."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from xdl_monitor.config import Settings, override
from xdl_monitor.data.sample import Inputs
from xdl_monitor.errors import InputError, require_extra
from xdl_monitor.locations import AnyPath
from xdl_monitor.models.backends.base import FileBackend, Identity
from xdl_monitor.models.backends.exported.backend import ExportedBackend, Origin, cache_key
from xdl_monitor.models.backends.exported.cache import Cache
from xdl_monitor.models.backends.exported.original import Original
from xdl_monitor.models.backends.exported.torch_models.formats import (
    Format,
    format_of,
    is_torch_file,
)
from xdl_monitor.models.backends.exported.torch_models.inputs import Description, Shape, TorchInput
from xdl_monitor.models.backends.onnx.backend import OnnxBackend
from xdl_monitor.models.backends.trust import require_trust
from xdl_monitor.models.signature import CONTENT, ImageShape, InputFormat, InputSpec, Signature

if TYPE_CHECKING:
    from xdl_monitor.models.backends.exported.torch_models.loading import Loaded

_DESCRIPTION = "description.json"


def is_exportable(model: object, settings: Settings) -> bool:
    """Tell whether this is a `torch.nn.Module` that takes tensors, without importing torch."""
    takes_strings = settings.traffic.kind == "text" and not hasattr(model, "save_pretrained")
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module) and not takes_strings


class _TorchBackend(ExportedBackend):
    """Exports a torch model at once if it tells its inputs' sizes, or else at the first rows."""

    _loaded_lazily = ("_original", "_model")

    @abstractmethod
    def _load_model(self) -> "Loaded": ...

    def _start(self, settings: Settings, *, has_saved_inputs: bool) -> None:
        if settings.traffic.kind not in ("table", "image"):
            raise InputError(
                "A torch model of texts needs its tokenizer. Save both with save_pretrained and "
                "name that folder, or pass xdl_monitor.assess a function of texts."
            )
        self._settings = settings
        self._description = known = _describe(self._cache(), self.identity, lambda: self._model)
        if known.inputs and (has_saved_inputs or self.input_format.is_tabular):
            self.signature = self._export([known.inputs]).signature
        elif self.input_format.is_tabular:
            self.signature = Signature((InputSpec(None, "number", repeats=True),))
        else:
            shape = ImageShape(channels=known.channels)
            self.signature = Signature((CONTENT,), image_shape=shape)

    @cached_property
    def _model(self) -> "Loaded":
        return self._load_model()

    def _load_original(self) -> Original:
        from xdl_monitor.models.backends.exported.torch_models.network import TorchNetwork

        return TorchNetwork(self._model, self._choices)

    def _export_for(self, inputs: Inputs) -> OnnxBackend:
        if self._onnx is None:
            dtype, shapes = self._description.dtype, self._shapes(inputs)
            choices = [(TorchInput(name="input", dtype=dtype, shape=shape),) for shape in shapes]
            if self.input_format.is_tabular:  # an embedding takes only integers
                choices.append((TorchInput(name="input", dtype="int64", shape=shapes[0]),))
            self._export(choices)
        return super()._export_for(inputs)

    def _shapes(self, inputs: Inputs) -> list[Shape]:
        """Return the shapes in which the model may take one of these rows, the likeliest first."""
        if self.input_format.is_tabular:
            return [(len(inputs),)]
        (column,) = inputs.values()
        height, width, channels = size = column.values.shape[1:]
        if self._settings.model.layout == "NHWC":
            return [size, (prod(size),)]
        return [(channels, height, width), (prod(size),), *[(height, width)] * (channels == 1)]

    def _export(self, choices: Sequence[Sequence[TorchInput]]) -> OnnxBackend:
        self._choices = choices
        shows_its_layout = all(len(choice[0].shape) == 3 for choice in choices)
        if self._settings.model.layout == "auto" and not shows_its_layout:
            # In torch, even a flattened image has its channels first.
            self._settings = override(self._settings, model={"layout": "NCHW"})
        recipe = [[spec.model_dump() for spec in choice] for choice in choices]
        return self._open_export(OnnxBackend, recipe, self._description.code_sha256)

    def _has_passed(self, check: str) -> bool:
        # A module's own classes may call code that is in no hash.
        return self._description.code_sha256 is None and super()._has_passed(check)


class TorchFileBackend(_TorchBackend, FileBackend):
    """Runs the export of a TorchScript file, a `torch.export` program or a pickled module."""

    def __init__(
        self,
        path: AnyPath,
        settings: Settings,
        input_format: InputFormat,
        origin: Origin | None = None,
    ) -> None:
        super().__init__(path, settings, input_format)
        self.format, self._name = _trusted_format(path, settings), str(path)
        if origin:  # its other files may hold code that the pickle calls
            self._name, self.identity = origin.name, origin.identity
        self._start(settings, has_saved_inputs=self.format == "torch.export")

    @classmethod
    def accepts(cls, path: AnyPath) -> bool:
        return is_torch_file(path)

    @classmethod
    def kind_of(cls, path: AnyPath, settings: Settings) -> str | None:
        _trusted_format(path, settings)
        known = _describe(Cache.of_user(), cls.identify(path), partial(_load, path, settings))
        is_flat = any(len(spec.shape) < 3 for spec in known.inputs)
        return "image" if (known.channels or known.inputs) and not is_flat else None

    def _load_model(self) -> "Loaded":
        return _load(self.path, self._settings)


class ModuleBackend(_TorchBackend):
    """Runs the export of a copy of a module. The export is kept only as long as the back end."""

    format = "torch module"

    def __init__(self, module: Any, settings: Settings, input_format: InputFormat) -> None:
        super().__init__(input_format)
        self._module = module
        self._folder = TemporaryDirectory(prefix="xdl-", ignore_cleanup_errors=True)
        self._start(settings, has_saved_inputs=False)

    def _cache(self) -> Cache:
        return Cache(Path(self._folder.name))

    def _load_model(self) -> "Loaded":
        from xdl_monitor.models.backends.exported.torch_models.loading import copy_module

        return copy_module(self._module)


def _trusted_format(path: AnyPath, settings: Settings) -> Format:
    saved_as = format_of(path)
    require_trust(f"{path} is a {saved_as} file", settings)
    require_extra("export", "torch", "A torch model")
    return saved_as


def _load(path: AnyPath, settings: Settings) -> "Loaded":
    from xdl_monitor.models.backends.exported.torch_models.loading import load_file

    return load_file(path, _trusted_format(path, settings), [path.parent, settings.folder])


def _describe(cache: Cache, identity: Identity, load: Callable[[], "Loaded"]) -> Description:
    """Return what a model tells of itself, from the cache if its file is all there is to it."""

    def describe() -> Description:
        from xdl_monitor.models.backends.exported.torch_models import network

        return network.describe(load())

    def write(folder: Path) -> None:
        (folder / _DESCRIPTION).write_text(describe().model_dump_json())

    entry = cache.fetch(cache_key(identity, _DESCRIPTION), write)
    known = Description.model_validate_json((entry.folder / _DESCRIPTION).read_bytes())
    # A pickle only names its classes, and their code may have changed since.
    return known if known.code_sha256 is None else describe()
