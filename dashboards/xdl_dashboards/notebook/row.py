"""One row's explanation in a notebook."""

from xdl_dashboards.report.blocks import Banner, Bars, Block, Facts, Paragraph
from xdl_dashboards.report.sections.picked_rows import weight_bars
from xdl_dashboards.wording import contributions, formatting, rule_text
from xdl_monitor.results import RowExplanation

_MAX_BARS = 10


def row_blocks(account: RowExplanation) -> list[Block]:
    blocks: list[Block] = [Banner(contributions.title(account), "", "skipped")]
    blocks += [Paragraph(warning, "caveat") for warning in account.warnings]
    blocks += [Paragraph(reason, "point") for reason in account.reasons]
    if account.base is not None:
        bars, note = Bars(contributions.lines(account, _MAX_BARS)), contributions.summary(account)
    else:
        bars, note = weight_bars(account)[0], formatting.WEIGHTS_ARE_NOT_REASONS
    facts = [
        ("Rule", rule_text.row_rule(account.anchor)),
        ("To change it", contributions.what_if(account)),
    ]
    return [*blocks, bars, Paragraph(note, "quiet"), Facts(facts)]
