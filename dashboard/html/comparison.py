"""A comparison of runs in sentences, cards and tables."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.html import markup
from bevlens.dashboard.terms import interval, signed
from bevlens.metrics import Comparison
from bevlens.metrics.analysis.changes import Condition
from bevlens.metrics.scoreboard import Change, Scoreboard
from bevlens.metrics.scorecard import Metric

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
TOO_FEW = "Too few scenes to tell"
BEST = "★"
MOST_SPOTS = 3  # on a card
_NAMED = ("MOTA", "IDF1")  # in a verdict, besides the official metrics and the live errors
FACT_TITLES = {
    "step": "Step",
    "fps": "FPS",
    "latency_ms": "Latency, ms",
    "gflops": "GFLOPs",
    "parameters_m": "Parameters, M",
}


class WeakSpot(NamedTuple):
    condition: Condition
    title: str  # such as "Weather: rain"
    change: str
    doubt: str  # the interval, or why there is none
    is_sure: bool


def leaderboard(board: Scoreboard) -> pd.DataFrame:
    """With the run facts titled and written out, ready for `markup.table`."""
    table = board.leaderboard()
    for key in table.columns.intersection(list(FACT_TITLES)):
        table[key] = table[key].map("{:.15g}".format, na_action="ignore")
    return table.rename(columns=FACT_TITLES)


def standing(board: Scoreboard, candidate: str) -> str:
    """The verdict in a few words."""
    if not isinstance(board, Comparison):
        return "Change"
    differences = board.differences(candidate)
    row, errors_grew = differences.overall.iloc[0], len(differences.worse_errors) > 0
    if np.isnan(row["difference"]):
        return "Nothing to compare"
    if not differences.can_tell:
        return TOO_FEW
    if row["high"] < 0:
        return "Worse overall"
    if row["low"] > 0:
        is_mixed = errors_grew or any(each.is_worse for each in board.ranking_changes(candidate))
        return "Mixed" if is_mixed else "Better overall"
    return "Larger errors" if errors_grew else "No clear difference"


def verdict(board: Scoreboard, candidate: str) -> str:
    """The task's live headline metric, and then every other metric that got worse."""
    return " ".join([_headline_sentence(board, candidate), *_worse_sentences(board, candidate)])


def verdict_card(comparison: Comparison, candidate: str, headline: str) -> str:
    """`headline` is the title of the live headline metric."""
    overall, tiles = comparison.differences(candidate).overall, []
    official = comparison.ranking_changes(candidate) if comparison.cards[candidate].protocol else []
    for place, key in enumerate(dict.fromkeys([overall.index[0]] if official else (overall.index[0], "f1"))):
        row = overall.to_dict("index")[key]
        about = f"From {row['baseline']:.3f} to {row['candidate']:.3f}; 95% interval {interval(row)}."
        tiles.append(
            markup.Tile(terms.title(key) if place else headline, signed(row["difference"]), about, f"difference.{key}")
        )
        if not place and not np.isnan(row["low"]):
            tiles.append(markup.Tile("95% interval", interval(row), comparison.note, "difference.interval"))
    for place, each in enumerate(official):
        about = f"From {each.baseline:.3f} to {each.metric.value:.3f}. No threshold moves it; the gate judges by it."
        name = f"difference.official.{each.metric.key}" if place else "difference.official"
        tiles.append(markup.Tile(each.metric.name, signed(each.difference), about, name, pinned=True))
    before, after = (terms.shown("", overall[run].iloc[0]) for run in ("baseline", "candidate"))
    levels = f"{headline} goes from {before} to {after}."
    body = markup.tiles(tiles) + markup.remark(" ".join([levels, *_worse_sentences(comparison, candidate)]))
    return markup.card(standing(comparison, candidate), f"{candidate} against {comparison.baseline}", body)


