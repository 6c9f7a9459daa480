"""The work of `xdl serve` and `xdl deploy`: schedules the sound files, and names the others."""

from collections.abc import Callable, Sequence

from xdl_flows.cli.many import WorstExit, is_many
from xdl_flows.failures import report_faulty_file
from xdl_flows.fleet import Member
from xdl_flows.scheduling import deployments, serve
from xdl_flows.scheduling.admission import load_schedulable
from xdl_flows.scheduling.catch_up import cron_of
from xdl_flows.terminal import console
from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError, UnreachableError, public_text
from xdl_monitor.locations import locate, scheme

_UNSCHEDULED = "It is not scheduled, so restart `xdl serve` once that is mended."


def serve_files(locations: Sequence[str], port: int, jobs: int) -> None:
    """Serve the files that can be scheduled. Nobody may be watching, so the others also alert."""
    fleet: dict[str, Settings] = {}

    def admit(member: Member) -> None:
        try:
            serve.check_outputs(settings := member.usable_settings())
        except InputError as error:
            if is_many(locations):
                report_faulty_file(member.file, f"{public_text(error)} {_UNSCHEDULED}")
            raise
        try:
            serve.check_model(settings)
        except InputError as error:  # it may be back by its audit, which alerts if it is not
            if not (is_many(locations) or isinstance(error, UnreachableError)):
                raise
            note = "It is scheduled, and its audits will fail until that is mended."
            console.say(f"{settings.name}: {error} {note}", "red", stderr=True)
        fleet[_full_location(member)] = settings

    worst = _for_each(locations, admit, "Not scheduled until mended and `xdl serve` is restarted")
    if not fleet:
        worst.exit()
    serve.serve(fleet, port, jobs)


def deploy_files(
    locations: Sequence[str], pool_name: str | None, image: str | None, variables: Sequence[str]
) -> None:
    """Register each sound file on a work pool, and exit with the worst status."""
    pool = deployments.WorkPool.find(pool_name, image, variables)

    def deploy(member: Member) -> None:
        settings, file = member.usable_settings(), _full_location(member)
        pool.deploy(file, settings)
        cron, timezone = cron_of(settings)
        console.say(f'Deployed {settings.name} on the pool {pool.name}, at "{cron}" in {timezone}.')
        if not scheme(file):
            console.say(f"Its workers must be able to read {file}.", "dim")

    _for_each(locations, deploy, "Not deployed").exit()


def _for_each(
    locations: Sequence[str], work: Callable[[Member], None], left_out_heading: str
) -> WorstExit:
    """Do the work on each file, and list those on which it failed."""
    worst, left_out = WorstExit(), []
    for member in load_schedulable(locations):
        left_out.append(member.file)
        with worst.of(member.file):
            work(member)
            left_out.pop()
    if left_out and is_many(locations):
        console.say(f"{left_out_heading}: {', '.join(left_out)}.", "bold red", stderr=True)
    return worst


def _full_location(member: Member) -> str:
    return str(locate(member.file).resolve())
