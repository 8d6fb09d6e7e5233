"""A dry run of a pickle, for what would crash or stall Python's loader before any result could be checked.

The loader hashes a tuple by unguarded recursion, and makes room for whatever memo number it is given.
"""

import pickle
import pickletools

import numpy as np
from numpy.typing import NDArray

from bevlens.metrics.data.arrays import Ints
from bevlens.metrics.runtime.limits import NESTING_LEVELS
from bevlens.metrics.runtime.parallel import kernel

_MOST_ITEMS = 2**50  # far past any allowance, and far from overflow
_OTHER, _MARK, _STOP, _PUT, _GET, _MEMOIZE, _TUPLE, _UNUSED = range(8)
_KINDS = {
    **{"MARK": _MARK, "STOP": _STOP, "MEMOIZE": _MEMOIZE},
    **dict.fromkeys(("BINPUT", "LONG_BINPUT"), _PUT),
    **dict.fromkeys(("BINGET", "LONG_BINGET"), _GET),
    **dict.fromkeys(("TUPLE", "TUPLE1", "TUPLE2", "TUPLE3", "FROZENSET"), _TUPLE),
    # Python 3 writes these only for a tuple that holds itself, if at all.
    **dict.fromkeys(("PUT", "GET", "DUP", "POP", "POP_MARK", "INST", "OBJ"), _UNUSED),
}
_LENGTH_BYTES = {"1": 1, "4": 4, "4U": 4, "8U": 8}


def _opcodes() -> Ints:
    """By opcode: its kind; its argument's lines, fixed bytes and bytes of length; its mark, pops and pushes."""
    table = np.zeros((256, 7), np.int64)
    table[:, 0] = _UNUSED
    lengths = {getattr(pickletools, f"TAKEN_FROM_ARGUMENT{name}"): size for name, size in _LENGTH_BYTES.items()}
    for opcode in pickletools.opcodes:
        size, has_mark = opcode.arg.n if opcode.arg else 0, pickletools.markobject in opcode.stack_before
        argument = (size == pickletools.UP_TO_NEWLINE) + (opcode.name == "GLOBAL"), max(size, 0), lengths.get(size, 0)
        stack = has_mark, len(opcode.stack_before) - 2 * has_mark, len(opcode.stack_after)
        table[ord(opcode.code)] = _KINDS.get(opcode.name, _OTHER), *argument, *stack
    return table


_OPCODES = _opcodes()


def tuples_in(content: bytes, start: int) -> tuple[int, int]:
    """How deep the tuples of the pickle at `start` go, and how many items those that it repeats add."""
    levels, items, is_whole = _dry_run(np.frombuffer(content, np.uint8, offset=start), _OPCODES)
    if not is_whole and levels <= NESTING_LEVELS:
        raise pickle.UnpicklingError("its steps do not add up")
    return levels, items


@kernel
def _dry_run(codes: NDArray[np.uint8], opcodes: Ints) -> tuple[int, int, bool]:
    # A value is its items and levels of tuples, as items * 128 + levels. Untouched memory costs nothing.
    stack, marks = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    memo, is_used = np.zeros(len(codes), np.int64), np.zeros(len(codes), np.bool_)
    at = top = marked = cached_by_files = levels = repeated = 0
    while at < len(codes) and levels <= NESTING_LEVELS:
        kind, lines, fixed, length_bytes, has_mark, pops, pushes = opcodes[codes[at]]
        at, number = at + 1, 0
        if kind == _STOP:
            return levels, repeated, True
        for _ in range(lines):
            while at < len(codes) and codes[at] != ord("\n"):
                at += 1
            at += 1
        if at + fixed + length_bytes > len(codes):
            break
        for byte in range(fixed if kind in (_PUT, _GET) else length_bytes):
            number |= int(codes[at + byte]) << 8 * byte
        at += fixed + length_bytes + (number if length_bytes else 0)
        bottom = (marks[marked - 1] if has_mark and marked else top) - pops
        if kind == _UNUSED or not 0 <= number < len(codes) or bottom < 0 or bottom > top or has_mark > marked:
            break
        marked -= has_mark
        if kind == _MARK:
            marks[marked], marked = top, marked + 1
        elif kind in (_PUT, _MEMOIZE):
            slot = number if kind == _PUT else cached_by_files
            cached_by_files += not is_used[slot]
            memo[slot], is_used[slot] = stack[top - 1] if top else 0, True
        elif kind == _TUPLE:
            items, deepest = top - bottom, 0
            for value in stack[bottom:top]:
                items, deepest = min(items + value // 128, _MOST_ITEMS), max(deepest, value % 128)
            stack[bottom], top, levels = items * 128 + deepest + 1, bottom + 1, max(levels, deepest + 1)
        elif pushes:
            if not pops:  # else the lowest value stays, as a list does when it is added to
                stack[bottom] = memo[number] if kind == _GET else 0
                repeated = min(repeated + stack[bottom] // 128, _MOST_ITEMS)
            top = bottom + 1
    return levels, repeated, False
