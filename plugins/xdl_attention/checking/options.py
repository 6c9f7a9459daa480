"""The options of the `attention` check."""

import re
from pathlib import Path

from pydantic import Field

from xdl_attention.extra import require
from xdl_monitor.extension import InputError, Section, Settings

KEY = "checks.attention"
_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")


class Options(Section):
    """The audit file's `[checks.attention]` table."""

    output: str = "attention"
    """The ONNX output that holds the attention weights."""
    model: str | None = Field(None, min_length=1)
    """The same model for torch, as a Hugging Face folder or name. See
    docs/attention.md#the-check.
    """
    layer: int = -1
    """The layer to test, unless the output holds only one. -1 is the last."""
    token: int = Field(0, ge=-1, le=0)
    """The token whose attention is tested: 0 for the first, or -1 for the last."""
    rows: int = Field(500, ge=1)
    """The most texts to test."""
    min_wins: float = Field(0.8, gt=0.5, lt=1)
    """The share of texts in which the most attended word must matter more than another."""
    min_tvd: float = Field(0.02, gt=0, lt=1)
    """How far shuffling the attention must move the output, in total variation distance."""


def torch_source(model: str, settings: Settings) -> str:
    """Return the torch model's folder, or else its name at Hugging Face."""
    for package in ("torch", "transformers"):
        require(package, f"{KEY}.model")
    folder = settings.resolve(settings.versioned(model))
    if isinstance(folder, Path) and folder.is_dir():
        if not any(folder.glob("*.safetensors")):
            raise InputError(
                f"{KEY}.model: {folder} has no .safetensors file. Other formats can run code, so "
                "they are not read. Write one with save_pretrained."
            )
        return str(folder)
    if not _HUB_NAME.fullmatch(model):
        raise InputError(
            f"{KEY}.model: {folder} is not a folder on this machine, and {model!r} is not a name "
            'at Hugging Face, such as "owner/model".'
        )
    return model
