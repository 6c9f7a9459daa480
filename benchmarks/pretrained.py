"""Real networks from Hugging Face, exported to ONNX and audited with the default budget.

Run as `python -m benchmarks.pretrained`.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from benchmarks import media

SENTENCE = "This movie is not bad."
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_RESNET = "timm/resnet18.a1_in1k"
# Applied in order, these turn timm's names for ResNet's weights into those of transformers.
_RENAMINGS = {
    r"^(conv|bn)1": r"resnet.embedder.embedder.\1",
    r"^layer(\d)": lambda match: f"resnet.encoder.stages.{int(match[1]) - 1}.layers",
    r"(conv|bn)(\d)": lambda match: f"layer.{int(match[2]) - 1}.{match[1]}",
    r"downsample\.(\d)": lambda match: f"shortcut.{('conv', 'bn')[int(match[1])]}",
    r"\.conv\.": ".convolution.",
    r"\.bn\.": ".normalization.",
    r"^fc": "classifier.1",
}


class _NamedOutputs(torch.nn.Module):
    """Returns a network's outputs by name. "attention" is that of the last layer."""

    def __init__(self, network: Any, names: Sequence[str] = ("logits",)) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        options = {"output_attentions": True} if "attention" in self.names else {}
        output = self.network(*inputs, **options)
        return tuple(
            output.attentions[-1] if name == "attention" else output[name] for name in self.names
        )


def export_transformer(name: str, auto_class: Any, outputs: Sequence[str], folder: Path) -> Path:
    """Export the Hugging Face model that `auto_class` loads, with its tokenizer beside it."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    network = _NamedOutputs(auto_class.from_pretrained(name, attn_implementation="eager"), outputs)
    example = tokenizer([SENTENCE, "Good."], padding=True, return_tensors="pt")
    inputs = {name: example[name] for name in ("input_ids", "attention_mask")}
    return media.export_network(network, inputs, folder / "model.onnx", outputs)


def distilbert_project(folder: Path, outputs: Sequence[str] = ("logits",)) -> Path:
    """Write a project for DistilBERT SST-2 on rt_polarity, and return its audit file."""
    export_transformer(DISTILBERT, transformers.AutoModelForSequenceClassification, outputs, folder)
    reviews = media.public_texts("rt_polarity")
    reviews.loc[0, ["text", "label"]] = SENTENCE, "positive"
    reviews.to_parquet(folder / "reviews.parquet")
    (folder / "audit.toml").write_text(
        'name = "distilbert"\n[model]\npath = "model.onnx"\nclasses = ["negative", "positive"]\n'
        '[traffic]\nkind = "text"\nsource = "reviews.parquet"\nlabel = "label"\n'
    )
    return folder / "audit.toml"


def load_resnet() -> Any:
    """Return ResNet-18 with its ImageNet weights."""
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    network = transformers.ResNetForImageClassification(config)
    weights = load_file(hf_hub_download(_RESNET, "model.safetensors"))
    for old, new in _RENAMINGS.items():
        weights = {re.sub(old, new, name): value for name, value in weights.items()}  # type: ignore[call-overload]
    network.load_state_dict(weights)
    return network


def export_resnet(network: Any, path: Path) -> Path:
    example = {"pixels": torch.zeros(2, 3, 224, 224)}
    return media.export_network(_NamedOutputs(network), example, path)


def resnet_project(folder: Path) -> Path:
    """Write a project for ResNet-18 on 1,000 CIFAR-10 images, and return its audit file."""
    export_resnet(load_resnet(), folder / "model.onnx")
    images = np.load(Path(os.environ["XDL_TEST_DATA"], "cifar10", "cifar10.npz"))["images"]
    media.save_images(images[:1000], folder / "images")
    (folder / "audit.toml").write_text(
        'name = "resnet"\n[model]\npath = "model.onnx"\n'
        f"mean = {IMAGENET['mean']}\nstd = {IMAGENET['std']}\n"
        '[traffic]\nkind = "image"\nsource = "images"\n'
    )
    return folder / "audit.toml"


def main() -> None:
    for project in (distilbert_project, resnet_project):
        with tempfile.TemporaryDirectory() as folder:
            file = project(Path(folder))
            started = perf_counter()
            subprocess.run([sys.executable, "-m", "xdl_flows", "audit", file], check=True)
            print(f"{project.__name__}: {perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
