"""The `bevlens` command. Commands import the numeric libraries only when they run, so that help is quick."""

import atexit
import gc
import sys

import typer

from bevlens.dashboard.cli import compare, evaluate, report, stmap, stmap_train, terminal, view
from bevlens.metrics import InputError

app = typer.Typer(
    help="Judge driving perception: official metrics, live thresholds and the objects behind them. "
    "On its own, bevlens opens the dashboard on a synthetic demo.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, module in {"view": view, "eval": evaluate, "compare": compare, "report": report, "stmap": stmap}.items():
    app.command(name)(module.command)
app.command("stmap-train")(stmap_train.command)


def main() -> None:
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments.insert(0, "view")
    atexit.register(gc.freeze)  # Python would search every loaded module for garbage on its way out
    try:
        app(arguments, prog_name="bevlens")
    except InputError as error:
        terminal.complain(str(error))
        sys.exit(2)
