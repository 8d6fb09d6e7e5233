"""Tiles, cards, tables and legends as HTML. Everything passed in is escaped."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Literal, NamedTuple

import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.charts import style
from bevlens.dashboard.charts.style import MUTED, OUTCOME_COLOURS, OUTCOME_DASHES, OUTCOME_NAMES, Chart, faded
from bevlens.metrics import Outcome


class Panel(NamedTuple):
    heading: str  # HTML
    chart: Chart | None = None
    height: int = 280  # on the Metrics page, as is `place`
    place: Literal["left", "right", "below"] = "left"
    table: str = ""  # HTML, in place of a chart


class Tile(NamedTuple):
    title: str
    value: str
    help: str = ""
    name: str = ""  # for tests and scripts to find it by
    pinned: bool = False  # a benchmark's metric, which no slider moves


def live_tiles(task: str, metrics: Mapping[str, object], keys: Iterable[str]) -> list[Tile]:
    return [
        Tile(terms.title(key), terms.shown(key, metrics[key]), terms.explanation(key), f"{task}.{key}")
        for key in keys
        if key in metrics
    ]


def tiles(row: Iterable[Tile]) -> str:
    cells = (
        f'<div class="{"tile pinned" if tile.pinned else "tile"}" '
        f'title="{escape(tile.help)}" data-metric="{escape(tile.name)}">'
        f"<b>{escape(tile.value)}</b><span>{escape(tile.title)}</span></div>"
        for tile in row
    )
    return f'<div class="tiles">{"".join(cells)}</div>'


def card(title: str, note: str, body: str) -> str:
    """`body` is HTML."""
    return f'<section class="card">{heading(title, note)}{body}</section>'


def cards(row: Iterable[str], kind: str = "") -> str:
    return f'<div class="cards {kind}">{"".join(row)}</div>'


def heading(title: str, note: str = "", explanation: str = "") -> str:
    hover = escape(explanation or note)
    return f'<div class="heading" title="{hover}"><b>{escape(title)}</b><span>{escape(note)}</span></div>'


def remark(text: str) -> str:
    return f'<p class="remark">{escape(text)}</p>'


def check(text: str, passes: bool | None) -> str:
    """A measurement against its limit; None where it has none."""
    sign, outcome = {True: ("✓", Outcome.TP), False: ("✗", Outcome.FP), None: ("·", Outcome.IGNORED)}[passes]
    return f'<p class="check"><b style="color:{OUTCOME_COLOURS[outcome]}">{sign}</b>{escape(text)}</p>'


def badge(outcome: Outcome, text: str = "") -> str:
    colour, words = OUTCOME_COLOURS[outcome], escape(text or OUTCOME_NAMES[outcome])
    return f'<span class="badge" style="color:{colour};background:{faded(colour, 0.12)}">{words}</span>'


def count_badges(counts: Sequence[int]) -> str:
    return "".join(
        badge(kind, f"{count:,} {OUTCOME_NAMES[kind]}") for kind, count in zip(Outcome, counts, strict=False)
    )


def table(
    rows: pd.DataFrame,
    colours: Mapping[str, str] | None = None,
    explanations: Mapping[str, str] | None = None,
    kind: str = "",
) -> str:
    """Columns are titled, explained and formatted by their keys. `colours` puts a dot before a row's name."""
    keys = [str(key) for key in rows.columns]
    hovers = {key: (explanations or {}).get(key) or terms.explanation(key) for key in keys}
    head = "".join(f'<th title="{escape(hovers[key])}">{escape(terms.title(key))}</th>' for key in keys)
    body = "".join(
        f"<tr><td>{_swatch('dot', colours[name]) if colours and name in colours else ''}{escape(str(name))}</td>"
        + "".join(f"<td>{escape(terms.shown(key, value))}</td>" for key, value in zip(keys, values, strict=True))
        + "</tr>"
        for name, *values in rows.itertuples(name=None)
    )
    corner = str(rows.index.name or "")
    head = f"<thead><tr><th>{escape(corner.capitalize() if corner.islower() else corner)}</th>{head}</tr></thead>"
    return f'<div class="table {kind}"><table>{head}<tbody>{body}</tbody></table></div>'


def facts(rows: Iterable[tuple[str, str]]) -> str:
    pairs = (f'<dt>{escape(name)}</dt><dd title="{escape(text)}">{escape(text)}</dd>' for name, text in rows)
    return f'<dl class="facts">{"".join(pairs)}</dl>'


def key(parts: Iterable[str]) -> str:
    """A legend, from entries that are HTML."""
    return f'<div class="key">{"".join(parts)}</div>'


def legend(colours: Mapping[str, str]) -> str:
    return key(entries("dot", colours))


def outcome_legend(further: Mapping[str, str] | None = None) -> str:
    return key([*outcome_entries(), *entries("dot", further or {})])


def outcome_entries(*, is_coloured: bool = True, with_sides: bool = True) -> list[str]:
    meanings = {
        Outcome.TP: "found (TP)",
        Outcome.FP: "false (FP)",
        Outcome.FN: "missed (FN)",
        Outcome.IGNORED: "ignored",
    }
    sides = '<span><i class="swatch label"></i>label</span><span><i class="swatch"></i>prediction</span>'
    return [*(stroke_entry(outcome, words, is_coloured) for outcome, words in meanings.items()), sides * with_sides]


def entries(kind: str, backgrounds: Mapping[str, str]) -> list[str]:
    """For a legend: each name after a swatch. `kind` is its CSS class."""
    return [f"<span>{_swatch(kind, paint)}{escape(name)}</span>" for name, paint in backgrounds.items()]


def stroke_entry(outcome: Outcome, words: str, is_coloured: bool) -> str:
    colour, dash, stops, start = OUTCOME_COLOURS[outcome] if is_coloured else MUTED, OUTCOME_DASHES[outcome], [], 0
    for place, length in enumerate([1] if dash == "solid" else [int(part[:-2]) for part in dash.split(",")]):
        stops.append(f"{'transparent' if place % 2 else colour} {start}px {start + length}px")
        start += length
    return entries("stroke", {words: f"repeating-linear-gradient(90deg,{','.join(stops)})"})[0]


def progress(step: str, done: float | None) -> str:
    bar = "<progress></progress>" if done is None else f'<progress value="{done:.3f}"></progress>'
    return f'<div class="progress">{escape(step)}{bar}</div>'


def _swatch(kind: str, background: str) -> str:
    return f'<i class="{kind}" style="background:{background}"></i>'


def section(title: str, note: str, body: str) -> str:
    """A part of the report that is kept on one printed page. `body` is HTML."""
    return f"<figure>{heading(title, note)}{body}</figure>"


def pair(*sections: str) -> str:
    return f'<div class="pair">{"".join(sections)}</div>'


def static_chart(chart: Chart, height: int) -> str:
    """A chart for the report's script to draw."""
    layout = {name: value for name, value in chart["layout"].items() if name != "meta"}
    text = style.in_theme(style.as_json(chart | {"layout": layout}).decode(), "light")
    return f'<div style="height:{height}px" data-chart="{escape(text)}"></div>'
