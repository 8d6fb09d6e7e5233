"""A comparison of runs in sentences, cards and tables."""

from html import escape

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.html import markup
from bevlens.dashboard.terms import Row, interval, signed
from bevlens.metrics import Comparison
from bevlens.metrics.analysis.bootstrap.differences import Differences

CHANGE_TITLES = {
    "broken": "Newly broken",
    "fixed": "Fixed",
    "new_fp": "New false positives",
    "vanished_fp": "Vanished false positives",
}
CHANGE_MEANINGS = {
    "broken": "Labels that the baseline finds and the candidate misses.",
    "fixed": "Labels that the baseline misses and the candidate finds.",
    "new_fp": "False positives of the candidate where the baseline has none of that class.",
    "vanished_fp": "False positives of the baseline where the candidate has none of that class.",
}
_FACT_TITLES = {"fps": "FPS", "latency_ms": "Latency, ms", "gflops": "GFLOPs", "parameters_m": "Parameters, M"}


def leaderboard(comparison: Comparison) -> pd.DataFrame:
    """With the run facts titled and written out, ready for `markup.table`."""
    table = comparison.leaderboard()
    for key in table.columns.intersection(list(_FACT_TITLES)):
        table[key] = table[key].map("{:g}".format, na_action="ignore")
    return table.rename(columns=_FACT_TITLES)


def verdict(comparison: Comparison, candidate: str) -> str:
    """One sentence on the task's live headline metric."""
    overall = comparison.differences(candidate).overall
    name, row = terms.title(str(overall.index[0])), overall.iloc[0]
    if np.isnan(row["difference"]):
        return f"{name} is undefined here, so there is nothing to compare."
    change = f"{name} goes from {row['baseline']:.3f} to {row['candidate']:.3f}, {signed(row['difference'])}"
    if np.isnan(row["low"]):
        return f"{change}."
    return f"{_standing(row)}: {change} (95% interval {interval(row)})."


def verdict_card(comparison: Comparison, candidate: str) -> str:
    overall, tiles = comparison.differences(candidate).overall, []
    for place, (key, row) in enumerate(overall.loc[list(dict.fromkeys((overall.index[0], "f1")))].iterrows()):
        title = terms.title(str(key))
        about = f"From {row['baseline']:.3f} to {row['candidate']:.3f}; 95% interval {interval(row)}."
        tiles.append(markup.Tile(title, signed(row["difference"]), about, f"difference.{key}"))
        if not place and not np.isnan(row["low"]):
            tiles.append(markup.Tile("95% interval", interval(row), comparison.note, "difference.interval"))
    if comparison.task in comparison.runs[candidate].protocols:
        (name, before), (_, after) = comparison.headline(comparison.baseline), comparison.headline(candidate)
        about = f"From {before:.3f} to {after:.3f}. No threshold moves it, and the gate judges by it."
        tiles[-1] = markup.Tile(name, signed(after - before), about, "difference.official", pinned=True)
    note = f"{candidate} against {comparison.baseline}"
    return markup.card(_standing(overall.iloc[0]), note, markup.tiles(tiles) + markup.remark(_levels(overall)))


def worse_card(comparison: Comparison, candidate: str, most: int = 3) -> str:
    differences = comparison.differences(candidate)
    worse = differences.worse.drop_duplicates(["bin", "baseline", "candidate"])  # a column may repeat the class
    if worse.empty:
        can_tell = differences.classes["p_value"].notna().any()
        words = (
            "No class or slice is worse by more than chance explains."
            if can_tell
            else "There are no intervals to tell by."
        )
        return markup.card("No weak spot found" if can_tell else "Weak spots", "", markup.remark(words))
    lines = "".join(
        f'<p class="statement"><b>{escape(row["title"])}: {escape(row["bin"])}</b> · {terms.title(row["metric"])} '
        f"{row['baseline']:.3f} → {row['candidate']:.3f} <small>({interval(row)})</small></p>"
        for row in worse.head(most).to_dict("records")
    )
    note = f"the surest {most} of {len(worse)}" if len(worse) > most else "found among all classes and slices"
    return f'<section class="card worse">{markup.heading("Significantly worse", note)}{lines}</section>'


def difference_table(table: pd.DataFrame, metric_name: str, whole: bool = False) -> pd.DataFrame:
    """A table of `Differences`, written out."""
    rows, name = table.to_dict("records"), terms.title(metric_name)
    sides = {f"{name} {when}": table[run] for when, run in (("before", "baseline"), ("after", "candidate"))}
    shown = pd.DataFrame({title: values.round().astype(int) if whole else values for title, values in sides.items()})
    shown["Change"] = [signed(row["difference"], whole) for row in rows]
    if table["low"].notna().any():
        shown["95% interval"] = [interval(row, whole) for row in rows]
    return shown


def worse_table(differences: Differences, most: int = 8) -> pd.DataFrame:
    worse = differences.worse.head(most)
    worse = worse.set_axis(pd.Index([f"{row.title}: {row.bin}" for row in worse.itertuples()], name="condition"))
    table = difference_table(worse, "").rename(columns=lambda title: title.strip().capitalize())
    table.insert(0, "Metric", worse["metric"].map(terms.title).to_numpy())
    return table


def _standing(row: Row) -> str:
    if np.isnan(row["low"]):
        return "Change"
    return "Better overall" if row["low"] > 0 else "Worse overall" if row["high"] < 0 else "No clear difference"


def _levels(overall: pd.DataFrame) -> str:
    before, after = (terms.shown("", overall[run].iloc[0]) for run in ("baseline", "candidate"))
    return f"Live {terms.title(str(overall.index[0]))} goes from {before} to {after}."
