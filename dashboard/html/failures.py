"""Failures, frames and slices as rows and cards to click. Everything passed in is escaped."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import NamedTuple

from bevlens.dashboard import terms
from bevlens.dashboard.charts.style import OUTCOME_COLOURS, OUTCOME_NAMES
from bevlens.dashboard.html import markup
from bevlens.metrics import Outcome
from bevlens.metrics.analysis.failures.ranking import Entry
from bevlens.metrics.analysis.failures.review import Opinions
from bevlens.metrics.data.frames import Frames

_TOKEN = re.compile("[0-9a-f]{32}")


class Item(NamedTuple):
    position: int  # in the ranking
    entry: Entry
    cause: str | None
    sentence: str
    frame_name: str
    mark: Opinions = Opinions()


def frame_title(frames: Frames, index: int) -> str:
    """The frame's id, after its scene unless the id contains that. A 32-digit token is shortened."""
    name, scene = frames.ids[index], frames.scene[index]
    short = f"{name[:6]}…" if _TOKEN.fullmatch(name) else name
    return str(short if scene in name else f"{scene} / {short}")


def rows(items: Sequence[Item]) -> str:
    return "".join(
        f'<div class="failure" {_picks(item.position)}><span class="rank">{item.position + 1:,}</span>'
        f"<div><header>{_title(item)}<span class='cause'>{_cause(item)}</span>{_mark(item.mark)}</header>"
        f"<p>{escape(item.sentence)}</p></div>"
        f'<div class="where"><span>{" · ".join(_numbers(item))}</span><p>{_place(item)}</p></div></div>'
        for item in items
    )


def gallery(items: Sequence[Item], evidence: Sequence[str]) -> str:
    """`evidence` is HTML."""
    cards = (
        f'<div class="crop" title="{escape(item.sentence)}" {_picks(item.position)}>{crop}'
        f'<div class="over"><span class="rank">{item.position + 1:,}</span>{_mark(item.mark)}</div>'
        f"<header>{_title(item)}</header><p>{' · '.join([_cause(item), *_numbers(item)[:1]])}</p></div>"
        for item, crop in zip(items, evidence, strict=True)
    )
    return f'<div class="gallery">{"".join(cards)}</div>'


def pick_table(head: Sequence[str], body: Mapping[int, Iterable[str]]) -> str:
    """Rows by the number that a click on them reports."""
    titles = "".join(f"<th>{escape(title)}</th>" for title in head)
    lines = "".join(
        f"<tr {_picks(number)}>"
        + "".join(f'<td title="{escape(cell)}">{escape(cell)}</td>' for cell in cells)
        + "</tr>"
        for number, cells in body.items()
    )
    return f'<div class="table"><table><thead><tr>{titles}</tr></thead><tbody>{lines}</tbody></table></div>'


def track_strip(title: str, steps: Sequence[tuple[str, Outcome | None]], now: int) -> str:
    """A cell for each frame, by name: what became of a track's object there, or None where it has none."""
    cells = []
    for position, (name, outcome) in enumerate(steps):
        kind, colour = "absent" if outcome is None else OUTCOME_NAMES[outcome], OUTCOME_COLOURS[outcome or Outcome.TP]
        classes = f"{kind} now" if position == now else kind
        cells.append(f'<i class="{classes}" style="color:{colour}" title="{escape(name)}: {kind}"></i>')
    return f'<div class="track-strip"><div>{"".join(cells)}</div><span>{escape(title)}</span></div>'


def _picks(number: int) -> str:
    return f'data-pick="{number}" tabindex="0"'


def _title(item: Item) -> str:
    return f"{markup.badge(item.entry.outcome)}<b>{escape(item.entry.class_name)}</b>"


def _cause(item: Item) -> str:
    return terms.cause_title(item.cause or "matched")


def _mark(opinions: Opinions) -> str:
    if not opinions:
        return ""
    each = [f"{change.reviewer}: {', '.join(filter(None, change.mark))}" for change in opinions.changes]
    text = ": ".join(filter(None, opinions.mark))
    kind, text = ("mark disputed", "; ".join(each)) if opinions.is_disputed else ("mark", text)
    return f'<span class="badge {kind}" title="{escape(chr(10).join(each))}">{escape(text)}</span>'


def _numbers(item: Item) -> list[str]:
    entry = item.entry
    forms = (("{:.0f} m", entry.range_m), ("score {:.2f}", entry.score), ("risk {:.2f}", entry.risk))
    return [form.format(value) for form, value in forms if value == value]


def _place(item: Item) -> str:
    name = f"frame {item.frame_name}" if item.frame_name.isdigit() else escape(item.frame_name)
    return f"{item.entry.frames:,} frames · {name}" if item.entry.frames > 1 else name
