"""Words the drift check's findings, and their cause."""

from xdl_monitor.checks.base import Flag
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.drift.baselines import Yardsticks, earlier_audits, previous_models_audit
from xdl_monitor.checks.drift.profile import MIN_FLIP_RATE_SHIFT, estimate_of
from xdl_monitor.checks.shared.concepts import describe_members
from xdl_monitor.checks.shared.flip_rates import describe_reliance
from xdl_monitor.results import Measure, Profile
from xdl_monitor.results.wording import number, percent, series

_TRAFFIC_CHANGED = "The traffic changed, not the model."
# Another mix of classes or topics can double or halve the share of rows with a word or a mark.
_BEYOND_ANY_MIX = 3.0


def cause_with_same_model(context: Context) -> str:
    """Say why reliance may have moved although the model's file is the same."""
    identity = context.space.model.identity
    audits = [audit for audit in earlier_audits(context) if audit.model.sha256 == identity.sha256]
    if audits:
        if audits[0].model.tokenizer_sha256 != identity.tokenizer_sha256:
            return "The tokenizer changed."
        then, now = audits[0].settings.get("model", {}), context.settings.for_the_record()["model"]
        changed = [
            f"model.{key}"
            for key, value in now.items()
            if key != "version" and then.get(key, value) != value
        ]
        if changed:
            return f"The model file is the same, but {series(changed)} changed."
    return _TRAFFIC_CHANGED


def shift_flag(
    context: Context, shift: Measure, now: Profile, then: Yardsticks, cause: str
) -> Flag:
    name = shift.subject
    statistic = "missing_rate" if shift.name == "missing_shift" else "flip_rate"
    old, new = then[name][statistic].level.value, estimate_of(now, name, statistic).value
    since = then[name][statistic].source
    if shift.name == "missing_shift":
        summary = (
            f"{name} is missing {'more' if new > old else 'less'} often. It has no value in "
            f"{percent(new)} of rows, against {percent(old)} in {since}."
        )
        return Flag(shift, "info", summary, f"Check whatever supplies {name}.")
    # Whether a column broke is for `inputs` to say. It does not watch single words or regions.
    is_column = name not in now or "missing_rate" in now[name]
    matters = abs(new - old) >= MIN_FLIP_RATE_SHIFT and not previous_models_audit(context)
    if cause == _TRAFFIC_CHANGED and context.traffic.has_traits:
        sizes = then[name]["reliance"].level.value, estimate_of(now, name, "reliance").value
        matters = matters and max(sizes) >= _BEYOND_ANY_MIX * min(sizes)
    return Flag(
        shift,
        "warning" if matters and not is_column else "info",
        f"{_describe_shift(context, name, now, then, cause)} {cause}",
        "Check that the change was expected. If it was, accept this finding, or renew "
        "reference.source if that is set.",
    )


def _describe_shift(context: Context, name: str, now: Profile, then: Yardsticks, cause: str) -> str:
    before, label = then[name]["reliance"], context.subject_label(name)
    old, new = before.level.value, estimate_of(now, name, "reliance").value
    if not new and cause == _TRAFFIC_CHANGED and context.traffic.has_traits:
        gone = f"{context.subject_label(name, starts=True)} has gone from the traffic."
        return f"{gone} The model relied on it in {before.source}, and must now do without."
    if not new:
        return f"The model no longer relies on {label}. It did in {before.source}."
    feature = context.space.features.index(name)
    reach = f"{describe_members(context, feature)} {describe_reliance(context, feature)}".lstrip()
    if not old:
        return f"The model now relies on {label}. It did not in {before.source}. {reach}"
    return (
        f"The model now relies {'more' if new > old else 'less'} on {label}. It moves the scores "
        f"{number(new / old, 2)} times as far as in {before.source}, beyond chance. {reach}"
    )
