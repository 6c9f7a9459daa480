"""One column of texts: what is measured of them, and the order in which faults are sought."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xdl_monitor.checks.inputs.media import lengths, templates
from xdl_monitor.checks.inputs.media.faults import Excess, Fault
from xdl_monitor.checks.inputs.media.spelling import (
    BARE_WORDS,
    GARBLED,
    RESPELLED,
    find_some_accents_lost,
    find_spelling,
    has_bare_words,
)
from xdl_monitor.checks.inputs.media.window import Rows, Window, quantiles
from xdl_monitor.data.sample import Floats, Ints, Mask, Sample
from xdl_monitor.modalities.text.languages import UNKNOWN, language_of
from xdl_monitor.results import Affected, Evidence, TextEvidence
from xdl_monitor.results.evidence import Passage, Stretch

_LANGUAGE, _UNRECOGNISED = "language ", "language unrecognised"
_USUAL_LANGUAGE, _MINOR_LANGUAGE = 0.05, 0.3
# Fewer words than this often lack the function words that would tell their language.
_WORDS_TO_RECOGNISE = 8
_MIN_DISTINCT = 5
_CHARACTERS_SHOWN = 150
_TRIGRAMS_COMPARED, _CHARACTERS_COMPARED, _MIN_SHARED = 100, 300, 0.55


class Texts(Rows):
    def __init__(self, sample: Sample, column: str) -> None:
        self.subject = self.column = column
        self._sample, self._column = sample, sample.features[column]
        self._texts: list[str] = [text or "" for text in self._column.cells()]
        self._array = pa.array([text.encode(errors="replace") for text in self._texts], pa.string())
        self._measured: dict[str, Floats] = {}

    def measure(self, name: str) -> Floats:
        if name not in self._measured:
            self._measured[name] = np.asarray(self._measure(name), float)
        return self._measured[name]

    def numbers(self, clusters: Ints) -> dict[str, float]:
        repeated = templates.repeated_texts(self._column)
        numbers = self.shares([*GARBLED, *RESPELLED, BARE_WORDS, *self._language_signs, *repeated])
        for unit in lengths.UNITS:
            numbers |= quantiles(unit, self.measure(unit))
        return numbers | templates.shared_numbers(self, self._phrases, clusters)

    def faults(self, window: Window) -> Iterator[Fault | None]:
        yield templates.find_placeholder(window, templates.repeated_texts(self._column))
        for fault in filter(None, self._changes(window)):
            # A few texts that are often repeated have a length and wording of their own.
            if len(np.unique(self._column.codes[fault.excess.rows])) >= _MIN_DISTINCT:
                yield self._language_behind(window, fault) or fault

    def resemble(self, rows: Mask, others: Sequence[Any]) -> bool:
        """Compare the commonest runs of three characters, which a new topic changes little."""
        usual, now = _trigrams(others), _trigrams(compress(self._texts, rows))
        commonest = dict(usual.most_common(_TRIGRAMS_COMPARED))
        scale = usual.total() / max(1, now.total())
        # The one added keeps a few short texts from differing by chance.
        shared = sum(min(count, scale * (now[run] + 1)) for run, count in commonest.items())
        return shared >= _MIN_SHARED * sum(commonest.values())

    def examples(self, title: str, rows: Ints, ids: Sequence[str]) -> Evidence:
        def ends(text: str) -> str:
            is_long = len(text) > 2 * _CHARACTERS_SHOWN
            return (
                f"{text[:_CHARACTERS_SHOWN]} […] {text[-_CHARACTERS_SHOWN:]}" if is_long else text
            )

        passages = (
            Passage(caption=f"Row {id_}", stretches=(Stretch(text=ends(self._texts[row])),))
            for row, id_ in zip(rows, ids, strict=True)
        )
        return TextEvidence(title=title, passages=tuple(passages))

    def _changes(self, window: Window) -> Iterator[Fault | None]:
        yield from (find_spelling(window, name) for name in GARBLED)
        yield self._find_language(window, self._recognised)
        yield lengths.find_cut(window)
        lost = templates.find_lost_template(window)
        if not (lost and self._explains_length(lost, window)):
            yield lengths.find_shorter(window)
        yield self._find_language(window, self._language_signs)
        yield from templates.lost_and_new(lost, templates.find_new_template(window, self._phrases))
        yield lengths.find_longer(window)
        yield from (find_spelling(window, name) for name in RESPELLED)
        yield find_some_accents_lost(window)

    def _explains_length(self, lost: Fault, window: Window) -> bool:
        """Return whether the texts would be about as long as usual with their template."""
        assert lost.undo is not None
        restored = np.median(self.measure(lengths.CHARACTERS)[lost.excess.rows]) + len(
            lost.undo("")
        )
        return bool(restored > window.median(lengths.CHARACTERS) / 2)

    def _find_language(self, window: Window, signs: Sequence[str]) -> Fault | None:
        """Find a rise in the languages that were rare, taken together, or in a minor one."""
        minor = [[n] for n in signs if window.usual(n) < _MINOR_LANGUAGE and n != _UNRECOGNISED]
        for names in filter(None, [_rare(window, signs), *minor]):
            if excess := window.more_with(*names):
                return self._language_fault(window, excess, names)
        return None

    def _language_behind(self, window: Window, fault: Fault) -> Fault | None:
        """Find a new language in the rows that show a fault, or one that the fault would hide.

        A language brings its own accents, case and lengths, and does far more harm than they do.
        """
        if fault.symptom == "changed_language":
            return None
        faulty, texts = fault.excess.rows, self
        if fault.is_reversible or fault.symptom == "changed_template":
            texts = Texts(fault.undone(self._sample, self.column), self.column)
        names = _rare(window, texts._language_signs)
        sign = Affected(values=tuple(names), ranges=((0, None),))
        foreign, before = texts.marked(sign), sum(map(window.usual, names))
        if before >= 1:  # no text of the baseline was in a usual language
            return None
        if fault.hides_words:
            foreign &= ~faulty
        elsewhere = window.excess(foreign & ~faulty, before)
        # Chance would put the usual share of foreign texts among the faulty ones.
        among_faulty = (foreign & faulty).mean() - before * faulty.mean()
        explains_most = 2 * among_faulty > (1 - before) * (faulty.mean() - fault.excess.before)
        if not (elsewhere or explains_most):
            return None
        share = max((foreign.mean() - before) / (1 - before), among_faulty)
        limit = (elsewhere or fault.excess).limit
        return texts._language_fault(window, Excess(foreign, before, share, limit, sign), names)

    def _language_fault(self, window: Window, excess: Excess, names: Sequence[str]) -> Fault:
        shares = self.shares(names)
        main = max(names, key=shares.__getitem__)
        is_one = main != _UNRECOGNISED and shares[main] > 0.6 * excess.rows.mean()
        mostly = f", mostly {main.removeprefix(_LANGUAGE)}" if is_one else ""
        return Fault(
            "changed_language",
            excess,
            "Texts have begun to arrive in another language.",
            window.in_words(excess, f"seem to be in a language that was rare{mostly}"),
            "Check how texts are routed or translated. If these are meant for this model, "
            "validate it on them.",
        )

    def _measure(self, name: str) -> object:
        if spelling := (GARBLED | RESPELLED).get(name):
            has = self._matches(spelling.has)
            return has & ~self._matches(spelling.lacks) if spelling.lacks else has
        if name == BARE_WORDS:
            return has_bare_words(self._texts)
        if name.startswith(templates.PHRASE):
            phrase = name.removeprefix(templates.PHRASE)
            return [phrase in outline for outline in self._outlines]
        if name.startswith(templates.REPEAT):
            return self._repeat_names == name
        if name.startswith(_LANGUAGE):
            languages = self._languages
            if name == _UNRECOGNISED:
                return (languages == UNKNOWN) & (self.measure(lengths.WORDS) >= _WORDS_TO_RECOGNISE)
            return languages == name.removeprefix(_LANGUAGE)
        if name == lengths.WORDS:
            return [len(text.split()) for text in self._texts]
        count = pc.binary_length if name == lengths.BYTES else pc.utf8_length
        return np.maximum(1, count(self._array))  # one text of a pair may be empty

    def _matches(self, pattern: str) -> Mask:
        return np.asarray(pc.match_substring_regex(self._array, pattern), bool)

    @cached_property
    def _languages(self) -> np.ndarray:
        return np.array([language_of(text) for text in self._texts], object)

    @cached_property
    def _recognised(self) -> list[str]:
        return [_LANGUAGE + name for name in np.unique(self._languages) if name != UNKNOWN]

    @property
    def _language_signs(self) -> list[str]:
        return [*self._recognised, _UNRECOGNISED]

    @cached_property
    def _outlines(self) -> list[str]:
        return [templates.outline(text) for text in self._texts]

    @cached_property
    def _phrases(self) -> list[str]:
        return templates.common_phrases(self._outlines)

    @cached_property
    def _repeat_names(self) -> np.ndarray:
        return np.array([templates.repeat_name(text) for text in self._texts])


def _rare(window: Window, languages: Sequence[str]) -> list[str]:
    return [n for n in languages if window.usual(n) < _USUAL_LANGUAGE or n == _UNRECOGNISED]


def _trigrams(texts: Iterable[str]) -> Counter[str]:
    starts = (text[:_CHARACTERS_COMPARED] for text in texts)
    return Counter(text[at : at + 3] for text in starts for at in range(len(text) - 2))
