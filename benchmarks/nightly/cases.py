"""The windows that each study audits, and what counts as getting them right."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from benchmarks import media
from benchmarks.nightly.studies import Rows, Study, audit
from xdl_monitor import AuditResult, Finding
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.checks.shared.descriptions import Description
from xdl_monitor.data.conditions import overlap, rows_meeting
from xdl_monitor.data.sample import Mask

_CHECKS = ("segments", "performance", "drift")
_FOUND = 0.7
_SEGMENT_SHARE = 0.12
_SHUFFLED_SHARE = 0.4
_MIN_FALL_IN_ACCURACY = 0.08
_RATES = (0.05, 0.5)
_RETRAININGS = 2


class Hit(NamedTuple):
    case: str
    baseline: str
    is_hit: bool


class Cost(NamedTuple):
    """The predicted and the real change in loss from retraining without a token or mark."""

    case: str
    predicted: float
    real: float
    is_in_interval: bool


def hits(study: Study) -> Iterator[Hit]:
    first = audit(study.load(study.model, study.reference, None, *_CHECKS))
    yield Hit("Sound: `segments` warns", "None", bool(_warnings(first, "segments")))

    def audits(rows: Rows, *checks: str) -> Iterator[tuple[str, AuditInputs, AuditResult]]:
        inputs = study.load(study.model, rows, study.reference, *checks)
        yield "A reference", inputs, audit(inputs)
        yield "An earlier audit", inputs, audit(inputs, first)

    for name, rows in (("Sound", study.window), ("Another mix of classes", _remixed(study))):
        for baseline, _, result in audits(rows, *_CHECKS):
            for check in _CHECKS:
                yield Hit(f"{name}: `{check}` warns", baseline, bool(_warnings(result, check)))
    for name, inside in _segments(study):
        for baseline, inputs, result in audits(_mislabelled(study, inside), "segments"):
            yield Hit(f"{name}: found", baseline, _best_overlap(inputs, result, inside) >= _FOUND)
    usual = study.accuracy(study.window)
    for name, rows in (("Outcomes shuffled", _shuffled(study)), ("Inputs worse", _worn(study))):
        if study.accuracy(rows) <= usual - _MIN_FALL_IN_ACCURACY:
            for baseline, _, result in audits(rows, "performance"):
                yield Hit(f"{name}: fall found", baseline, bool(_warnings(result, "performance")))


def costs(study: Study) -> Iterator[Cost]:
    """Plant a token or a patch in training, and set its finding's impact against retraining."""

    def marked(rows: Rows, *, holds: bool) -> Rows:
        marks = media.draw_marks(rows.labels % 2, _RATES, study.rng, holds=holds)
        if study.is_text:
            return Rows(np.array(media.with_token(rows.cells.tolist(), marks), object), rows.labels)
        return Rows(media.with_patch(rows.cells, marks), rows.labels)

    model = study.trained(marked(study.train, holds=True), "marked")
    others = range(1, 1 if study.is_text else _RETRAININGS)
    retrained = [study.model, *(study.trained(study.train, f"again{n}", n) for n in others)]
    after = np.mean([study.loss(one, study.window) for one in retrained])
    subject = media.TOKEN if study.is_text else "top left corner"
    for state, holds in {"broke": False, "holds": True}.items():
        case = f"A {'token' if study.is_text else 'patch'} that {state}"
        window = marked(study.window, holds=holds)
        # Forbidding it gives a finding in either state, however little it costs.
        result = audit(
            study.load(model, window, None, "forbidden", policy={"forbidden": [subject]})
        )
        impact = next((f.impact for f in result.findings if f.subject == subject), None)
        if impact and impact.loss_change is not None and impact.loss_change_interval:
            real, (low, high) = after / study.loss(model, window) - 1, impact.loss_change_interval
            yield Cost(case, impact.loss_change, real, (low or 0) <= real <= (high or 0))


def _warnings(result: AuditResult, check: str) -> list[Finding]:
    return [f for f in result.all_findings() if f.kind == check and f.is_at_least("warning")]


def _best_overlap(inputs: AuditInputs, result: AuditResult, inside: Mask) -> float:
    columns = Description.of(inputs.traffic.space).columns(inputs.traffic)
    planted = inside[np.array(inputs.traffic.sample.ids, int)]
    found = (rows_meeting(f.conditions, columns) for f in _warnings(result, "segments"))
    return max((overlap(rows, planted) for rows in found), default=0.0)


def _segments(study: Study) -> Iterator[tuple[str, Mask]]:
    """Yield the rows at one end of a length or a brightness, and those with some word."""
    cells = study.window.cells
    sizes = [len(cell.split()) if study.is_text else cell.mean() for cell in cells]
    signed = study.rng.choice([-1, 1]) * np.array(sizes)
    name = "Segment by number of words" if study.is_text else "Segment by mean pixel"
    yield name, signed >= np.quantile(signed, 1 - _SEGMENT_SHARE)
    if study.is_text:
        words = [set(re.findall(r"[a-z]+", text.lower())) for text in cells]
        counts = Counter(word for present in words for word in present)
        shares = {word: count / len(cells) for word, count in sorted(counts.items())}
        word = study.rng.choice([w for w, share in shares.items() if 0.06 <= share <= 0.2])
        yield "Segment by a word", np.array([word in present for present in words])


def _mislabelled(study: Study, inside: Mask) -> Rows:
    cells, labels = study.window.cells, study.window.labels
    return Rows(cells, np.where(inside, (labels + 1) % (labels.max() + 1), labels))


def _remixed(study: Study) -> Rows:
    """Keep a quarter of the rows of a random half of the classes."""
    labels, classes = study.window.labels, study.window.labels.max() + 1
    is_thinned = np.isin(labels, study.rng.permutation(classes)[: classes // 2])
    return study.window[~is_thinned | (study.rng.random(len(labels)) < 0.25)]


def _shuffled(study: Study) -> Rows:
    labels = study.window.labels
    is_moved = study.rng.random(len(labels)) < _SHUFFLED_SHARE
    return Rows(study.window.cells, np.where(is_moved, study.rng.permutation(labels), labels))


def _worn(study: Study) -> Rows:
    """Keep a quarter of each text's words, or shift each image by three pixels."""
    cells, labels = study.window.cells, study.window.labels
    if not study.is_text:
        return Rows(np.roll(cells, 3, axis=2), labels)
    kept = (compress(words, np.arange(len(words)) % 4 == 0) for words in map(str.split, cells))
    return Rows(np.array([" ".join(words) for words in kept], object), labels)
