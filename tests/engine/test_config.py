from datetime import timedelta

import pytest

from xdl_monitor import InputError, load_settings
from xdl_monitor.checks.plan import plan_checks

MINIMAL = 'name = "a"\n[model]\npath = "m.onnx"\n[traffic]\nsource = "t.csv"\n'


def load(tmp_path, text):
    (tmp_path / "audit.toml").write_text(text)
    settings = load_settings(tmp_path / "audit.toml")
    plan_checks(settings)
    return settings


def test_three_keys_suffice_and_paths_start_beside_the_file(tmp_path):
    settings = load(tmp_path, MINIMAL + 'window = "36h"')

    assert settings.resolve(settings.model.path) == tmp_path / "m.onnx"
    assert (settings.traffic.sample, settings.traffic.window) == (5000, timedelta(hours=36))


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("sampel = 10", "traffic.sampel is not a setting. Did you mean 'sample'?"),
        ("protected = []", "It belongs under [policy]."),
        ("seed = 1", "It belongs at the top"),
        ("[polcy]", "Did you mean 'policy'?"),
        ("sample = 0", "traffic.sample: should be greater than or equal to 1."),
        ('window = "a week"', "traffic.window: write a number and a unit"),
        ('features = "age"', "traffic.features: must be a list"),
        ('features = ["a", "a"]', "'a' is listed more than once"),
        ('[checks]\nonly = ["shortcuts"]', "Did you mean 'shortcut'?"),
        ("[checks.shortcut]\nmin_suport = 1", "checks.shortcut.min_suport is not a setting. Did"),
        ("[checks.confunding]", "Did you mean 'confounding'?"),
        ("label = ", "is not valid TOML"),
    ],
)
def test_a_fault_is_named_with_its_mend(tmp_path, addition, message):
    with pytest.raises(InputError) as error:
        load(tmp_path, MINIMAL + addition)

    assert message in str(error.value)


def test_the_required_keys_are_named(tmp_path):
    with pytest.raises(InputError, match=r"set name and traffic\.source"):
        load(tmp_path, '[model]\npath = "m.onnx"')
