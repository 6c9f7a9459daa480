"""An MLP, a CNN and a transformer of the usual sizes, with traffic for each.

Their weights are random, which costs the same to run as trained ones and needs no download.
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tokenizers
import torch
import transformers
from numpy.typing import NDArray
from torch import nn

import xdl_monitor
from benchmarks import media

_COLUMNS, _TABLE_ROWS = 30, 5000
_WORDS, _TEXTS, _SHORTEST, _LONGEST = 5000, 2000, 20, 60
_IMAGES, _SIDE = 500, 224
_EXAMPLE_ROWS = 16


@dataclass(frozen=True)
class Network:
    """A model's file and its traffic. `example` holds tensors for a few typical rows."""

    name: str
    kind: str
    path: Path
    traffic: pd.DataFrame
    example: dict[str, NDArray[Any]]

    def audit(self, device: str, **settings: Any) -> xdl_monitor.AuditResult:
        traffic = {"kind": self.kind, "features": list(self.traffic)}
        settings |= {"model": {"device": device}, "traffic": traffic | settings.get("traffic", {})}
        result = xdl_monitor.assess(self.path, self.traffic, settings)
        if result.failures:
            raise RuntimeError(result.failures)
        return result

    def short_audit(self, device: str) -> xdl_monitor.AuditResult:
        """Explain a few rows, with amounts of work that do not depend on the device's speed."""
        return self.audit(
            device,
            traffic={"sample": 100},
            explain={"rows": 3, "samples": 512, "stop_early": False},
            anchors={"rows": 0},
            checks={"only": []},
            budget={} if self.kind == "table" else {"queries": 10**9},
        )


class _Standardised(nn.Module):
    """Spreads a random network's logits as a trained one's are, so that its answers vary."""

    def __init__(self, network: nn.Module, example: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.network = network.eval()
        with torch.no_grad():
            self.std, self.mean = torch.std_mean(self._logits(*example.values()), dim=0)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return (self._logits(*inputs) - self.mean) / self.std

    def _logits(self, *inputs: torch.Tensor) -> torch.Tensor:
        output = self.network(*inputs)
        logits: torch.Tensor = getattr(output, "logits", output)
        return logits


def build_all(folder: Path) -> list[Network]:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    return [build(folder, rng) for build in (_mlp, _cnn, _transformer)]


def _mlp(folder: Path, rng: np.random.Generator) -> Network:
    """Four hidden layers of 1,024."""
    rows = rng.normal(size=(_TABLE_ROWS, _COLUMNS)).astype(np.float32)
    widths = pairwise([_COLUMNS, *[1024] * 4])
    hidden = [layer for sizes in widths for layer in (nn.Linear(*sizes), nn.ReLU())]
    network = nn.Sequential(*hidden, nn.Linear(1024, 2))
    traffic = pd.DataFrame(rows).add_prefix("x")
    return _export("MLP", "table", network, {"rows": rows[:_EXAMPLE_ROWS]}, traffic, folder)


def _cnn(folder: Path, rng: np.random.Generator) -> Network:
    """ResNet-18, on pictures of smooth blots."""
    blots = torch.from_numpy(rng.random((_IMAGES, 3, 7, 7), np.float32))
    pixels = nn.functional.interpolate(blots, size=_SIDE, mode="bilinear").numpy()
    images = (255 * pixels).astype(np.uint8).transpose(0, 2, 3, 1)
    traffic = pd.DataFrame({"path": media.save_images(images, folder / "images")})
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512]
    )
    network = transformers.ResNetForImageClassification(config)
    return _export("CNN", "image", network, {"pixels": pixels[:_EXAMPLE_ROWS]}, traffic, folder)


def _transformer(folder: Path, rng: np.random.Generator) -> Network:
    """DistilBERT, on texts of invented words with the frequencies of Zipf's law."""
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (_WORDS, 6))
    words, weights = ["".join(word) for word in letters], 1 / np.arange(10, _WORDS + 10)
    lengths = rng.integers(_SHORTEST, _LONGEST + 1, _TEXTS)
    texts = [" ".join(rng.choice(words, length, p=weights / weights.sum())) for length in lengths]
    vocabulary = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words])}
    tokenizer = tokenizers.BertWordPieceTokenizer(vocabulary)
    tokenizer.enable_padding()
    tokenizer.save(str(folder / "tokenizer.json"))
    ids = rng.integers(4, _WORDS, (_EXAMPLE_ROWS, (_SHORTEST + _LONGEST) // 2 + 2))
    example = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    config = transformers.DistilBertConfig(vocab_size=_WORDS + 4, attn_implementation="eager")
    network = transformers.DistilBertForSequenceClassification(config)
    return _export("Transformer", "text", network, example, pd.DataFrame({"text": texts}), folder)


def _export(
    name: str,
    kind: str,
    network: nn.Module,
    example: dict[str, NDArray[Any]],
    traffic: pd.DataFrame,
    folder: Path,
) -> Network:
    tensors = {key: torch.from_numpy(array) for key, array in example.items()}
    path = media.export_network(_Standardised(network, tensors), tensors, folder / f"{name}.onnx")
    return Network(name, kind, path, traffic, example)
