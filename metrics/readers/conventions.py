from pathlib import Path
from typing import Any


def with_conventions(table: Any, declared: Any, path: Path) -> Any:
    return table  # PLACEHOLDER
