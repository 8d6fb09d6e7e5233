"""A gate's outcome in the terminal, for `compare` and `eval`."""

from collections.abc import Sequence

from rich.console import Console

from bevlens.dashboard.cli.terminal import text
from bevlens.metrics.gate import Check


def gate_line(checks: Sequence[Check]) -> str:
    failed = sum(not check.passed for check in checks)
    return f"Gate {'failed' if failed else 'passed'}: {failed or len(checks)} of {len(checks)} checks."


def show_gate(checks: Sequence[Check], console: Console) -> None:
    failed = [check for check in checks if not check.passed]
    if checks:
        console.print(text(f"\n{gate_line(checks)}", "bold red" if failed else "bold green"))
    for check in failed:
        console.print(text(f"  {check}"), soft_wrap=True)
