"""The work of `xdl findings --rows`: writes the ids of the rows that a finding affects."""

import json

from xdl_flows.cli.options import load_audited_settings
from xdl_flows.terminal import console
from xdl_monitor.audit.affected import affected_rows
from xdl_monitor.data.csv_output import csv_target, write_csv
from xdl_monitor.results.wording import count, percent
from xdl_monitor.store import open_store


def report_rows(file: str, finding_id: str, out: str, as_json: bool = False) -> None:
    settings = load_audited_settings(file)
    path = csv_target(out, settings, [file])
    with open_store(settings) as store:
        finding = store.findings.get(finding_id)
        audit = store.get(finding.audit)
    with console.progress(log_steps=False) as progress:
        progress("rows")
        with affected_rows(settings, finding, audit) as rows:
            write_csv(path, ["id"], ([row_id] for row_id in rows))
    notes = [rows.definition.note] if rows.definition.note else []
    if not audit.settings["traffic"]["id"]:
        notes.append("There is no traffic.id, so an id is a position in the log, from 0.")
    if as_json:
        document = {
            "finding": finding.id,
            "audit": audit.id,
            "window": audit.window.model_dump(mode="json"),
            "definition": f"The rows {rows.definition.words}.",
            "affected": rows.count,
            "in_window": rows.in_window,
            "notes": notes,
            "warnings": rows.warnings,
        }
        print(json.dumps(document))
        return
    for warning in rows.warnings:
        console.say(warning, "yellow", stderr=True)
    console.say(
        f"{rows.count:,} of the {count(rows.in_window, 'row')} in {audit.window} are affected "
        f"({percent(rows.count / rows.in_window)}): those {rows.definition.words}."
    )
    for note in notes:
        console.say(note, "dim")
    console.say(f"Their ids: {out}")
