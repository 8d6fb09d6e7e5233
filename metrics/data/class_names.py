"""Class names as people write them: in any letter case, with wildcards, and with slips."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from typing import TypeVar

Value = TypeVar("Value")

_SYNONYMS = (
    {"pedestrian", "person", "people", "ped", "human"},
    {"bicycle", "bike", "cyclist", "bicyclist"},
    {"motorcycle", "motorbike", "motorcyclist"},
    {"car", "vehicle"},
    {"truck", "lorry"},
    {"crossing", "crosswalk"},
)


def is_named(name: str, pattern: str) -> bool:
    """Whether a pattern names this class. `*` stands for any text, and letter case does not matter."""
    if "*" not in pattern:
        return name.casefold() == pattern.casefold()
    return fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]").replace("?", "[?]"))


def looked_up(name: str, by_class: Mapping[str, Value], default: Value) -> Value:
    """The value for a class: under its own name, or else under the pattern that spells out most of it."""
    if name in by_class:
        return by_class[name]
    fitting = [pattern for pattern in by_class if is_named(name, pattern)]
    best = max(fitting, key=lambda pattern: ("*" not in pattern, len(pattern.replace("*", ""))), default=None)
    return default if best is None else by_class[best]


def likely_meant(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that is probably the same class under another name."""
    words = _words(name)

    def likeness(candidate: str) -> float:
        others = _words(candidate)
        if not words or not others or name.isdecimal() or candidate.isdecimal():
            return 0.0
        spelling = SequenceMatcher(None, "".join(words), "".join(others)).ratio()
        is_part = set(words) <= set(others) or set(others) <= set(words)
        is_synonym = any({_kind(words), _kind(others)} <= group for group in _SYNONYMS)
        return max(spelling, 0.85 * is_part, 0.8 * is_synonym)

    best = max(candidates, key=likeness, default=None)
    return best if best is not None and likeness(best) >= 0.8 else None


def no_such_class(name: str, classes: Sequence[str]) -> str:
    """For an error message."""
    meant, shown = likely_meant(name, classes), ", ".join(classes[:12]) + (" and more" if len(classes) > 12 else "")
    return f"there is no class {name!r}. " + (f"Did you mean {meant!r}?" if meant else f"These files have: {shown}.")


def _kind(words: list[str]) -> str:
    """The last word. Of the kinds of vehicle, only Argoverse 2's regular one is a car."""
    return words[-2] if words[-1] == "vehicle" and words[:-1] not in ([], ["regular"]) else words[-1]


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return [word.removesuffix("s") or word for word in re.findall(r"[^\W_]+", spaced)]
