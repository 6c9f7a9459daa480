import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_with, logistic, measure
from xdl_monitor.checks.forbidden import matches

DATA = pd.DataFrame(
    np.random.default_rng(0).choice([-1, 1], (4000, 3)), columns=["income", "zip_code", "noise"]
)


def audit(model, *forbidden):
    return assess_with(model, DATA, policy={"forbidden": forbidden}, checks={"only": ["forbidden"]})


def test_a_feature_that_decides_alone_flips_half_the_decisions():
    result = audit(logistic(zip_code=2, income=1), "zip*")

    (finding,) = result.findings
    assert (finding.kind, finding.subject, finding.severity) == (
        "forbidden",
        "zip_code",
        "critical",
    )
    assert finding.interval[0] <= finding.estimate <= finding.interval[1]
    assert finding.estimate == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("weight", [0, 0.1])
def test_a_forbidden_input_that_changes_no_decision_passes(weight):
    result = audit(logistic(income=1, zip_code=weight), "zip_code")

    assert result.checks[0].status == "passed"
    assert measure(result, "forbidden", "flip_rate", "zip_code").value == 0


def test_a_misspelt_name_is_pointed_out():
    assert "'zip_code'" in audit(logistic(zip_code=1), "zipcode").checks[0].reason


def test_it_is_skipped_without_a_policy():
    assert audit(logistic(income=1)).checks[0].status == "skipped"


def test_only_the_star_is_a_wildcard():
    assert matches("zip*", "ZIP code")
    assert matches("amount [usd]", "amount [usd]")
    assert not matches("a?c", "abc")
    assert not matches("zip", "zip_code")
