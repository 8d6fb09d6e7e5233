"""Telling a slip in bevlens.toml from a key of the user's own."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import fields
from difflib import SequenceMatcher
from pathlib import Path

from bevlens.metrics.data.subset import Subset
from bevlens.metrics.readers.conventions import BoxConventions
from bevlens.metrics.readers.grids import layouts
from bevlens.metrics.readers.images.columns import Reading
from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.scoring.grids.measured import GridOptions
from bevlens.metrics.scoring.objects.settings import ObjectOptions
from bevlens.metrics.scoring.own_rules import Declared
from bevlens.metrics.scoring.tracks.measured import TrackOptions
from bevlens.metrics.stmap.layout import Extraction, MapLayout
from bevlens.metrics.tasks import TASKS

NOTES = "notes"  # the user's own table, allowed anywhere
STEP = "step"
RUN_FACTS = (STEP, "fps", "latency_ms", "gflops", "parameters_m")
COMPANIONS = ("frames", "lidar", "pictures", "stmap")
LAYOUTS = (*layouts.KEYS, "stmap")  # the tables that say what some files mean

SUBSET = tuple(each.name for each in fields(Subset))
_SIDE = ("path", *TASKS, "conventions", "columns")
TOP, LABELS, RUN = "at the top level, above any table", "under [labels]", "under [runs.NAME]"
LAYOUT_PLACES = {name: f"under [{name}]" for name in LAYOUTS}
_TABLES = {
    TOP: (
        *("format", "title", "run", "protocol", "marks"),
        *("labels", "runs", "thresholds", "subset", "rules", "gate", "cameras", *LAYOUTS),
    ),
    LABELS: (*_SIDE, *COMPANIONS),
    RUN: (*_SIDE, *RUN_FACTS),
    **{LAYOUT_PLACES[task]: known for task, known in layouts.KEYS.items()},
}
MAP_FILES = ("mask", "model")  # the paths under [stmap]
# Not among the tables above: elsewhere, a key such as model or method is the user's own.
_MAP_KEYS = (*MapLayout.__struct_fields__, *Extraction.__struct_fields__, *MAP_FILES)
_LEAVES = {
    "under [thresholds.TASK]": [
        name for kind in (ObjectOptions, GridOptions, TrackOptions) for name in kind.__struct_fields__
    ],
    "under conventions.TASK of the labels or a run": (*BoxConventions.__struct_fields__, *Reading.__struct_fields__),
    "under [subset]": SUBSET,
    "under [rules.TASK]": Declared.__struct_fields__,
    "under [gate]": ("max_drop",),
}


def unknown_keys(table: Mapping[str, object], place: str, prefix: str, path: Path) -> Iterator[str]:
    """A warning for each key that bevlens does not know. One that looks like a slip is an error."""
    tables = _TABLES | ({} if place in _TABLES else {place: _MAP_KEYS})
    known = tables[place]
    for key in (key for key in table if key not in known and key != NOTES):
        spelled = _spelled(key)
        homes = [home for home, keys in (_TABLES | _LEAVES).items() if spelled in keys and home != place]
        if homes and spelled not in known:
            raise InputError(f"this key has no effect here. It belongs {' or '.join(homes)}.", path, field=prefix + key)
        for home in (place, TOP, LABELS, RUN):
            if meant := near_miss(key, tables[home]):
                advice = f"Did you mean {meant}{'' if home == place else f', {home}'}? Your own keys go under [notes]."
                raise InputError(f"there is no such key. {advice}", path, field=prefix + key)
        yield f"{path.name}: bevlens does not use the key {prefix}{key}. Put your own keys under [notes]."


def require_known(
    keys: Iterable[str], known: Collection[str], kind: str, prefix: str, path: Path | None = None
) -> None:
    """For tables that have no room for the user's own keys."""
    if unknown := [key for key in keys if key not in known]:
        raise no_such_key(unknown[0], known, kind, prefix, path)


def no_such_key(key: str, known: Collection[str], kind: str, prefix: str, path: Path | None = None) -> InputError:
    advice = f"Did you mean {meant}?" if (meant := near_miss(key, known)) else f"Choose from {', '.join(known)}."
    return InputError(f"expected {kind}. {advice}", path, field=prefix + key)


def near_miss(key: str, known: Collection[str]) -> str | None:
    """The known key that this one differs from by letter case, a plural, swapped letters or a slip of the finger."""
    spelled = _spelled(key)

    def likeness(other: str) -> float:
        is_variant = sorted(spelled) == sorted(other) or f"{spelled}es" == other or f"{other}s" == spelled
        return 1.0 if is_variant else SequenceMatcher(None, spelled, other).ratio()

    best = max(known, key=likeness)
    return best if likeness(best) > 0.8 else None


def _spelled(key: str) -> str:
    return key.strip().casefold().replace("-", "_").replace(" ", "_")
