"""Opening the dashboard from Python."""

import atexit
import json
import os
import pickle
import subprocess
import sys
import webbrowser
from collections.abc import Mapping, Sequence
from contextlib import suppress
from html import escape
from importlib import import_module
from typing import Self
from urllib.parse import unquote, urlsplit

from bevlens.dashboard.launch import Launch, Overrides
from bevlens.dashboard.server.access import Access, free_port
from bevlens.metrics import Evaluator, InputError, Study
from bevlens.metrics.project.file import Input, Project, Tables
from bevlens.metrics.project.one_side import project_to_view

_SERVE = "from bevlens.dashboard.server.child import serve; serve()"
_STOPPING_S = 3


class Dashboard:
    """A running dashboard. It ends with `close`, with a `with` block, or with this Python process."""

    def __init__(self, url: str, link: str, process: subprocess.Popen[bytes]) -> None:
        self.url = url
        self.link = link  # with the token
        self._process = process
        _running.add(self)

    def __repr__(self) -> str:
        return f"Dashboard({self.url!r})" if self._process.poll() is None else "Dashboard(closed)"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def wait(self) -> None:
        """Block until Ctrl+C, and close."""
        with self, suppress(KeyboardInterrupt):
            self._process.wait()

    def close(self) -> None:
        _stop(self._process)
        _running.discard(self)


_running: set[Dashboard] = set()  # a dashboard outlives a handle that nobody keeps


def show(
    data: Evaluator | Study | Input,
    *predictions: Input | Mapping[str, Input],
    protocol: str | Sequence[str] = (),
    rules: Tables | None = None,
    conventions: Tables | None = None,
    port: int | None = None,
    proxy: str | None = None,
    browser: bool = True,
    height: int = 800,
    **named: Input,
) -> Dashboard:
    """Open the dashboard on an evaluator, a study, or what `load` takes. It returns once the data has loaded.

    In a notebook it appears inline, `height` pixels tall, and elsewhere in a browser; `browser=False` stops both.
    `proxy` is the address at which a browser reaches it, such as "https://hub.example.com/user/me/proxy/{port}/".
    """
    project = _project(data, [*predictions, *([named] if named else [])]).declaring(rules or {}, conventions or {})
    launch = Launch((), Overrides((protocol,) if isinstance(protocol, str) else tuple(protocol)), project)
    port = free_port(Access().host, port)
    url = proxy.replace("{port}", str(port)) if proxy else Access().url(port)
    access = _behind(url) if proxy else Access()
    opening = access.link(url, once=True)
    dashboard = Dashboard(url, access.link(url), _started(launch, access, port))
    if browser and _is_notebook():
        # A notebook's outputs are saved and handed on, so the lasting token stays out of them.
        frame = f'<iframe src="{escape(opening if proxy else url)}" width="100%" height="{height:d}" style="border:0">'
        import_module("IPython.display").display_html(f"{frame}</iframe>", raw=True)
    elif browser:
        print(f"bevlens is at {url}", file=sys.stderr)
        webbrowser.open(opening)
        atexit.register(_linger, dashboard)
    return dashboard


def _project(data: Evaluator | Study | Input, predictions: Sequence[Input | Mapping[str, Input]]) -> Project:
    if not isinstance(data, Evaluator | Study):
        return Project.of(data, predictions) if predictions else project_to_view(data)
    if predictions:
        raise InputError("an Evaluator or a Study already holds its predictions.")
    return (data.study() if isinstance(data, Evaluator) else data).project


def _behind(proxy: str) -> Access:
    parts = urlsplit(proxy)
    if not parts.hostname:
        raise InputError("give a whole address, such as https://hub.example.com/proxy/{port}/.", field="proxy")
    return Access(base_path=unquote(parts.path).strip("/"), allowed_hosts=(parts.hostname,))


def _started(launch: Launch, access: Access, port: int) -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # interrupting a cell must not end it
    )
    assert process.stdin and process.stdout
    try:
        with suppress(BrokenPipeError):  # its answer says why
            pickle.dump((launch, access, port), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
        answer = json.loads(process.stdout.readline() or '{"error": "the dashboard ended while it started."}')
        if "error" in answer:
            raise (InputError if answer.get("is_input") else RuntimeError)(answer["error"])
    except BaseException:
        _stop(process)
        raise
    return process


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), process:
        process.terminate()
        try:
            process.wait(_STOPPING_S)
        except subprocess.TimeoutExpired:
            process.kill()


def _is_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _linger(dashboard: Dashboard) -> None:
    """A script that ends in `show` would close the page as it opens. Wait, if a person is there to end the wait."""
    if dashboard in _running and os.isatty(0) and os.isatty(2) and not hasattr(sys, "ps1"):
        print(f"The script has ended. Ctrl+C closes {dashboard.url}", file=sys.stderr)
        dashboard.wait()
