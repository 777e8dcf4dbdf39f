"""What the specs are made of, and the one spelling that their digests rest on."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
)


def _refuse_text_and_booleans(value: Any) -> Any:
    if isinstance(value, str | bool):
        raise ValueError("should be a number")
    return value


Integer = Annotated[int, BeforeValidator(_refuse_text_and_booleans)]
Number = Annotated[float, BeforeValidator(_refuse_text_and_booleans)]
Count = Annotated[Integer, Field(ge=1)]
Positive = Annotated[Number, Field(gt=0)]
Seed = Annotated[Integer, Field(ge=0, lt=2**32)]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def canonical_json(value: Any) -> str:
    """One spelling for equal values.

    >>> canonical_json({"b": [4.0, 0.5], "a": 4})
    '{"a":4,"b":[4,0.5]}'
    """

    def normalise(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: normalise(member) for key, member in part.items()}
        if isinstance(part, list | tuple):
            return [normalise(member) for member in part]
        return int(part) if isinstance(part, float) and part.is_integer() else part

    return json.dumps(normalise(value), sort_keys=True, separators=(",", ":"))


def digest_of(value: Any) -> str:
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()[:12]
