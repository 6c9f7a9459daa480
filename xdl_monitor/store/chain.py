"""The hash chain over an audit name's audits, finding events and erasures.

A link's hash covers its record's rows as the database holds them, and the link before it. So the
last hash, the head, stands for all that was stored up to then.
"""

from collections.abc import Iterator
from typing import Any, Literal

import sqlalchemy as sa
from sqlmodel import Session, col, select

from xdl_monitor.results import digest
from xdl_monitor.store.tables import LinkRow

Kind = Literal["audit", "event", "erasure"]

# The columns are spelled out, since one that a migration adds must not change an old link. The
# first is the key. The first table of each kind has a row for each record.
_COVERED: dict[str, dict[str, str]] = {
    "audit": {
        "audits": "id number name status revision since until recorded_at model_sha256 "
        "model_version rows_sampled result",
        "measures": "audit_id position step name subject qualifier value lower upper threshold "
        "verdict",
        "findings": "audit_id id kind subject qualifier severity estimate summary advice",
    },
    "event": {"finding_events": "number name finding_id at event severity audit by why until"},
    "erasure": {"erasures": "number name at by why until blobs"},
}
_TIMES = ("since", "until", "recorded_at", "at")


def append(session: Session, name: str, kind: Kind, item: object) -> None:
    """Link the record of that key, which this transaction has just added."""
    session.flush()
    last = session.exec(
        select(LinkRow).where(LinkRow.name == name).order_by(col(LinkRow.position).desc()).limit(1)
    ).first()
    position, content = last.position + 1 if last else 1, _content(session, kind, str(item))
    link = LinkRow(name=name, position=position, kind=kind, item=str(item), content=content)
    link.hash = _hash(link, last)
    session.add(link)


def links(session: Session, name: str) -> list[LinkRow]:
    query = select(LinkRow).where(LinkRow.name == name).order_by(col(LinkRow.position))
    return list(session.exec(query))


def breaks(session: Session, name: str, chain: list[LinkRow]) -> Iterator[str]:
    """A sentence for each place where the chain and the records disagree."""
    unlinked = {kind: _keys(session, name, kind) for kind in _COVERED}
    for before, link in zip([None, *chain], chain, strict=False):
        record = f"{link.kind} {link.item}"
        if link.position != (before.position if before else 0) + 1:
            yield f"A record was removed before {record}."
        elif link.hash != _hash(link, before):
            yield f"The chain was reordered or rewritten at {record}."
        if link.item not in unlinked.get(link.kind, ()):
            yield f"The {record} was removed."
            continue
        unlinked[link.kind].remove(link.item)
        if link.content != _content(session, link.kind, link.item):
            yield f"The {record} was edited or moved."
    for kind, items in unlinked.items():
        yield from (f"The {kind} {item} is not in the chain." for item in sorted(items))


def _hash(link: LinkRow, before: LinkRow | None) -> str:
    own = [link.name, link.position, link.kind, link.item, link.content]
    return digest([before.hash if before else "", *own])


def _keys(session: Session, name: str, kind: str) -> set[str]:
    table = _tables(kind)[0]
    query = sa.select(table.c[0]).where(table.c.name == name)
    return set(map(str, session.connection().execute(query).scalars()))


def _content(session: Session, kind: str, item: str) -> str:
    key, content = item if kind == "audit" else int(item), []
    for table in _tables(kind):
        rows = session.connection().execute(sa.select(table).where(table.c[0] == key)).mappings()
        content.append(sorted([_spelled(*cell) for cell in row.items()] for row in rows))
    return digest(content)


def _tables(kind: str) -> list[sa.TableClause]:
    """Without types, so that whatever someone put in a cell can be read."""
    return [sa.table(name, *map(sa.column, own.split())) for name, own in _COVERED[kind].items()]


def _spelled(column: str, value: Any) -> str:
    """The same from either database: SQLite gives a time as text, and PostgreSQL as a time."""
    if column in _TIMES and hasattr(value, "utcoffset"):
        value = f"{value - (value.utcoffset() or value - value):%Y-%m-%d %H:%M:%S.%f}"
    return f"{type(value).__name__} {value}"
