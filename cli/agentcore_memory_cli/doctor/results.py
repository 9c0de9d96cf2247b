"""What a check found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Result:
    check: str
    status: Literal["ok", "warning", "problem", "unchecked", "skipped"]
    """`unchecked`: a request that it needed failed. `skipped`: it was not asked for."""
    message: str
    fix: str = ""
