"""The command that holds a challenger against the model in service."""

from pathlib import Path
from typing import Annotated

import typer

from xdl_flows.cli.options import AsJson, AuditFile, Until, print_json
from xdl_monitor.errors import InputError

commands = typer.Typer()


@commands.command()
def compare(
    file: AuditFile,
    other_model: Annotated[
        str, typer.Argument(metavar="OTHER_MODEL", help="A model, as for `xdl init`.")
    ],
    features: Annotated[
        str | None, typer.Option(metavar="A,B", help="Its columns, if they are not the same.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE.svg", help="Draw both models' confidence along the path."),
    ] = None,
    as_json: AsJson = False,
    until: Until = None,
) -> None:
    """Tell which of two models relies less on untrustworthy features."""
    from xdl_flows.terminal import console
    from xdl_flows.terminal.comparison import save_plot, show_comparison
    from xdl_monitor.audit import comparison
    from xdl_monitor.config import load_settings
    from xdl_monitor.traffic.windows import parse_time

    settings, columns = load_settings(file), tuple(features.split(",")) if features else None
    if plot and plot.suffix.lower() != ".svg":
        raise InputError(f"--plot writes an SVG file, so {plot} must end in .svg.")
    with console.progress() as progress:
        compared = comparison.compare(
            settings, other_model, parse_time(until), other_features=columns, progress=progress
        )
    if as_json:
        print_json(compared)
    else:
        show_comparison(compared)
    if plot:
        save_plot(compared, plot)