def weak_spots(comparison: Comparison, candidate: str) -> list[WeakSpot]:
    """Those that are significantly worse, and then the largest falls that have no verdict."""
    differences = comparison.differences(candidate)
    table = pd.concat([differences.worse, differences.unjudged])
    table = table.drop_duplicates(["bin", "baseline", "candidate"])  # a column may repeat another
    return [
        WeakSpot(
            Condition(row["dimension"], row["bin"]),
            f"{row['title']}: {row['bin']}",
            f"{terms.title(row['metric'])} {row['baseline']:.3f} → {row['candidate']:.3f}",
            TOO_FEW.lower() if np.isnan(row["low"]) else interval(row),
            not np.isnan(row["low"]),
        )
        for row in table.to_dict("records")
    ]


def weak_spot_card(comparison: Comparison, candidate: str, hint: str = "") -> str:
    """`data-pick` is a position in `weak_spots`."""
    spots, sure = weak_spots(comparison, candidate), len(comparison.differences(candidate).worse)
    lines = "".join(
        f'<p class="statement" data-pick="{position}" tabindex="0" role="button"><b>{escape(spot.title)}</b> · '
        f"{escape(spot.change)} <small>({spot.doubt})</small></p>"
        for position, spot in enumerate(spots[:MOST_SPOTS])
    )
    fallen = escape(fallen_sentence(comparison, MOST_SPOTS))
    fallen = fallen and f'<p class="statement">{fallen}</p>'
    if sure:
        note = "; ".join(filter(None, [f"the clearest {MOST_SPOTS} of {sure}" * (sure > MOST_SPOTS), hint]))
        return f'<section class="card worse">{markup.heading("Significantly worse", note)}{lines}{fallen}</section>'
    if spots:
        return markup.card("Largest falls", "; ".join(filter(None, ["no verdict", hint])), lines + fallen)
    if comparison.differences(candidate).classes["p_value"].notna().any():
        words = f"No class or slice is worse than in {comparison.baseline} by more than chance explains."
        return markup.card("Past its best" if fallen else "No weak spot found", "", fallen + markup.remark(words))
    return markup.card("Weak spots", "", fallen + markup.remark("Without confidence intervals, none can be named."))


def fallen_sentence(board: Scoreboard, most: int = 8) -> str:
    """Empty for two runs, whose difference says the same."""
    if len(board.cards) < 3 or (fallen := board.fallen_classes()).empty:
        return ""
    each = [f"{name} {row['best']:.3f} in {row['best_run']} → {row['last']:.3f}" for name, row in fallen.iterrows()]
    more = f"; and {len(each) - most} more" if len(each) > most else ""
    listed = "; ".join(each[:most]) + more
    return f"By {board.in_order[-1]}, these classes fell from their best {board.class_metric}: {listed}."


def checkpoint_table(board: Scoreboard) -> pd.DataFrame:
    """A row per run in order, with the ranking metrics and then each class. The best of a column is marked."""
    ranking = [each.name for each in board.cards[board.baseline].ranking()]
    table = pd.concat([board.by_step[ranking], board.by_class.T], axis=1).rename_axis("run")
    is_best = (table == table.max()) & (table.max() > table.min())
    written = table.map(lambda value: terms.shown("", value))
    return written.mask(is_best, f"{BEST} " + written)


def checkpoint_section(board: Scoreboard, colours: Mapping[str, str]) -> str:
    order = "by step" if board.steps else "in the order of their names"
    heading = markup.heading(f"{board.class_metric} by class and run", f"{order}; {BEST} marks the best")
    return heading + markup.table(checkpoint_table(board), colours)


def metric_section(board: Scoreboard, candidate: str) -> str:
    tables = "".join(markup.table(table) for table in metric_tables(board, candidate))
    return markup.heading("Every metric", f"{candidate} against {board.baseline}") + tables


def metric_tables(board: Scoreboard, candidate: str, in_full: bool = True) -> list[pd.DataFrame]:
    """Every official metric, and the live ones with their intervals: all, or the leaderboard's and the errors."""
    tables = []
    if protocol := board.cards[candidate].protocol:
        tables.append(_change_table(board.official_changes(candidate), protocol.title))
    live = [each for each in board.live_changes(candidate) if each.metric.better]
    if not in_full:
        live = [each for each in live if each.metric.key in board.by_step or each.metric.is_error]
    tables.append(_change_table(live, "live metric"))
    if isinstance(board, Comparison) and (differences := board.differences(candidate)).can_tell:
        rows = pd.concat([differences.overall, differences.errors]).reindex([each.metric.key for each in live])
        tables[-1]["95% interval"] = [interval(row) for row in rows.to_dict("records")]
    return tables


