"""Pairs of a traffic row and its exemplar, and what the oracle reads in each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xdl_monitor.explainers.xgem.oracle import Oracle
from xdl_monitor.explainers.xgem.search import find_exemplars
from xdl_monitor.explainers.xgem.vae import Vae
from xdl_monitor.results import Floats, Inputs, Ints, Mask
from xdl_monitor.serving.model import Model

_CARRIERS_NAMED = 3


@dataclass(frozen=True)
class Exemplars:
    """One entry for each row whose decision the search switched.

    A search starts from the VAE's reconstruction of its row, so `before` is that reconstruction.
    `changed` says that the oracle reads another group after than before; `changed_at_random` the
    same after a move as long in a random direction. `cell_sizes` counts the sample's rows by
    decision and group, of which only some were searched. `carriers` are the features whose changes
    the oracle's changed readings hang on, the strongest first. `path` gives so many even steps from
    one `before` to its `after`.
    """

    rows: Ints
    before: Inputs
    after: Inputs
    path: Callable[[int, int], Inputs]
    distances: Floats
    decisions: Ints
    groups: Ints
    changed: Mask
    changed_at_random: Mask
    carriers: tuple[str, ...]
    cell_sizes: Ints
    searched: int
    faithful_share: float


def generate_exemplars(
    model: Model,
    inputs: Inputs,
    answers: Floats,
    vae: Vae,
    oracle: Oracle,
    per_cell: int,
    rng: np.random.Generator,
) -> Exemplars:
    """Search from up to `per_cell` rows of each decision and group, for a model of two classes."""

    def judge(latents: Floats) -> tuple[Floats, Floats]:
        scores = model.score(vae.decode(latents))
        return model.task.decide(scores), model.task.margins(scores) @ np.array([-1.0, 1.0])

    latents = vae.encode(inputs)
    decisions, groups = judge(latents)[0], oracle.read(vae.decode(latents))
    is_faithful = decisions == answers
    cells = (2 * decisions + groups).astype(int)
    rows = np.concatenate([np.flatnonzero(is_faithful & (cells == c))[:per_cell] for c in range(4)])
    ends, found = find_exemplars(judge, latents[rows], decisions[rows], latents, decisions, rng)
    rows, ends = rows[found], ends[found]
    distances = np.linalg.norm(ends - latents[rows], axis=1)
    moves = rng.standard_normal(ends.shape)
    moves *= (distances / np.linalg.norm(moves, axis=1))[:, None]
    before, after = vae.decode(latents[rows]), vae.decode(ends)
    return Exemplars(
        rows=rows,
        before=before,
        after=after,
        path=lambda pair, steps: vae.decode(np.linspace(latents[rows[pair]], ends[pair], steps)),
        distances=distances,
        decisions=decisions[rows].astype(int),
        groups=groups[rows],
        changed=oracle.read(after) != groups[rows],
        changed_at_random=oracle.read(vae.decode(latents[rows] + moves)) != groups[rows],
        carriers=_carriers(oracle, before, after) if len(before) > 1 else (),
        cell_sizes=np.bincount(cells[is_faithful], minlength=4).reshape(2, 2),
        searched=len(found),
        faithful_share=float(is_faithful.mean()),
    )


def _carriers(oracle: Oracle, before: Inputs, after: Inputs) -> tuple[str, ...]:
    """Takes back each feature's change in turn, and counts the readings that go back with it."""
    original = oracle.read(before)
    changed = oracle.read(after) != original
    restored = {
        name: np.sum(changed & (oracle.read({**after, name: before[name]}) == original))
        for name in before
    }
    ranked = sorted(restored, key=lambda name: -restored[name])[:_CARRIERS_NAMED]
    return tuple(name for name in ranked if restored[name] > restored[ranked[0]] / 2)
