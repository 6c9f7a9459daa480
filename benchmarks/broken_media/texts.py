"""Public texts, and faults to plant in them. Other languages come from the system's catalogues."""

import gettext
import html
import json
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

import numpy as np
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.broken_media.corpus import Corpus, Planted
from benchmarks.media import public_texts
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.data.sample import Column, Sample

WRAPPED = "_in_a_prompt"
_CATALOGUES = Path("/usr/share/locale")
_PROMPT = "Classify the sentiment of the following review.\nReview: {}\nSentiment:"
_OTHER_CATEGORY = {"reviews_dvd": "reviews_books"}
_MAX_TEXTS, _TOPICS = 5000, 4
_TEMPLATE = "header|footer|wrapper|wording"


def text_corpus(name: str, languages: Sequence[str]) -> Corpus:
    """Load a public data set, or a language's messages. Its name may end in `WRAPPED`."""
    if (_CATALOGUES / name).is_dir():
        texts = _messages(name)[:_MAX_TEXTS]
        labels = np.array([len(text.split()[0]) % 2 for text in texts])
    else:
        frame = public_texts(name.removesuffix(WRAPPED))[:_MAX_TEXTS]
        texts, labels = frame.text.tolist(), np.unique(frame.label, return_inverse=True)[1]
    words = TfidfVectorizer(min_df=3, max_df=0.2, max_features=2000).fit_transform(texts)
    topics = KMeans(_TOPICS, random_state=0).fit_predict(words)
    lengths = np.array([len(text) for text in texts])
    is_long, faults = lengths > np.median(lengths), _faults(int(np.median(lengths)), languages)
    if name.endswith(WRAPPED):
        texts = [_PROMPT.format(text) for text in texts]
        start, end = _PROMPT.split("{}")
        faults = {
            "A lost wrapper": Planted(lambda t, _: t[len(start) : -len(end)], "lost a wrapper"),
            "A lost footer": Planted(lambda t, _: t[: -len(end)], "lost a footer"),
        }
    # This model heeds case and punctuation, so that few false alarms are excused as harmless.
    vectors = TfidfVectorizer(lowercase=False, token_pattern=r"\S+", min_df=2)
    model = make_pipeline(vectors, LogisticRegression(C=10)).fit(texts[::3], labels[::3])
    loaded = load_from_memory(model, texts[:50], {"budget": {"queries": 100_000}}).traffic

    def sample(cells: Sequence[str]) -> Sample:
        features = dict.fromkeys(loaded.sample.features, Column.of(np.array(cells, object)))
        return replace(loaded.sample, ids=tuple(map(str, range(len(cells)))), features=features)

    ordinary = {
        "The same mix": lambda _: np.ones(len(texts)),
        "Another mix of classes": lambda rng: 1.0 + 8 * (labels == rng.integers(2)),
        "Another mix of topics": lambda rng: rng.dirichlet(np.ones(_TOPICS))[topics],
        "Only the longer half": lambda _: 1.0 * is_long,
        "Only the shorter half": lambda _: 1.0 * ~is_long,
    }
    others = public_texts(_OTHER_CATEGORY[name]).text.tolist() if name in _OTHER_CATEGORY else ()
    return Corpus(texts, loaded, sample, faults, ordinary, topics, others)


def _faults(median: int, languages: Sequence[str]) -> dict[str, Planted]:
    limit = int(0.7 * median)
    first, *others = (partial(_translated, language=language) for language in languages)
    return {
        "Another language": Planted(first, "another language", others),
        "Cut at N characters": Planted(lambda t, _: t[:limit], "cut off"),
        "Cut at the last whole word": Planted(
            lambda t, _: textwrap.shorten(t, limit, placeholder="") or t if len(t) > limit else t,
            "cut off|shorter",
        ),
        "Only a subject line": Planted(
            lambda t, rng: " ".join(t.split()[: rng.integers(2, min(9, 3 + median // 50))]),
            "shorter|cut off",
        ),
        "Ten times as long": Planted(lambda t, _: " ".join([t] * 10), "longer|beyond"),
        "Mojibake": Planted(lambda t, _: t.encode().decode("latin-1"), "wrong encoding"),
        "Replacement characters": Planted(
            lambda t, _: t.encode("cp1252", "ignore").decode(errors="replace"), "lost in decoding"
        ),
        "HTML entities": Planted(lambda t, _: html.escape(t), "entities"),
        "HTML tags": Planted(lambda t, _: f'<div class="body"><p>{t}</p></div>', "tags"),
        "JSON escapes": Planted(lambda t, _: json.dumps(t)[1:-1], "JSON"),
        "URL escapes": Planted(lambda t, _: quote(t), "URL"),
        "b'...'": Planted(lambda t, _: str(t.encode()), "bytes"),
        "Stripped accents": Planted(
            lambda t, _: unicodedata.normalize("NFKD", t).encode("ascii", "ignore").decode(),
            "accents",
        ),
        "Lower case": Planted(lambda t, _: t.lower(), "lower case"),
        "Capitals": Planted(lambda t, _: t.upper(), "capitals"),
        "A header": Planted(
            lambda t, rng: f"Ticket #{rng.integers(99999)} via web form\n{t}", _TEMPLATE
        ),
        "A signature": Planted(lambda t, _: f"{t} Sent from my phone", _TEMPLATE),
        "A prompt wrapper": Planted(lambda t, _: f"[INST] {t} [/INST]", _TEMPLATE),
        "A placeholder": Planted(lambda t, _: "null", "One text"),
    }


def _translated(text: str, rng: np.random.Generator, language: str) -> str:
    """Return about as much text in another language."""
    messages = _messages(language)
    parts = [messages[rng.integers(len(messages))]]
    while sum(map(len, parts)) < 0.8 * len(text):
        parts.append(messages[rng.integers(len(messages))])
    return " ".join(parts)


@cache
def _messages(language: str) -> list[str]:
    """Return the sentences among the translations of the system's programs, shuffled."""
    found = set()
    for path in sorted((_CATALOGUES / language / "LC_MESSAGES").glob("*.mo")):
        with path.open("rb") as file:
            try:
                catalogue = gettext.GNUTranslations(file)._catalog  # type: ignore[attr-defined]
            except (ValueError, IndexError):
                continue
        for english, text in catalogue.items():
            is_sentence = isinstance(english, str) and len(english.split()) >= 8 and text != english
            if (
                is_sentence
                and not {*"%<=_\\"} & {*text}
                and "--" not in text
                and "iso_" not in path.name
            ):
                found.add(" ".join(text.split()))
    if len(found) < 200:
        raise SystemExit(f"{_CATALOGUES / language} has too few messages. Install some programs'.")
    return [str(text) for text in np.random.default_rng(0).permutation(sorted(found))]
