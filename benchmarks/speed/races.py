"""The same work by xdl-monitor and by its peers, on one thread.

A peer shares nothing between rows, so it gets only the first few of the rows that we explained.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.printing import Row
from benchmarks.speed import workloads
from benchmarks.speed.jobs import Job, Outcome, run
from benchmarks.speed.quality import agreement, rule_quality

_ROWS_FOR_ANCHORS = {"adult": 50, "lending_club": 20}


def table_lime(folder: Path) -> Iterator[Row]:
    for name, family in product(workloads.TABLES, workloads.FAMILIES):
        job = workloads.table(folder, name, family, "lime")
        yield {"Work": f"{name}, {family}"} | _lime(job, 100_000, peer_rows=100, judged_rows=20)


def media_lime(folder: Path) -> Iterator[Row]:
    """Both get the number of samples that lime takes by default."""
    for name, job in workloads.small_media(folder).items():
        yield {"Work": name} | _lime(job, 20_000, peer_rows=40, judged_rows=20, batches=(100, 1000))


def table_anchors(folder: Path) -> Iterator[Row]:
    for name, family in product(workloads.TABLES, workloads.FAMILIES):
        job = workloads.table(folder, name, family, "anchors")
        ours = run(job)
        shared = replace(job, rows=_first(ours, _ROWS_FOR_ANCHORS[name]))
        outcomes = {"xdl-monitor": ours} | {
            tool: _at_its_best(replace(shared, tool=tool), (100, 1000))
            for tool in ("anchor-exp", "alibi")
        }
        for tool, outcome in outcomes.items():
            quality = rule_quality(job, outcome)
            yield {
                "Work": f"{name}, {family}",
                "Tool": tool,
                "ms a row": outcome.milliseconds_a_row,
                "Times ours": outcome.milliseconds_a_row / ours.milliseconds_a_row,
                "Queries a row": outcome.queries_a_row,
                "MB": outcome.megabytes,
                "Rules that miss 95%": f"{quality.imprecise} of {quality.rules}",
                "No anchor": f"{quality.unanchored:.1%}",
                "Coverage": f"{np.mean([quality.coverage[str(row)] for row in shared.rows]):.1%}",
            }


def _lime(
    job: Job, long_run: int, peer_rows: int, judged_rows: int, batches: Sequence[int] = (100,)
) -> Row:
    """Each tool is judged against a long run of itself, with another seed."""
    ours = run(job)
    theirs = replace(job, tool="lime", rows=_first(ours, peer_rows))
    peer = _at_its_best(theirs, batches if job.kind == "image" else batches[:1])
    longer = replace(job, samples=long_run, stops_early=False, seed=1)
    its_longer = replace(longer, tool="lime", rows=theirs.rows[:judged_rows])
    pair = ours, peer
    return {
        "ms a row": " / ".join(f"{own.milliseconds_a_row:.3g}" for own in pair),
        "Ratio": peer.milliseconds_a_row / ours.milliseconds_a_row,
        "Queries a row": " / ".join(f"{own.queries_a_row:,}" for own in pair),
        "MB": " / ".join(f"{own.megabytes:.0f}" for own in pair),
        "Agreement": f"{agreement(ours, run(longer)):.3f} / {agreement(peer, run(its_longer)):.3f}",
    }


def _at_its_best(job: Job, batches: Sequence[int]) -> Outcome:
    return min((run(replace(job, batch=own)) for own in batches), key=lambda own: own.seconds)


def _first(outcome: Outcome, count: int) -> list[int]:
    return [int(row) for row in outcome.found][:count]
