"""Names groups in sentences, and says what to do about a disparity."""

from xdl_monitor.checks.shared.groups import Attribute

DECISIONS_ADVICE = (
    "Find out whether legitimate factors explain the difference, and whether another model would "
    "narrow it. If it is justified, accept this finding. A difference alone shows no fault in law."
)
ERROR_RATES_ADVICE = (
    "Decide whether these groups may bear such different shares of the mistakes. Where their "
    "outcomes differ, even a well calibrated model errs unevenly. Try a model that narrows the "
    "gap, or accept this finding: it then alerts again if the gap widens."
)
MEAN_ERRORS_ADVICE = (
    "Look for a feature that the model lacks, or for too few training rows of these groups. If the "
    "outcomes themselves are unfair and the model should not follow them, accept this finding."
)


def group_label(attribute: Attribute, group: str) -> str:
    """Name a group by its columns and values, such as "sex = f and age under 30"."""
    names = attribute.parts or (attribute.name,)
    values = group.split(" × ", len(names) - 1)
    return " and ".join(
        value if value.startswith(f"{name} ") else f"{name} = {value}"  # a band has its name
        for name, value in zip(names, values, strict=True)
    )
