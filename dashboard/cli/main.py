"""The `bevlens` command. Commands import the numeric libraries only when they run, so that help is quick."""

import atexit
import functools
import gc
import sys
from collections.abc import Callable
from importlib.metadata import version

import typer

from bevlens.dashboard.cli import compare, evaluate, render, report, stmap, stmap_train, streams, terminal, view
from bevlens.metrics.runtime import reads


def _failing_plainly(command: Callable[..., None]) -> Callable[..., None]:
    """Typer and Python would both exit with 1, which only a failed gate may."""

    @functools.wraps(command)
    def guarded(**given: object) -> None:
        try:
            with reads.recording():  # so that no output replaces a file that was read
                command(**given)
        except (typer.Exit, typer.BadParameter):
            raise
        except Exception as error:
            raise typer.Exit(terminal.failed(error)) from None

    return guarded


app = typer.Typer(
    help="Judge driving perception: official metrics, live thresholds and the objects behind them. "
    "On its own, bevlens opens the dashboard on a synthetic demo. --version prints its version.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS = {
    "view": view,
    "eval": evaluate,
    "compare": compare,
    "report": report,
    "render": render,
    "stmap": stmap,
    "stmap-train": stmap_train,
}
for name, module in COMMANDS.items():
    app.command(name)(_failing_plainly(module.command))


def main() -> None:
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        print("bevlens", version("bevlens"))
        return
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments.insert(0, "view")
    if arguments[0] != "view":  # a server must go on freeing old results
        gc.set_threshold(50_000)  # importing pandas and numba makes many objects and no garbage
    atexit.register(gc.freeze)  # Python would search every loaded module for garbage on its way out
    try:
        app(arguments, prog_name="bevlens")
    finally:
        sys.stdout.flush()
        if streams.failures:
            terminal.complain(f"standard output cannot be written: {streams.failures[0].strerror}.")
            sys.exit(3)
