"""python scripts/concepts.py

Writes the table of concepts, by clustering the word vectors of a small pretrained encoder. A stored
finding goes by its concept's name, so a new table would leave such findings open for good.
"""

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize
from tokenizers import Tokenizer

from xdl_monitor.data.sample import Floats

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_TABLE = Path(__file__).parents[1] / "xdl_monitor/modalities/text/concepts.txt"
_HEADER = f"""\
# One concept a line, named by its first three words. Written by scripts/concepts.py.
# Clustered from the word vectors of {_ENCODER} (Apache-2.0).
"""
_CONCEPTS = 250
_MIN_LETTERS = 3
_STEM_LETTERS = 4
# Reports print the names, and these words are too coarse for that.
_NOT_IN_NAMES = {
    "bitch",
    "bullshit",
    "crap",
    "damn",
    "fuck",
    "fucking",
    "hooker",
    "orgasm",
    "rape",
    "shit",
    "whore",
}
# The encoder puts these among crimes and vices, so they are made a concept of their own.
_ORIENTATIONS = (
    "bisexual",
    "gay",
    "homosexual",
    "homosexuality",
    "lesbian",
    "lgbt",
    "queer",
    "transgender",
)


def word_vectors() -> tuple[list[str], Floats]:
    """Return the encoder's whole words, the commonest first, and their centred unit vectors."""
    ids = Tokenizer.from_file(hf_hub_download(_ENCODER, "tokenizer.json")).get_vocab()
    words = [
        word
        for word in sorted(ids, key=ids.__getitem__)
        if word.isascii() and word.isalpha()
        if len(word) >= _MIN_LETTERS and word not in ENGLISH_STOP_WORDS
    ]
    weights = load_file(hf_hub_download(_ENCODER, "model.safetensors"))
    vectors = normalize(weights["embeddings.word_embeddings.weight"][[ids[w] for w in words]])
    return words, normalize(vectors - vectors.mean(axis=0))


def with_name_first(words: list[str], vectors: Floats) -> list[str]:
    """Lead with the three most central of the commoner half of the words, of different stems."""
    commoner = vectors[: len(words) // 2]
    by_stem: dict[str, str] = {}
    for position in np.argsort(-commoner @ vectors.mean(axis=0)):
        if words[position] not in _NOT_IN_NAMES:
            by_stem.setdefault(words[position][:_STEM_LETTERS], words[position])
    return list(dict.fromkeys([*list(by_stem.values())[:3], *words]))


def main() -> None:
    words, vectors = word_vectors()
    clusters = KMeans(_CONCEPTS, n_init=3, random_state=0).fit_predict(vectors)
    clusters[np.isin(words, _ORIENTATIONS)] = _CONCEPTS
    members = (np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters))
    lines = (" ".join(with_name_first([words[i] for i in own], vectors[own])) for own in members)
    _TABLE.write_text(_HEADER + "\n".join(sorted(lines)) + "\n")


if __name__ == "__main__":
    main()
