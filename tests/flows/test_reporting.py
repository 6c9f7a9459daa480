"""`xdl report`, and users' text in all that is made of an audit."""

import json
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest

from tests.support.project import HOSTILE, Project, xdl
from xdl_dashboards.report.fonts import Fonts

SCHEMA = Path(__file__).parents[2] / "docs/report.schema.json"


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Two audits, whose every feature, class, name and reason would be markup somewhere."""
    project = Project(tmp_path_factory.mktemp("hostile"))
    names = dict(zip(("promo", "income", "debt"), HOSTILE, strict=False))
    project.save(project.traffic.rename(columns=names))
    for old, new in names.items():
        project.edit(f'"{old}"', json.dumps(new))
    project.edit('"loans"', json.dumps(HOSTILE[3]))
    project.add(f"[report]\nowner = {json.dumps(HOSTILE[4])}\npurpose = 'Заём'")
    project.audit("--until", "2026-03-08")
    project.audit()
    xdl("accept", project.file, project.findings()[0]["id"], "--by", "risk", "--why", HOSTILE[5])
    # A report needs the store alone.
    (project.folder / "model.onnx").unlink()
    (project.folder / "traffic.parquet").unlink()
    return project


def report(project, name, *options):
    run = xdl("report", project.file, "--out", project.folder / name, *options)
    assert run.status == 0, run.err
    return project.folder / name, run


def text_of(pdf, *options):
    if not shutil.which("pdftotext"):
        pytest.skip("install poppler-utils, for pdftotext")
    command = ["pdftotext", *options, pdf, "-"]
    return " ".join(
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    )


def test_the_pdf_is_archival_and_literal_and_its_first_page_tells_what_was_done(hostile):
    pdf, run = report(hostile, "report.pdf")

    first_page, everything = text_of(pdf, "-l", "1"), text_of(pdf)

    assert b"pdfaid:part>2<" in pdf.read_bytes()
    for text in ("In order, with reservations", HOSTILE[0], HOSTILE[5], "Заём"):
        assert text in first_page
    assert "Contents" not in first_page
    assert all(text in everything for text in (*HOSTILE, "SR 26-2", "Sign-off"))
    assert (HOSTILE[3] in run.out, run.err) == (True, "")


def test_the_html_is_literal_and_makes_no_request(hostile, page):
    html, _ = report(hostile, "report.html")

    page.goto(html.as_uri())

    assert all(text in page.locator("body").inner_text() for text in HOSTILE)
    assert all(text in page.locator("#importance .wide svg").text_content() for text in HOSTILE[:3])
    assert page.locator("script").count() == 0
    targets = page.locator("a").evaluate_all("links => links.map(a => a.hash)")
    assert [target for target in targets if page.locator(target).count() != 1] == []
    assert (page.errors, page.requests_seen) == ([], [html.as_uri()])


def test_the_json_follows_the_published_schema(hostile):
    first = hostile.history()[-1]["id"]

    content = json.loads(report(hostile, "report.json", "--audit", first[:6])[0].read_text())

    jsonschema.validate(content, json.loads(SCHEMA.read_text()))
    assert [audit["id"] for audit in content["audits"]] == [first]
    assert [(f["subject"], f["state"]) for f in content["findings"]] == [
        (HOSTILE[0], "open"),
        (HOSTILE[1], "open"),
    ]


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["--out", "report.docx"], ".pdf, .html or .json"),
        (["--out", "r.pdf", "--audit", "zz"], "no audit 'zz'"),
        (["--out", "r.pdf", "--audit", "a", "--since", "2026-03-01"], "either"),
        (["--out", "r.pdf", "--since", "2026-04-01", "--until", "2026-03-01"], "before"),
        (["--out", "audit.toml/r.json"], "Cannot write"),
    ],
)
def test_bad_options_are_named(hostile, options, told, monkeypatch):
    monkeypatch.chdir(hostile.folder)

    run = xdl("report", hostile.file, *options)

    assert (run.status, told in run.err) == (2, True)


def test_text_that_no_font_can_draw_is_spelled_out_and_the_font_is_named(monkeypatch):
    monkeypatch.setattr("xdl_dashboards.report.fonts.findSystemFonts", list)
    fonts = Fonts(None)

    assert fonts.make_drawable("é収") == "é[U+53CE]"
    assert "Noto Sans CJK" in fonts.warning()
