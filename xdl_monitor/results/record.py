"""What all result records share: they are frozen, finite and have one canonical JSON form."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def canonical_json(self) -> str:
        """JSON with sorted keys and no spaces, so that equal records have equal bytes."""
        return _canonical(self.model_dump(mode="json"))


def digest(value: object) -> str:
    """The SHA-256 of a JSON value in canonical form."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
