"""`extends` merges files, keeps each path's meaning, and names the file that has a fault."""

import pytest

from xdl_monitor import InputError, load_settings
from xdl_monitor.checks.registry import plan_checks
from xdl_monitor.config import as_settings
from xdl_monitor.config.discovery import find_audit_files
from xdl_monitor.config.loading import load_alerting
from xdl_monitor.locations import glob_paths, locate
from xdl_monitor.store.location import store_url

OWN = 'name = "a"\nmodel.path = "m.onnx"\ntraffic.source = "t.csv"\n'
EXTENDS = 'extends = "../policy.toml"\n'


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def load(folder, policy, own=OWN, **others):
    write(folder, {"policy.toml": policy, "a/audit.toml": EXTENDS + own})
    write(folder, {f"{name}/base.toml": text for name, text in others.items()})
    return load_settings(folder / "a/audit.toml")


def test_the_nearest_file_wins_key_by_key_and_lists_replace(tmp_path):
    settings = load(
        tmp_path,
        'extends = "firm/base.toml"\nseed = 2\npolicy.bands.age = [30]\nmodel.url = "http://m"',
        OWN + 'policy.forbidden = ["x"]\nchecks.shortcut = {}',
        firm='name = "firm"\nseed = 1\n[policy]\nforbidden = ["y"]\nprotected = ["age", "pay"]\n'
        "bands = { age = [1, 2], pay = [5] }",
    )

    assert (settings.name, settings.seed, settings.model.url) == ("a", 2, None)
    assert settings.policy.forbidden == ("x",)
    assert settings.policy.bands == {"age": (30,), "pay": (5,)}
    assert settings.origins_for_the_record() == {
        "name": "this file",
        "policy.forbidden": "this file",
        "checks.shortcut": "this file",
        "seed": "../policy.toml",
        "policy.bands.age": "../policy.toml",
        "policy.bands.pay": "../firm/base.toml",
        "policy.protected": "../firm/base.toml",
    }


def test_the_name_is_not_inherited(tmp_path):
    with pytest.raises(InputError, match="set name"):
        load(tmp_path, OWN, own="")


def test_a_path_starts_at_the_file_that_wrote_it(tmp_path):
    write(tmp_path, {"firm/ref/1.csv": "x\n1\n"})
    settings = load(
        tmp_path,
        'extends = "firm/base.toml"\nstore.url = "sqlite:///all.db"\nstore.archive = "kept"',
        OWN + 'checks.confounding.decoder = "d.onnx"',
        firm='reference.source = "ref/*.csv"\n[checks.confounding]\nencoder = "e.onnx"\n'
        'oracles.sex.path = "o.onnx"',
    )
    (options,) = (check.options for check in plan_checks(settings) if check.name == "confounding")
    (reference,) = glob_paths(settings.reference.source, settings.folder)

    assert store_url(settings).database == str(tmp_path / "all.db")
    assert reference.resolve() == tmp_path / "firm/ref/1.csv"
    locations = [options.encoder, options.oracles["sex"].path, options.decoder]
    locations += [settings.store.archive, settings.report.folder]
    expected = ["firm/e.onnx", "firm/o.onnx", "a/d.onnx", "kept", "a/.xdl/reports"]
    assert [settings.resolve(path) for path in locations] == [tmp_path / e for e in expected]


@pytest.mark.parametrize(
    "location",
    ["/logs", "~/logs", "s3://b/k", "${URL}", "models:/m@a", "sqlite:////x.db", "sqlite:///${DB}"],
)
def test_other_locations_stay_as_written(tmp_path, location):
    assert load(tmp_path, f'reference.source = "{location}"').reference.source == location


def test_remote_files_extend_and_are_extended(tmp_path):
    bucket = locate(f"memory://{tmp_path.name}")
    write(bucket, {"policy.toml": 'report.folder = "out"', "a/audit.toml": EXTENDS + OWN})
    write(tmp_path, {"audit.toml": f'extends = "{bucket}/policy.toml"\n{OWN}'})

    for file in (bucket / "a/audit.toml", tmp_path / "audit.toml"):
        settings = load_settings(str(file))
        assert settings.resolve(settings.report.folder) == bucket / "out"
    assert find_audit_files([str(bucket)]) == [str(bucket / "a/audit.toml")]
    write(bucket, {"policy.toml": 'store.url = "sqlite:///x.db"'})
    with pytest.raises(InputError, match=r"store\.url: a database's file cannot be in memory"):
        load_settings(tmp_path / "audit.toml")


def test_a_dictionary_extends_too(tmp_path):
    write(tmp_path, {"policy.toml": "seed = 4"})

    assert as_settings({"extends": tmp_path / "policy.toml"}).seed == 4


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("traffic.sampel = 1", r"Did you mean 'sample'\? It is set in \S+/policy.toml"),
        ("policy.bands.age = [1]", r"not in protected\. It is set in \S+/policy.toml"),
        ("checks.shortcut.min_suport = 1", r"min_suport is not .* set in \S+/policy.toml"),
        ('checks.only = ["x"]', r"'x' is not a check.* set in \S+/policy.toml"),
        ("seed = ", r"policy.toml is not valid TOML"),
        ('extends = "gone.toml"', r"in \S+/policy.toml: There is no settings file at \S+/gone"),
        ('extends = ["a.toml"]', r"in \S+/policy.toml: must name one file"),
        ('extends = "a/audit.toml"', "cycle: audit.toml extends ../policy.toml extends audit.toml"),
    ],
)
def test_a_fault_is_reported_with_the_file_that_has_it(tmp_path, policy, message):
    with pytest.raises(InputError, match=message):
        plan_checks(load(tmp_path, policy))


def test_a_faulty_file_still_has_the_channels_that_can_be_read(tmp_path):
    with pytest.raises(InputError):
        load(tmp_path, 'extends = "gone.toml"\nalerts.urls = ["${A}"]\nstore.url = "sqlite:///s"')

    alerting = load_alerting(str(tmp_path / "a/audit.toml"))

    assert (alerting.name, alerting.alerts.urls) == ("a", ("${A}",))
    assert store_url(alerting).database == str(tmp_path / "s")


def test_a_folder_gives_audit_files_even_if_broken_and_no_other_toml(tmp_path):
    audits = {
        "a/audit.toml": EXTENDS + OWN,
        "challenger.toml": 'name = "b"\nextends = "a/audit.toml"',
        "emptied/audit.toml": "",
        "garbled.toml": "name = ",
        "nameless.toml": 'model.path = "m.onnx"',
        "orphan.toml": 'name = "c"\nextends = "gone.toml"',
    }
    others = {
        "policy.toml": 'name = "shared"\ntraffic.source = "t.csv"',
        "unused-policy.toml": 'extends = "policy.toml"\nmodel.threads = 1',
        "pyproject.toml": "[project",
        "site.toml": 'name = "blog"\ntheme = "dark"',
        ".venv/audit.toml": OWN,
    }
    write(tmp_path, audits | others)
    named = [str(tmp_path / name) for name in ("policy.toml", "site.toml", "a/audit.toml", "a")]

    assert find_audit_files([str(tmp_path)]) == [str(tmp_path / name) for name in audits]
    assert find_audit_files(named) == named[1:3]


def test_an_empty_folder_is_not_passed_over(tmp_path):
    write(tmp_path, {"a.toml": OWN, "empty/notes.txt": ""})
    both = [str(tmp_path / "a.toml"), str(tmp_path / "empty")]

    assert find_audit_files(both) == both
    with pytest.raises(InputError, match="There is no audit file in"):
        find_audit_files(both[1:])
