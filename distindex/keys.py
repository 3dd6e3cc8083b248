"""Short, stable names for inputs and settings. Work is reused only under an equal key."""

import hashlib
from typing import Any

from pydantic_core import to_json


def key_of(*parts: Any) -> str:
    return hashlib.sha256(to_json(parts)).hexdigest()[:32]
