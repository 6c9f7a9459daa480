"""What the lender's engineer does about the alert, step by step."""

from pathlib import Path

from xdl_dashboards.wording import consequences
from xdl_flows.cli.affected import write_rows
from xdl_flows.demo import lender
from xdl_flows.terminal import console
from xdl_flows.terminal.table import cell, print_table
from xdl_monitor import compare
from xdl_monitor.config import load_settings
from xdl_monitor.errors import AuditError
from xdl_monitor.results import AuditResult, Comparison
from xdl_monitor.results.wording import percent
from xdl_monitor.store import stored_findings


class Incident:
    """The most pressing finding of an audit, from its alert to its resolution."""

    def __init__(self, audit_file: Path, audit: AuditResult) -> None:
        self.audit, self._file, self._finding = audit, audit_file, audit.findings[0]
        self.dropped = self._finding.subjects
        self._challenger = audit_file.with_name("challenger.onnx")

    def respond(self) -> None:
        """Size up the fault, retrain, and release the new model if it passes the gate."""
        finding = self._finding
        _step("1. The alert", f"{finding.severity.capitalize()}: {finding.title}", finding.body)
        _step("2. What it costs", *consequences.extent(finding))
        _command("findings", self._file, finding.id)
        self._list_rows()
        self._challenger.write_bytes(lender.train(lender.past_loans(), self.dropped))
        _step(
            "4. The retraining",
            f"A mended model is trained on the same {lender.PAST_LOANS:,} past loans, without "
            f"{finding.subject}.",
        )
        if not self._compare().gate.passed:
            raise AuditError("The mended model did not pass the gate, so the demo stops here.")
        self._file.with_name("model.onnx").write_bytes(self._challenger.read_bytes())
        console.say()
        console.say("The mended model goes live.", "italic")

    def show_resolution(self) -> None:
        (tracked,) = (
            f for f in stored_findings(load_settings(self._file)) if f.id == self._finding.id
        )
        why = tracked.history[-1].why or ""
        _step("6. The resolution", f"The finding is {tracked.state}. {why}")

    def _list_rows(self) -> None:
        out = self._file.with_name("affected.csv")
        rows = write_rows(str(self._file), self._finding.id, str(out))
        _step("3. Whom it hits", rows.summary())
        _command("findings", self._file, self._finding.id, "--rows", out)

    def _compare(self) -> Comparison:
        until = self.audit.window.until
        with console.progress("Comparing: ", log_steps=False) as progress:
            compared = compare(self._file, str(self._challenger), until, progress=progress)
        gaps, impact = {gap.name: gap for gap in compared.accuracy.metrics}, self._finding.impact
        assert impact is not None
        assert impact.loss_change is not None
        errors, loss = gaps["error_rate"], gaps["brier_score"]
        _step(
            "5. The comparison",
            f"On that week's applicants the mended model is {percent(1 - errors.other)} right, "
            f"and the old one {percent(1 - errors.current)}.",
            f"The audit expected the prediction error to fall by {-impact.loss_change:.0%}. It "
            f"fell by {-loss.difference / loss.current:.0%}.",
            f"The release gate {'passes' if compared.gate.passed else 'fails'}.",
            *(objection.reason for objection in compared.gate.objections),
        )
        _command("compare", self._file, self._challenger, "--gate")
        return compared


def _step(title: str, *lines: str) -> None:
    console.say()
    console.say(title, "bold")
    print_table([([], cell(line)) for line in lines])


def _command(*arguments: str | Path) -> None:
    """Show the command that does what the step did."""
    console.say(f"  $ {console.command(*arguments)}", "cyan")
