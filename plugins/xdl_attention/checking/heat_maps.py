"""Draws a few texts as heat maps, to show their attention beside other measures of importance."""

from collections.abc import Sequence

import numpy as np

from xdl_attention.checking.leave_one_out import RemovalEffects
from xdl_attention.checking.token_weights import WeightedText
from xdl_monitor.extension import Context, Floats, Passage, Stretch, Text, TextEvidence

_TEXTS_SHOWN = 4
_MIN_WORDS, _MAX_WORDS = 5, 50
_MAX_STRETCH_LENGTH = 60
_CAPTIONS = {
    "attention": "Attention",
    "norm": "Attention times the size of what it weighs",
    "gradient": "Gradient",
}


def heat_maps(
    context: Context, texts: Sequence[WeightedText], erasures: Sequence[RemovalEffects]
) -> list[TextEvidence]:
    """Draw the first texts, preferring those with at least five words that were all tried."""
    rows = sorted(
        (row for row, result in enumerate(erasures) if len(result.drawn)),
        key=lambda row: (
            len(erasures[row].drawn) < max(_MIN_WORDS, len(erasures[row].output_shifts))
        ),
    )
    blocks: list[TextEvidence] = []
    for row in rows[:_TEXTS_SHOWN]:
        text = texts[row]
        heats = {
            caption: text.by_part(method)
            for method, caption in _CAPTIONS.items()
            if method in text.weights
        }
        if not np.isnan(erasures[row].output_shifts).any():
            heats["How far the output moves without the word"] = erasures[row].output_shifts
        answer = context.space.prediction(row)
        spec = context.space.model.output_spec
        answer = spec.class_label(answer) if isinstance(answer, str) else f"{answer:.4g}"
        blocks.append(
            TextEvidence(
                title=f"Heat map {len(blocks) + 1}",
                note=f"For row {context.traffic.sample.ids[row]}, the model predicts {answer}.",
                passages=tuple(
                    Passage(caption=caption, stretches=_shade_words(text.alignment.text, heat))
                    for caption, heat in heats.items()
                ),
                is_heat_map=True,
            )
        )
    return blocks


def _shade_words(text: Text, by_part: Floats) -> tuple[Stretch, ...]:
    heat = by_part[text.parts] / (by_part.max() or 1)
    stretches, position = [], 0
    for (start, end), weight in zip(text.spans[:_MAX_WORDS].tolist(), heat, strict=False):
        stretches.append(Stretch(text=_shorten(text.text[position:start])))
        stretches.append(Stretch(text=_shorten(text.text[start:end]), weight=round(weight, 2)))
        position = end
    ending = " …" if len(heat) > _MAX_WORDS else _shorten(text.text[position:])
    stretches.append(Stretch(text=ending))
    return tuple(stretch for stretch in stretches if stretch.text)


def _shorten(text: str) -> str:
    return text if len(text) <= _MAX_STRETCH_LENGTH else f"{text[:_MAX_STRETCH_LENGTH]}…"
