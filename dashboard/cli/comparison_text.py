"""A comparison as headings, sentences and tables, for the terminal and as Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import pandas as pd
from rich.console import Console

from bevlens.dashboard import terms
from bevlens.dashboard.cli import terminal
from bevlens.dashboard.cli.terminal import out, text
from bevlens.dashboard.html import comparison as shown
from bevlens.dashboard.presenters import wording
from bevlens.dashboard.presenters.tasks import STYLES
from bevlens.metrics import Comparison
from bevlens.metrics.gate import Check


class Heading(NamedTuple):
    level: int
    words: str


Block: TypeAlias = Heading | str | pd.DataFrame


def blocks(comparisons: Mapping[str, Comparison]) -> list[Block]:
    notes = dict.fromkeys(comparison.note for comparison in comparisons.values())
    return [*(block for comparison in comparisons.values() for block in _task_blocks(comparison)), *notes]


def show(parts: Sequence[Block]) -> None:
    for part in parts:
        if isinstance(part, pd.DataFrame):
            terminal.print_table(part)
        else:
            out.print(text(f"\n{part.words}", "bold") if isinstance(part, Heading) else text(f"\n{part}"))


def show_gate(checks: Sequence[Check], console: Console) -> None:
    failed = [check for check in checks if not check.passed]
    if checks:
        console.print(text(f"\n{_gate_line(checks)}", "bold red" if failed else "bold green"))
    for check in failed:
        console.print(text(f"  {check}"), soft_wrap=True)


def markdown(parts: Sequence[Block], checks: Sequence[Check], warnings: Sequence[str]) -> str:
    gate = [f"**{_gate_line(checks)}**"] if checks else []
    gate += [f"- {_literal(check)}" for check in checks if not check.passed]
    paragraphs = ["# Comparison", *gate, *(f"> Warning: {_literal(each)}" for each in warnings), *map(_markdown, parts)]
    return "\n\n".join(paragraphs) + "\n"


def _task_blocks(comparison: Comparison) -> Iterator[Block]:
    task, baseline = comparison.task, comparison.baseline
    settings = wording.settings_text(comparison.runs[baseline].tasks[task], comparison.results[baseline].options)
    yield Heading(2, f"{STYLES[task].title}: {settings}")
    yield shown.leaderboard(comparison)
    for name in comparison.candidates:
        differences = comparison.differences(name)
        yield Heading(3, f"{name} against {baseline}")
        yield shown.verdict(comparison, name)
        if len(differences.worse):
            yield "It is significantly worse here:"
            yield shown.worse_table(differences)
        if len(differences.classes):
            yield shown.difference_table(differences.classes, differences.baseline.class_metric)
        if len(differences.causes):
            yield shown.difference_table(differences.causes, "Failures", whole=True)
        if changes := comparison.changes(name):
            counts = (f"{shown.CHANGE_TITLES[kind]}: {count:,}." for kind, count in changes.counts().items())
            yield " ".join(counts)


def _gate_line(checks: Sequence[Check]) -> str:
    failed = sum(not check.passed for check in checks)
    return (
        f"Gate failed: {failed} of {len(checks)} checks."
        if failed
        else f"Gate passed: {len(checks)} of {len(checks)} checks."
    )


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
