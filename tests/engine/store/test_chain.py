from datetime import UTC, datetime, timedelta

import pytest

from tests.support.results import night
from tests.support.stores import sql
from xdl_monitor import Settings
from xdl_monitor.results import Acceptance, Erasure
from xdl_monitor.store import open_store

NIGHTS = [night(day, "critical") for day in (7, 14, 21)]
FIRST, MIDDLE, LAST = (result.id for result in NIGHTS)


@pytest.fixture
def settings(store_url):
    """Three audits of one finding, which someone accepts after the second."""
    settings = Settings(name="loans", store={"url": store_url})
    until = datetime.now(UTC) + timedelta(days=9)
    with open_store(settings) as store:
        store.add(NIGHTS[:1])
        store.add(NIGHTS[1:2])
        store.findings.accept("f1", Acceptance(by="risk", why="It is harmless.", until=until))
        store.add(NIGHTS[2:])
    return settings


def integrity(settings, head=None):
    with open_store(settings) as store:
        return store.integrity(head)


def removal(audit):
    return [
        *(f"DELETE FROM {table} WHERE audit_id = '{audit}'" for table in ("measures", "findings")),
        f"DELETE FROM audits WHERE id = '{audit}'",
    ]


def test_an_untouched_store_verifies_and_an_earlier_head_stays_in_the_chain(settings):
    before = integrity(settings)
    with open_store(settings) as store:
        store.add([night(28, "passed")])
        store.erasures.erase(Erasure(at=datetime.now(UTC), by="dpo", why=None, until=None))

    after = integrity(settings, before.head[:12])

    assert before.problems == after.problems == ()
    assert (after.head != before.head, after.records > before.records >= 5) == (True, True)


@pytest.mark.parametrize(
    ("statements", "named"),
    [
        (
            [f"UPDATE audits SET result = replace(result, 'promo', 'x') WHERE id = '{MIDDLE}'"],
            MIDDLE,
        ),
        ([f"UPDATE audits SET result = '{{' WHERE id = '{FIRST}'"], FIRST),
        ([f"UPDATE audits SET until = since WHERE id = '{LAST}'"], LAST),
        ([f"UPDATE audits SET number = 9 WHERE id = '{FIRST}'"], FIRST),
        ([f"UPDATE measures SET value = 0.9 WHERE audit_id = '{MIDDLE}'"], MIDDLE),
        ([f"DELETE FROM findings WHERE audit_id = '{MIDDLE}'"], MIDDLE),
        (removal(MIDDLE), MIDDLE),
        ([*removal(MIDDLE), f"DELETE FROM links WHERE item = '{MIDDLE}'"], "removed before"),
        (["UPDATE finding_events SET why = 'Approved.' WHERE event = 'accepted'"], "event"),
        (["DELETE FROM finding_events WHERE event = 'accepted'"], "was removed"),
        (
            [
                f"UPDATE links SET position = {new} WHERE position = {old}"
                for old, new in [(1, 99), (2, 1), (99, 2)]
            ],
            "reordered",
        ),
        (["DELETE FROM standings"], "f1"),
        (
            ["UPDATE standings SET standing = replace(standing, '\"accepted\"', '\"resolved\"')"],
            "f1",
        ),
        (["UPDATE standings SET state = 'resolved'"], "f1"),
        (["UPDATE blobs SET content = '{}'"], "blob"),
    ],
)
def test_an_edit_a_removal_or_a_reordering_is_found_and_named(settings, statements, named):
    for statement in statements:
        sql(settings, statement)

    assert named in " ".join(integrity(settings).problems)


def test_a_tail_that_was_cut_off_cleanly_is_found_only_with_an_earlier_head(store_url):
    settings = Settings(name="loans", store={"url": store_url})
    first, second = night(7, "passed"), night(14, "passed")
    with open_store(settings) as store:
        store.add([first])
        store.add([second])
    head = integrity(settings).head

    for statement in [*removal(second.id), f"DELETE FROM links WHERE item = '{second.id}'"]:
        sql(settings, statement)

    assert integrity(settings).problems == ()
    assert "cut off" in integrity(settings, head).problems[0]
