"""The command that holds a challenger against the model in service."""

from pathlib import Path
from typing import Annotated, Any

import typer

from xdl_flows.cli.options import AsJson, AuditFile, Exit, Until, print_json
from xdl_monitor.errors import InputError

commands = typer.Typer()


@commands.command()
def compare(
    file: AuditFile,
    other_model: Annotated[
        str,
        typer.Argument(
            metavar="OTHER_MODEL", help="A model, as for `xdl init`, or its own audit file."
        ),
    ],
    gate: Annotated[
        bool,
        typer.Option(
            "--gate",
            help="Exit with 1 if it is less accurate, brings a finding or cannot be judged.",
        ),
    ] = False,
    features: Annotated[
        str | None, typer.Option(metavar="A,B", help="Its columns, if they are not the same.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Its cut-off on its second class's probability.")
    ] = None,
    loss_margin: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="How much more loss it may have. Default: 0.1."),
    ] = None,
    auc_margin: Annotated[
        float | None,
        typer.Option(metavar="FALL", help="How much lower its AUC may be. Default: 0.02."),
    ] = None,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Vouch that it was not trained on these rows.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE.svg", help="Draw both models' confidence along the path."),
    ] = None,
    as_json: AsJson = False,
    until: Until = None,
) -> None:
    """Say whether a new model is better than the current one.

    It compares their accuracy, their decisions and their findings, on the same rows.
    """
    from xdl_flows.terminal import console
    from xdl_flows.terminal.comparison import save_plot, show_comparison
    from xdl_monitor.audit import comparison

    if plot and plot.suffix.lower() != ".svg":
        raise InputError(f"--plot writes an SVG file, so {plot} must end in .svg.")
    given = {"loss_margin": loss_margin, "auc_margin": auc_margin}
    margins: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    with console.progress(log_steps=False) as progress:
        compared = comparison.compare(
            file,
            other_model,
            until,
            other_features=features.split(",") if features else None,
            other_threshold=threshold,
            held_out=held_out,
            progress=progress,
            **margins,
        )
    if as_json:
        print_json(compared)
    else:
        show_comparison(compared)
    if plot:
        save_plot(compared, plot)
    if gate and not compared.gate.passed:
        raise typer.Exit(Exit.FINDING)
