"""Settings, subsets, shares and the fate of rows in words. The commands use this too, so it imports no charts."""

import re
from collections.abc import Iterator
from dataclasses import replace

from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.metrics import Subset
from bevlens.metrics.protocols.protocol import Official
from bevlens.metrics.scoring.measures import Measure
from bevlens.metrics.scoring.task import Measured, Options, RowCount, Sides

_IRREGULAR = {"person": "people", "sheep": "sheep"}


def sign_of(measure: Measure) -> str:
    """The comparison that a value must satisfy against its threshold."""
    if measure.is_overlap:
        return ">" if measure.strict else "≥"
    return "<" if measure.strict else "≤"


def subset_note(subset: Subset, task: str = "") -> str:
    """The end of a list of settings. A task in the picture has no range or sector, so its note names none."""
    if task and STYLES[task].in_picture:
        subset = replace(subset, range_m=None, sector_deg=None)
    return f"; subset: {subset}" if subset else ""


def standing(official: Official | None) -> str:
    """The words after a benchmark's name."""
    if official is None:
        return ""
    frames = counted(official.frames, "frame")
    if official.is_benchmarks:
        return f"official metrics, {frames}"
    on = f"a subset ({frames})" if official.is_subset else frames
    return f"rule on {' '.join(filter(None, (on, official.caveat)))}, not the benchmark's metrics"


def settings_text(task: Measured, options: Options, *, with_score: bool = True) -> str:
    """Every threshold in force, with its unit."""
    parts, given = [], {name: value for name, value in options.items() if value is not None}
    if measure := task.measures.get(given.get("measure", "")):
        shared = f"{sign_of(measure)} {given.pop(measure.kind):g}{measure.unit}"
        parts.append(f"{measure.title} {_with_classes(task, given, measure.kind, shared)}")
    if given.get("angle", 180) < 180:
        parts.append(f"{task.measures[given['angle_method']].title.lower()} ≤ {given['angle']:g}°")
    if "mask" in given:
        parts.append("no mask" if given["mask"] == "none" else f"{given['mask']} mask")
    if not given.get("overlap"):
        given.pop("overlap", None)
    forms = {
        "mae": "mean error < {:g} m",
        "iou": "IoU ≥ {:g}",
        "overlap": "time overlap ≥ {:g}",
        "length": "length within {:g} m",
        "height": "height {0[0]:g} to {0[1]:g} m",
        "tolerance": "boundary tolerance {:g} " + ("px" if STYLES[task.name].in_picture else "m"),
        "nms": "suppressed above IoU {:g}",
    }
    parts += [form.format(given[name]) for name, form in forms.items() if name in given]
    if with_score and (score := score_text(task, given)):
        parts.append(f"score {score}")
    return ", ".join(parts) or f"every {STYLES[task.name].unit}"


def score_text(task: Measured, options: Options) -> str:
    """The score threshold, such as "≥ 0.3"; empty if nothing is cut."""
    return _with_classes(task, options, "score", "" if options.get("score") is None else f"≥ {options['score']:g}")


def own_values(options: Options, option: str) -> dict[str, float]:
    """The classes that have their own value of a threshold."""
    return {name: own[option] for name, own in options.get("classes", {}).items() if option in own}


def _with_classes(task: Measured, options: Options, option: str, shared: str) -> str:
    """The shared threshold with its exceptions. It is left out if no class uses it."""
    own = own_values(options, option)
    if not own:
        return shared
    listed = "; ".join(f"{name} {value:g}" for name, value in own.items())
    if not shared or len(own) >= len(task.classes):
        return "by class" + (f" ({listed})" if len(own) < 3 else "")
    return f"{shared} ({listed if len(own) < 3 else f'{len(own)} classes have their own'})"


def left_out_text(rows: RowCount) -> str:
    """Such as "under the score threshold (12); a crowd (3)", the commonest reason first."""
    return "; ".join(f"{reason} ({count:,})" for reason, count in _commonest_first(rows))


def row_unit(task: str) -> str:
    return "frames" if STYLES[task].presenter in ("grids", "layers") else "rows"


def row_lines(task: str, rows: Sides[RowCount]) -> Iterator[str]:
    for side, own in (("Labels", rows.labels), ("Predictions", rows.predictions)):
        more = ", and left out:" if own.left_out else ""
        yield f"{side}: {own.read:,} {row_unit(task)} read, {own.scored:,} scored{more}"
        yield from (f"{count:>10,}  {reason}" for reason, count in _commonest_first(own))


def _commonest_first(rows: RowCount) -> list[tuple[str, int]]:
    return sorted(rows.left_out.items(), key=lambda each: -each[1])


def of_100(share: float) -> str:
    """Rounding never gives 100 or 0, which would read as "all" or "none"."""
    if share != share:
        return "none of the"
    count = round(100 * share)
    return f"{min(max(count, 1), 99) if 0 < share < 1 else count} of every 100"


def plural(name: str) -> str:
    words = name.replace("_", " ").lower()
    if not re.fullmatch(r"[a-z ]+", words):
        return f"of class “{name}”"
    if words in _IRREGULAR:
        return _IRREGULAR[words]
    if re.search(r"[^aeiou]y$", words):
        return words[:-1] + "ies"
    return words + ("es" if re.search(r"(bus|ss|x|sh|ch)$", words) else "" if words.endswith("s") else "s")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
