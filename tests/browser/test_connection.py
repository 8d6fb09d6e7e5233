import sys

from driving import BEVLENS, expect, free_port, listening
from scenes import car, labelled, predicted


def says(viewer, part, words):
    """Wait for a notice that the style sheet puts before or after the app."""
    viewer.page.wait_for_function(
        """([part, words]) => {
          const style = getComputedStyle(document.querySelector('[data-testid=stApp]'), part);
          return style.content.includes(words) && style.opacity === '1';
        }""",
        arg=[part, words],
    )


def test_a_slow_or_stopped_server_is_announced_and_a_restart_loses_no_move(visit, tmp_path):
    labelled(car(), car(x=30.0)).to_csv(tmp_path / "labels.csv", index=False)
    predicted(car(x=11.0), car(x=30.0)).to_csv(tmp_path / "run.csv", index=False)  # IoU 0.6 and 1
    port = free_port()
    command = [BEVLENS, "view", tmp_path / "labels.csv", tmp_path / "run.csv", "--no-browser", "--port", port]
    with listening(command, port):
        viewer = visit(f"http://127.0.0.1:{port}/metrics")
        held = []
        viewer.page.route("**/live/*", lambda route: held.append(route), times=1)
        viewer.slider("boxes.score").fill("0.2")
        says(viewer, "::before", "Measuring")
        held[0].continue_()
        viewer.settle()
        viewer.page.wait_for_url("**score=0.2*")
        expect(viewer.metric("boxes.recall")).to_have_text("1.000")
    says(viewer, "::after", "not answering")
    with listening(command, port):
        viewer.page.locator("[data-test-connection-state=CONNECTED]").wait_for()
        viewer.slider("boxes.iou").fill("0.8")
        expect(viewer.metric("boxes.recall")).to_have_text("0.500")
        expect(viewer.slider("boxes.score")).to_have_value("0.2")
        assert "/metrics" in viewer.page.url
        viewer.go("Data")
        expect(viewer.page.get_by_text("By path")).to_be_visible()  # the cookie still holds


BROKEN_METRICS_PAGE = """
from bevlens.dashboard.cli.entry import run
import importlib

def import_module(name, real=importlib.import_module, **more):
    if name.endswith("pages.metrics.page"):
        raise MemoryError
    return real(name, **more)

importlib.import_module = lambda name, package=None: import_module(name, package=package)
run()
"""


def test_one_file_opens_under_streamlits_own_base_path_and_a_failure_is_a_message(visit, tmp_path):
    labelled(car()).to_csv(tmp_path / "labels.csv", index=False)
    predicted(car()).to_csv(tmp_path / "run.csv", index=False)
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit/config.toml").write_text('server.baseUrlPath = "own"')
    port = free_port()
    command = [sys.executable, "-c", BROKEN_METRICS_PAGE, "view", "run.csv", "--no-browser", "--port", port]
    with listening(command, port, cwd=tmp_path):
        viewer = visit(f"http://127.0.0.1:{port}/own/")
        assert viewer.layout("scene")
        viewer.go("Data")
        viewer.page.get_by_label("Labels, or a bevlens.toml").fill("labels.csv")
        viewer.page.get_by_role("textbox", name="Predictions").fill("run.csv")
        viewer.click("Open")
        viewer.page.locator("header").get_by_role("link", name="Metrics").click()
        expect(viewer.page.get_by_role("alert")).to_contain_text("not enough memory")
        expect(viewer.slider("boxes.iou")).to_be_visible()
        assert viewer.page.locator("[data-testid=stException]").count() == 0
