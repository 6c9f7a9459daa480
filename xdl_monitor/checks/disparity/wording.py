"""The titles of a disparity's findings, and what to do about one."""

DECISIONS_DIFFER = "Decisions differ by {}."
ERRORS_DIFFER = "Errors differ by {}."
BOTH_DIFFER = "Decisions and errors differ by {}."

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