def difference_table(table: pd.DataFrame, metric_name: str, whole: bool = False) -> pd.DataFrame:
    """A table with the columns baseline, candidate and difference, and perhaps low and high, written out."""
    rows, name = table.to_dict("records"), terms.title(metric_name)
    sides = {f"{name} {when}": table[run] for when, run in (("before", "baseline"), ("after", "candidate"))}
    shown = pd.DataFrame({title: values.round().astype(int) if whole else values for title, values in sides.items()})
    shown["Change"] = [signed(row["difference"], whole) for row in rows]
    if "low" in table and table["low"].notna().any():
        shown["95% interval"] = [interval(row, whole) for row in rows]
    return shown


def condition_table(conditions: pd.DataFrame, most: int = 8) -> pd.DataFrame:
    """Of `Differences.worse` or `Differences.unjudged`."""
    rows = conditions.head(most)
    rows = rows.set_axis(pd.Index([f"{row.title}: {row.bin}" for row in rows.itertuples()], name="condition"))
    table = difference_table(rows, "").rename(columns=lambda title: title.strip().capitalize())
    table.insert(0, "Metric", rows["metric"].map(terms.title).to_numpy())
    return table


def _headline_sentence(board: Scoreboard, candidate: str) -> str:
    key = board.cards[candidate].live_headline
    before, after = (board.cards[run].live()[key] for run in (board.baseline, candidate))
    if np.isnan(after - before):
        return f"{terms.title(key)} is undefined here, so there is nothing to compare."
    name = "live " * bool(board.cards[candidate].protocol) + terms.title(key)
    moves = f"goes from {before:.3f} to {after:.3f}, {signed(after - before)}"
    change = f"{name} {f'stays at {after:.3f}' if after == before else moves}"
    if isinstance(board, Comparison) and not np.isnan((row := board.differences(candidate).overall.iloc[0])["low"]):
        change += f" (95% interval {interval(row)})"
    return f"{standing(board, candidate)}: {change}."


def _worse_sentences(board: Scoreboard, candidate: str) -> Iterator[str]:
    if isinstance(board, Comparison):
        differences = board.differences(candidate)
        if sure := _changes(differences.worse_errors):
            yield f"Significantly larger: {_listed(sure)}."
        others = pd.concat([differences.overall.iloc[1:], differences.errors])
        unjudged = _changes(others[others["p_value"].isna()])
    else:
        unjudged = board.live_changes(candidate)
    named = (each for each in unjudged if each.metric.key in _NAMED or each.metric.is_error)
    if worse := [each for each in (*board.official_changes(candidate), *named) if each.is_worse]:
        yield f"Got worse, with no interval to judge by: {_listed(worse)}."


def _changes(table: pd.DataFrame) -> list[Change]:
    return [Change(Metric(str(key), row["candidate"]), row["baseline"]) for key, row in table.iterrows()]


def _listed(changes: Sequence[Change]) -> str:
    return ", ".join("{} {} → {}".format(_title(each.metric), *_levels(each)) for each in changes)


def _title(metric: Metric) -> str:
    return metric.key if metric.protocol else terms.title(metric.key)


def _levels(change: Change) -> tuple[str, str]:
    key = "" if change.metric.protocol else change.metric.key
    return terms.shown(key, change.baseline), terms.shown(key, change.metric.value)


def _change_table(changes: Sequence[Change], title: str) -> pd.DataFrame:
    rows = [(*_levels(each), signed(each.difference, isinstance(each.baseline, Integral))) for each in changes]
    names = pd.Index([_title(each.metric) for each in changes], name=title)
    return pd.DataFrame(rows, names, ["Before", "After", "Change"])
