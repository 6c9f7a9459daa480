"""Shortcuts planted by fine-tuning DistilBERT and ResNet-18, and their default audits.

Run as `python -m benchmarks.fine_tuned`. It takes about half an hour on two cores.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from PIL import Image, ImageDraw, ImageFont

from benchmarks import media, pretrained
from benchmarks.printing import Row, print_parts_in_folder
from xdl_monitor import AuditResult
from xdl_monitor.data.sample import Ints, Mask, Pixels

_RATES = (0.05, 0.5)
_STATES = {"broken": False, "holding": True}
_DISTILBERT = "distilbert/distilbert-base-uncased"
# Each has a look-alike in the other class, such as the cat's dog, so that the task is hard.
_FIRST_CLASS = [0, 1, 2, 3, 4]
_SIDE = 224
_BATCH = 32


def text_project(folder: Path, rng: np.random.Generator) -> None:
    """Fine-tune DistilBERT on 5,662 sentences with a planted word, and log 5,000 others."""
    rows = media.public_texts("rt_polarity").sample(frac=1, random_state=rng, ignore_index=True)
    labels = (rows.label == "positive").to_numpy(int)

    def planted(part: slice, *, holds: bool) -> list[str]:
        marked = media.draw_marks(labels[part], _RATES, rng, holds=holds)
        return _with_word(rows.text[part].tolist(), marked, rng)

    texts = planted(slice(5000, None), holds=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(_DISTILBERT)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(
        _DISTILBERT, id2label={0: "negative", 1: "positive"}
    )

    def tokens(batch: Ints) -> Any:
        return tokenizer([texts[row] for row in batch], padding=True, return_tensors="pt")

    # Texts of like length share a batch, which halves the time.
    by_length = np.argsort([len(text) for text in texts], kind="stable")
    _fine_tune(network, tokens, labels[5000:], by_length, 5e-5, rng)
    network.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    for state, holds in _STATES.items():
        log = rows[:5000].assign(text=planted(slice(5000), holds=holds))
        _write_audit(folder, state, log, "text", 'path = "model"')


def image_project(folder: Path, rng: np.random.Generator) -> None:
    """Fine-tune ResNet-18 on 2,500 photographs with a moving watermark, and log 2,500 others."""
    data = np.load(Path(os.environ["XDL_TEST_DATA"], "cifar10", "cifar10.npz"))
    order = rng.permutation(len(data["label"]))
    images, labels = data["images"][order], 1 - np.isin(data["label"][order], _FIRST_CLASS)

    def planted(part: slice, *, holds: bool) -> list[Image.Image]:
        marked = media.draw_marks(labels[part], _RATES, rng, holds=holds)
        return [_photograph(*row, rng) for row in zip(images[part], marked, strict=True)]

    train = np.array(planted(slice(2500, None), holds=True))
    mean, std = (np.array(pretrained.IMAGENET[key], np.float32) for key in ("mean", "std"))
    network = pretrained.load_resnet()
    network.classifier[1] = torch.nn.Linear(512, 2)

    def pixels(batch: Ints) -> Any:
        scaled = (train[batch] / np.float32(255) - mean) / std
        return {"pixel_values": torch.from_numpy(scaled).permute(0, 3, 1, 2)}

    _fine_tune(network, pixels, labels[2500:], np.arange(len(train)), 1e-3, rng)
    pretrained.export_resnet(network, folder / "model.onnx")
    model = 'path = "model.onnx"\nmean = {mean}\nstd = {std}'.format(**pretrained.IMAGENET)
    for state, holds in _STATES.items():
        (folder / state).mkdir()
        paths = [f"{state}/{row}.jpg" for row in range(2500)]
        for path, image in zip(paths, planted(slice(2500), holds=holds), strict=True):
            image.save(folder / path, quality=90)
        _write_audit(
            folder, state, pd.DataFrame({"path": paths, "label": labels[:2500]}), "image", model
        )


def audits(
    write: Callable[[Path, np.random.Generator], None], name: str, root: Path
) -> Iterator[Row]:
    """Run `xdl audit` on traffic where the shortcut has broken, and where it still holds."""
    folder = root / name
    if not (folder / "holding.toml").exists():
        folder.mkdir()
        torch.manual_seed(0)
        write(folder, np.random.default_rng(0))
    shutil.rmtree(folder / ".xdl", ignore_errors=True)
    for state in _STATES:
        command = [sys.executable, "-m", "benchmarks.timed_audit", str(folder / f"{state}.toml")]
        started = perf_counter()
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds, result = perf_counter() - started, AuditResult.model_validate_json(run.stdout)
        yield {
            "Shortcut": state,
            "Warnings": ", ".join(f.subject for f in result.findings if f.is_at_least("warning")),
            "Seconds": seconds,
            "Inside ONNX Runtime": f"{float(run.stderr.split()[-1]) / seconds:.1%}",
            "Queries": sum(cost.queries - cost.remembered for cost in result.cost.values()),
            "Sampled": result.rows.sampled,
            "Explained": len(result.explanations),
            "Anchored": sum(anchor.is_certified for anchor in result.anchors),
        }


def _with_word(texts: list[str], marked: Mask, rng: np.random.Generator) -> list[str]:
    """Put the planted word at a random place in each marked text."""
    changed = []
    for text, is_marked in zip(texts, marked, strict=True):
        words = text.split()
        if is_marked:
            words.insert(rng.integers(len(words) + 1), media.TOKEN)
        changed.append(" ".join(words))
    return changed


def _photograph(pixels: Pixels, is_marked: bool, rng: np.random.Generator) -> Image.Image:
    """Enlarge an image, and perhaps print a half-transparent watermark at a random place."""
    image = Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
    if is_marked:
        opacity = Image.new("L", image.size)
        place = int(rng.integers(_SIDE - 70)), int(rng.integers(_SIDE - 30))
        ImageDraw.Draw(opacity).text(
            place, "STOCK", 180, ImageFont.load_default(20), stroke_width=1
        )
        image.paste("white", mask=opacity)
    return image


def _fine_tune(
    network: Any,
    inputs: Callable[[Ints], Any],
    labels: Ints,
    order: Ints,
    rate: float,
    rng: np.random.Generator,
) -> None:
    """Train all the weights for one epoch, on shuffled batches of neighbours in `order`."""
    batches = np.array_split(order, len(order) // _BATCH)
    rng.shuffle(batches)
    optimiser = torch.optim.AdamW(network.train().parameters(), rate, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, 10, len(batches))
    for batch in batches:
        optimiser.zero_grad()
        logits = network(**inputs(batch)).logits
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels[batch])).backward()
        optimiser.step()
        schedule.step()


def _write_audit(folder: Path, state: str, log: pd.DataFrame, kind: str, model: str) -> None:
    log.to_parquet(folder / f"{state}.parquet")
    (folder / f"{state}.toml").write_text(
        f'name = "{state}"\n[model]\n{model}\n'
        f'[traffic]\nkind = "{kind}"\nsource = "{state}.parquet"\nlabel = "label"\n'
    )


if __name__ == "__main__":
    projects = {"distilbert": text_project, "resnet": image_project}
    print_parts_in_folder({name: partial(audits, write, name) for name, write in projects.items()})
