"""The work of `xdl findings --rows`: writes the ids of the rows that a finding affects."""

from xdl_flows.cli.options import load_audited_settings, print_json
from xdl_flows.terminal import console
from xdl_monitor.audit.affected import affected_rows
from xdl_monitor.data.csv_output import csv_target, write_csv
from xdl_monitor.results import Record, Window
from xdl_monitor.results.wording import count, percent
from xdl_monitor.store import open_store

_POSITIONS = "There is no traffic.id, so an id is a position in the log, from 0."


class WrittenRows(Record):
    """What was written, and how the log has changed. `definition` completes "the rows"."""

    finding: str
    audit: str
    window: Window
    definition: str
    affected: int
    in_window: int
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def summary(self) -> str:
        return (
            f"{self.affected:,} of the {count(self.in_window, 'row')} in {self.window} are "
            f"affected ({percent(self.affected / self.in_window)}): those {self.definition}."
        )


def write_rows(file: str, finding_id: str, out: str) -> WrittenRows:
    settings = load_audited_settings(file)
    path = csv_target(out, settings, [file])
    with open_store(settings) as store:
        finding = store.findings.get(finding_id)
        audit = store.get(finding.audit)
    with console.progress(log_steps=False) as progress:
        progress("rows")
        with affected_rows(settings, finding, audit) as rows:
            write_csv(path, ["id"], ([row_id] for row_id in rows))
    notes = rows.definition.note, "" if audit.settings["traffic"]["id"] else _POSITIONS
    return WrittenRows(
        finding=finding.id,
        audit=audit.id,
        window=audit.window,
        definition=rows.definition.words,
        affected=rows.count,
        in_window=rows.in_window,
        notes=tuple(filter(None, notes)),
        warnings=tuple(rows.warnings),
    )


def report_rows(file: str, finding_id: str, out: str, as_json: bool) -> None:
    written = write_rows(file, finding_id, out)
    if as_json:
        print_json(written)
        return
    for warning in written.warnings:
        console.tell(warning, "yellow", stderr=True)
    console.tell(written.summary())
    for note in written.notes:
        console.tell(note, "dim")
    console.say(f"Their ids: {out}")
