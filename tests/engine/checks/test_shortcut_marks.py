"""The rules by which a mark in an image is judged otherwise than a column."""

import pytest

from xdl_monitor.checks.shortcut.association import Association
from xdl_monitor.checks.shortcut.diagnosis import Criteria
from xdl_monitor.checks.shortcut.early_warning import others_hold
from xdl_monitor.checks.shortcut.support import Support
from xdl_monitor.results import Estimate
from xdl_monitor.stats.yardstick import Yardstick


@pytest.mark.parametrize(("correlation", "misleads"), [(0.04, True), (0.13, False)])
def test_a_mark_with_few_outcomes_need_only_be_surely_short_of_what_is_expected(
    correlation, misleads
):
    mark = Support(
        support=Estimate(0.3, 0.4),
        correlation=Estimate(correlation, 0.045),
        expected_correlation=0.24,
        ordinary_drift=0.1,
        stake=0.04,
        loss_added=Estimate(0.03, 0.02),
        effect_size=Estimate(0.45),
        levels=2,
        is_mark=True,
    )

    assert Criteria(min_support=0.5, alpha=0.01).plainly_misleads(mark, among=3) == misleads


@pytest.mark.parametrize(
    ("error", "is_mark", "holds"), [(0.4, True, True), (0.05, True, False), (0.4, False, False)]
)
def test_only_a_clear_fall_of_the_regions_excuses_a_mark(error, is_mark, holds):
    then = Yardstick(Estimate(1.0, error), 1, (), "the reference", is_reference=True)
    region = Association(Estimate(0.2, error), then, levels=4)

    assert others_hold([region], is_mark=is_mark) == holds
