import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest
from driving import expect, free_port
from jupyter_client.manager import run_kernel
from scenes import car, labelled, predicted

from bevlens.dashboard import show
from bevlens.metrics import InputError

CELL = """
import numpy as np
from bevlens.dashboard import show
from bevlens.metrics import Evaluator

boxes = np.array([[10, 0, 0, 4, 2, 1.5, 0], [30, 0, 0, 4, 2, 1.5, 0]])
evaluator = Evaluator("boxes", classes=["car"])
evaluator.update(
    labels=[{{"boxes": boxes, "labels": [0, 0]}}],
    predictions=[{{"boxes": boxes[:1], "labels": [0], "scores": [0.9]}}],
    frames=["1"],
)
dashboard = show(evaluator, port={port})
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_notebook_shows_arrays_inline_while_a_script_shows_dataframes(visit):
    labels, port, outputs = labelled(car(), car(x=30.0)), free_port(), []
    runs = {"old": predicted(car()), "new": predicted(car(), car(x=30.0))}
    with run_kernel() as kernel, show(labels, runs, port=free_port(), browser=False) as dashboard:
        reply = kernel.execute_interactive(CELL.format(port=port), output_hook=outputs.append)
        assert reply["content"]["status"] == "ok", reply["content"]
        (html,) = [each["content"]["data"]["text/html"] for each in outputs if each["msg_type"] == "display_data"]
        assert "token" not in html

        viewer = visit(f"{dashboard.url}?run=new")
        viewer.open(viewer.page.url)
        expect(viewer.metric("boxes.mAP")).to_have_text("1.000")
        viewer.go("Tune")
        with viewer.page.expect_download():
            viewer.page.get_by_role("button", name="Report").click()
        viewer.click("Export")
        expect(viewer.page.get_by_text("There is no bevlens.toml to export")).to_be_visible()

        viewer.page.goto(f"http://localhost:{port}/_stcore/health")  # another site, as a notebook's page is
        viewer.page.set_content(html)
        expect(viewer.page.frame_locator("iframe").locator('[data-metric="boxes.mAP"] b')).to_have_text("0.500")
        kernel.execute_interactive("dashboard.close()")
        assert not is_listening(port) and is_listening(urlsplit(dashboard.url).port)
    assert not is_listening(urlsplit(dashboard.url).port)


def test_bad_input_raises_in_the_caller():
    with pytest.raises(InputError, match="width"):
        show(labelled(car()), predicted(car(width=-1.0)), port=free_port(), browser=False)


def test_the_server_ends_with_a_script_that_is_killed(tmp_path):
    predicted(car()).to_csv(tmp_path / "alone.csv", index=False)
    port = free_port()
    script = (
        f"from bevlens.dashboard import show; import os; show('alone.csv', port={port}, browser=False); os._exit(7)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 7
    deadline = time.monotonic() + 60
    while is_listening(port):
        assert time.monotonic() < deadline
        time.sleep(0.05)
