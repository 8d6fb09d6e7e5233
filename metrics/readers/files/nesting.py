"""One limit on nesting for every parser, whatever depth it would itself give out at."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.runtime.limits import NESTING_LEVELS

_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_MARKS = bytes(set(range(256)) - set(b'[]{}"'))


def too_deep(path: Path, row: int | None = None) -> InputError:
    return InputError(f"is nested too deeply; the limit is {NESTING_LEVELS} levels.", path, row=row)


def check_json(text: bytes, path: Path, row: int | None = None) -> None:
    """Counts the brackets that are outside strings. The text may be cut short."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in text else text
    marks = unescaped.translate(_SQUARE, _NOT_MARKS)
    if marks.count(b"[") - marks.count(b"[]") < NESTING_LEVELS:  # all the innermost lists make one level
        return
    codes = np.frombuffer(marks, np.uint8)
    steps = (codes == ord("[")).astype(np.int8) - (codes == ord("]"))
    in_string = np.logical_xor.accumulate(codes == ord('"'))
    if steps[~in_string].cumsum().max(initial=0) > NESTING_LEVELS:
        raise too_deep(path, row)


def check_tree(root: Any, branches: Callable[[Any], Iterable[Any]], path: Path) -> None:
    level = [root]
    for _ in range(NESTING_LEVELS):
        if not (level := [branch for node in level for branch in branches(node)]):
            return
    raise too_deep(path)
