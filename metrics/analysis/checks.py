from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Finding:
    task: str
    message: str
    conventions: dict[str, Any]  # what to declare for the predictions, on top of what is declared already


def find_mistakes(task: Any) -> list[Finding]:
    return []  # PLACEHOLDER
