"""A comparison as headings, sentences and tables, for the terminal and as Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import pandas as pd

from bevlens.dashboard import terms
from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.terminal import out, text
from bevlens.dashboard.html import comparison as shown
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.metrics import Comparison, Study
from bevlens.metrics.gate import Check
from bevlens.metrics.scoreboard import Scoreboard


class Heading(NamedTuple):
    level: int
    words: str


Block: TypeAlias = Heading | str | pd.DataFrame


def blocks(boards: Mapping[str, Scoreboard], study: Study, in_full: bool) -> list[Block]:
    """Unless `in_full`, without the lesser live metrics and the causes."""
    notes = dict.fromkeys(board.note for board in boards.values())
    return [*(block for board in boards.values() for block in _task_blocks(board, study, in_full)), *notes]


def show(parts: Sequence[Block]) -> None:
    for part in parts:
        if isinstance(part, pd.DataFrame):
            terminal.print_table(part)
        else:
            out.print(text(f"\n{part.words}", "bold") if isinstance(part, Heading) else text(f"\n{part}"))


def markdown(parts: Sequence[Block], checks: Sequence[Check], warnings: Sequence[str]) -> str:
    gate = [f"**{terminal.gate_line(checks)}**"] if checks else []
    gate += [f"- {_literal(check)}" for check in checks if not check.passed]
    paragraphs = ["# Comparison", *gate, *(f"> Warning: {_literal(each)}" for each in warnings), *map(_markdown, parts)]
    return "\n\n".join(paragraphs) + "\n"


def _task_blocks(board: Scoreboard, study: Study, in_full: bool) -> Iterator[Block]:
    task = study.run(board.candidates[0]).tasks[board.task]
    settings = wording.settings_text(task, board.settings) + wording.subset_note(board.subset, board.task)
    yield Heading(2, f"{STYLES[board.task].title}: {settings}")
    yield shown.leaderboard(board)
    if protocol := (card := board.cards[board.candidates[0]]).protocol:
        yield f"{protocol.title} {wording.standing(card.official())}."
    if len(board.cards) > 2:
        yield Heading(3, f"In order, with each class's {board.class_metric}; {shown.BEST} marks the best")
        yield shown.checkpoint_table(board)
        yield from filter(None, [shown.fallen_sentence(board)])
    for name in board.candidates:
        yield Heading(3, f"{name} against {board.baseline}")
        yield shown.verdict(board, name)
        if isinstance(board, Comparison):
            yield from _difference_blocks(board, name, in_full)
        else:
            yield from shown.metric_tables(board, name, in_full)
            yield shown.difference_table(board.class_changes(name), board.class_metric)


def _difference_blocks(comparison: Comparison, name: str, in_full: bool) -> Iterator[Block]:
    differences = comparison.differences(name)
    unjudged = f"{shown.TOO_FEW} here. The largest falls, without a verdict:"
    for words, conditions in (("It is significantly worse here:", differences.worse), (unjudged, differences.unjudged)):
        if len(conditions):
            yield from (words, shown.condition_table(conditions))
    yield from shown.metric_tables(comparison, name, in_full)
    if len(differences.classes):
        yield shown.difference_table(differences.classes, differences.baseline.class_metric)
    if in_full and len(differences.causes):
        yield shown.difference_table(differences.causes, "Failures", whole=True)
    if changes := comparison.changes(name):
        yield " ".join(f"{shown.CHANGE_TITLES[kind]}: {count:,}." for kind, count in changes.counts().items())


def _markdown(part: Block) -> str:
    if isinstance(part, Heading):
        return f"{'#' * part.level} {_literal(part.words)}"
    if isinstance(part, str):
        return _literal(part)
    keys = [str(key) for key in part.columns]
    head = [_literal(name) for name in (part.index.name, *map(terms.title, keys))]
    rows = [
        [_literal(name), *(_literal(terms.shown(key, value)) for key, value in zip(keys, values, strict=True))]
        for name, *values in part.itertuples(name=None)
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---", *["---:"] * len(part.columns)], *rows))


def _literal(words: object) -> str:
    """Names stay text: no link, image, tag, mention or table cell comes of them."""
    plain = " ".join(text(words).plain.split())
    escaped = re.sub(r"[\\`*_\[\]<>|~&$#]|:(?=//)|(?<=www)\.", r"\\\g<0>", plain)
    return escaped.replace("@", "@\N{WORD JOINER}")
