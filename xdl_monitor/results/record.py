"""The base class of all result records, and their canonical JSON form."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict

Interval = tuple[float | None, float | None]
"""The two ends of an interval. None is no limit."""


class Record(BaseModel):
    """An immutable pydantic model that allows neither NaN nor infinity."""

    # Each validator is built on first use, since a command uses few of the many records.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def canonical_json(self) -> str:
        """Return JSON with sorted keys and no spaces, so that equal records have equal bytes."""
        return _canonical_json(self.model_dump(mode="json"))


def digest(value: object) -> str:
    """Return the SHA-256 of a JSON value in canonical form."""
    return hashlib.sha256(_canonical_json(value).encode()).hexdigest()


def _canonical_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
