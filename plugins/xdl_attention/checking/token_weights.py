"""Reads the weight that the model's attention gives to each token of the sample's texts."""

from dataclasses import dataclass, field

import numpy as np

from xdl_attention.alignment import Alignment
from xdl_attention.checking.options import KEY, Options
from xdl_monitor.extension import Floats, InputError, Space, Tokens

ATTENTION = "attention"
_ROUNDING = 1e-6


@dataclass(frozen=True)
class WeightedText:
    """One text, and a weight for each of its tokens by each method.

    The keys of `weights` are "attention" and, with a torch model, "norm" and "gradient".
    """

    tokens: Tokens
    alignment: Alignment
    weights: dict[str, Floats] = field(default_factory=dict)

    def by_part(self, method: str) -> Floats:
        return self.alignment.by_part(self.weights[method])

    def ranking(self, method: str) -> list[int]:
        """Return the parts that have any weight, the heaviest first."""
        weights = self.by_part(method)
        return [part for part in np.argsort(-weights, kind="stable").tolist() if weights[part]]

    def non_word_shares(self, method: str) -> tuple[float, float]:
        """Return the shares of the weight on special tokens, such as [CLS], and on punctuation."""
        weights, is_special = self.weights[method], self.tokens.sources < 0
        if not (total := weights.sum()):
            return np.nan, np.nan
        is_punctuation = ~is_special & (self.alignment.words < 0)
        return weights[is_special].sum() / total, weights[is_punctuation].sum() / total


def read_token_weights(space: Space, rows: int, options: Options) -> list[WeightedText]:
    """Tokenize the first `rows` texts, and read their attention if the ONNX model outputs it.

    The list is empty if the model takes no token ids.
    """
    names = [options.output] if options.output in space.outputs else []
    texts = []
    for row, (tokens, outputs) in enumerate(space.by_token(rows, names)):
        text = space.text(row)
        assert text is not None  # the check applies to texts alone
        weights = {ATTENTION: _token_weights(outputs[0], options)} if outputs else {}
        spans = tokens.spans + np.take(text.starts, tokens.sources.clip(0))[:, None]
        texts.append(WeightedText(tokens, Alignment(text, spans), weights))
    return texts


def _token_weights(output: Floats, options: Options) -> Floats:
    """Reduce one text's attention output to a weight for each token.

    From token-to-token matrices, take the chosen token's row in the chosen layer. Average the
    heads.
    """
    if output.ndim > 4 or not (np.isfinite(output) & (output > -_ROUNDING)).all():
        raise InputError(
            f"{KEY}.output: {options.output!r} does not hold attention weights, which are never "
            "negative and have at most a layer, a head and two tokens for each text."
        )
    if output.ndim == 4:
        output = output[layer_index(options, len(output))]
    if output.size and output.ndim > 1 and output.shape[-2] == output.shape[-1]:
        output = output[..., options.token, :]
    return np.asarray(output.mean(axis=tuple(range(output.ndim - 1))), float).clip(0)


def layer_index(options: Options, layers: int) -> int:
    """Return `options.layer` counted from 0, or raise an `InputError` if it is out of range."""
    if not -layers <= options.layer < layers:
        raise InputError(f"{KEY}.layer: the model's layers run from 0 to {layers - 1}.")
    return options.layer % layers
