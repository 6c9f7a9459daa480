"""Measures whether the generators, and the searches with them, are good enough for a verdict."""

from collections.abc import Sequence

import numpy as np

from xdl_monitor.checks.confounding.attribute_audit import AttributeAudit
from xdl_monitor.checks.confounding.readability import GroupScale
from xdl_monitor.checks.confounding.search import SearchResult
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.explainers.xgem.exemplars import LatentFold
from xdl_monitor.explainers.xgem.recalibration import GroupReader
from xdl_monitor.explainers.xgem.vae import reconstruction_r2
from xdl_monitor.perturbation.vectors import vectors_of
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import percent

_MIN_SHARE_FOUND = 0.9


def reconstruction_quality(
    audit: AttributeAudit, folds: Sequence[LatentFold], read: GroupReader
) -> list[Measure]:
    """Measure how well redrawing keeps a row's apparent group and its values."""
    vectors = vectors_of(audit.context.space)
    groups_before, groups_after, fits = [], [], []
    for fold in folds:
        rows, originals = fold.rows, fold.inputs
        redrawn = fold.manifold.redraw(fold.latents, rows)
        groups_before.append(read(originals, rows).argmax(axis=1))
        groups_after.append(read(redrawn, rows).argmax(axis=1))
        fits.append(reconstruction_r2(vectors, originals, redrawn))
    before, after = np.concatenate(groups_before), np.concatenate(groups_after)
    values = {
        "attribute_agreement": _macro_average(after == before, before),
        "reconstruction_fit": float(np.mean(fits)),
    }
    return [audit.measure(name, value) for name, value in values.items()]


def look_kept(folds: Sequence[LatentFold], scale: GroupScale) -> Floats:
    """Return, for each group, the slope of a redrawn row's probability on that of the real row."""
    real, redrawn = [], []
    for fold in folds:
        real.append(scale.chances(fold.inputs).mean(axis=1))
        redrawn.append(scale.chances(fold.manifold.redraw(fold.latents, fold.rows)).mean(axis=1))
    before, after = np.vstack(real), np.vstack(redrawn)
    before -= before.mean(axis=0)
    return np.asarray((before * after).mean(axis=0) / np.maximum(before.var(axis=0), 1e-12))


def search_quality(audit: AttributeAudit, result: SearchResult) -> list[Measure]:
    """Measure how many searches reached another decision, and what they cost."""
    return [
        audit.measure("exemplars_found", result.share_found, threshold=_MIN_SHARE_FOUND),
        audit.measure("failed_searches", result.searches - result.found),
        audit.measure("queries_a_search", result.queries / max(1, result.searches)),
    ]


def describe_shortfall(result: SearchResult) -> str | None:
    """Say that too few searches succeeded for a verdict, or return None."""
    if result.share_found >= _MIN_SHARE_FOUND:
        return None
    return (
        f"realistic changes reached another decision for only {result.found:,} of the "
        f"{result.searches:,} rows tried, and a verdict needs {percent(_MIN_SHARE_FOUND)}."
    )


def _macro_average(agrees: Mask, strata: Ints) -> float:
    """Weigh all strata alike, or a generator that drew only the commonest would score well."""
    return float(np.mean([agrees[strata == stratum].mean() for stratum in np.unique(strata)] or 0))
