"""Failures, frames and slices as rows and cards to click. Everything passed in is escaped."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import NamedTuple

from bevlens.dashboard import terms
from bevlens.dashboard.html import markup
from bevlens.metrics.analysis.failures.marks import Mark
from bevlens.metrics.analysis.failures.ranking import Entry
from bevlens.metrics.data.frames import Frames

_TOKEN = re.compile("[0-9a-f]{32}")


class Item(NamedTuple):
    position: int  # in the ranking
    entry: Entry
    cause: str | None
    sentence: str
    frame_name: str
    mark: Mark | None = None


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


def gallery(items: Sequence[Item], crops: Sequence[str]) -> str:
    """`crops` are SVG."""
    cards = (
        f'<div class="crop" title="{escape(item.sentence)}" {_picks(item.position)}>{crop}'
        f'<div class="over"><span class="rank">{item.position + 1:,}</span>{_mark(item.mark)}</div>'
        f"<header>{_title(item)}</header><p>{' · '.join([_cause(item), *_numbers(item)[:1]])}</p></div>"
        for item, crop in zip(items, crops, strict=True)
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


def _picks(number: int) -> str:
    return f'data-pick="{number}" tabindex="0"'


def _title(item: Item) -> str:
    return f"{markup.badge(item.entry.outcome)}<b>{escape(item.entry.class_name)}</b>"


def _cause(item: Item) -> str:
    return terms.cause_title(item.cause or "matched")


def _mark(mark: Mark | None) -> str:
    if mark is None:
        return ""
    return f'<span class="badge mark" title="{escape(mark.note)}">{escape(": ".join(filter(None, mark)))}</span>'


def _numbers(item: Item) -> list[str]:
    entry = item.entry
    forms = (("{:.0f} m", entry.range_m), ("score {:.2f}", entry.score), ("risk {:.2f}", entry.risk))
    return [form.format(value) for form, value in forms if value == value]


def _place(item: Item) -> str:
    name = f"frame {item.frame_name}" if item.frame_name.isdigit() else escape(item.frame_name)
    return f"{item.entry.frames:,} frames · {name}" if item.entry.frames > 1 else name
