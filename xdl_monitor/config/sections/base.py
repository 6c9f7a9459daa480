"""The base class of the audit file's tables."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of the audit file. Unknown keys are errors."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )
