import json
import os
import pickle
import re
import shutil
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest
from driving import BEVLENS, expect, free_port, listening
from scenes import car, labelled, predicted

from bevlens.dashboard.server.access import Access

PROXY = "team.localhost"  # browsers take it to loopback, and bevlens takes it for any other name
DOCS = Path(__file__).parents[2] / "docs/sharing.md"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Two cars. One run finds one, the other both."""
    folder = tmp_path_factory.mktemp("files")
    labelled(car(), car(x=30.0)).to_csv(folder / "labels.csv", index=False)
    predicted(car(x=11.0)).to_csv(folder / "half.csv", index=False)
    predicted(car(), car(x=30.0)).to_csv(folder / "whole.csv", index=False)
    return folder


@contextmanager
def logging_server(log, *arguments):
    port = free_port()
    command = [BEVLENS, "view", *arguments, "--no-browser", "--port", port]
    with log.open("w") as file, listening(command, port, stderr=file) as server:
        while "bevlens is at" not in log.read_text() and server.poll() is None:
            time.sleep(0.05)
        yield port


@pytest.fixture(scope="module")
def shared_port(files, private_home):
    flags = ["--base-path", "/team/bevlens", "--allow-host", PROXY]
    with logging_server(files / "log", files / "labels.csv", files / "half.csv", *flags) as port:
        yield port


def printed_token(files):
    return re.search(r"/team/bevlens/\?token=(\w+)", (files / "log").read_text())[1]


@pytest.fixture(scope="module")
def proxy_port(shared_port, tmp_path_factory):
    """nginx, set up as the docs say."""
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("nginx is not installed")
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    location = re.search(r"```nginx\n(.*?)```", DOCS.read_text("utf-8"), re.DOTALL)[1].replace("8501", str(shared_port))
    spools = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {} "
        f"http {{ access_log off; {spools} server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    with listening([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port):
        yield port


def naming(url, *paths):
    return f"{url}?files={quote(json.dumps([str(path) for path in paths]))}"


def upload(viewer, field, path):
    with viewer.page.expect_response(lambda answer: "upload_file" in answer.url and answer.request.method == "PUT"):
        viewer.page.locator("input[type=file]").nth(field).set_input_files(path)
    viewer.settle()


def test_behind_nginx_the_link_signs_in_charts_draw_and_sliders_are_live(visit, files, proxy_port):
    url = f"http://{PROXY}:{proxy_port}/team/bevlens/"
    viewer = visit(f"{url}?token={printed_token(files)}", has_token=False)
    expect(viewer.metric("boxes.mAP")).to_have_text("0.500")
    assert viewer.layout("scene") and "token" not in viewer.page.url
    viewer.go("Metrics")
    viewer.open(viewer.page.url)
    with viewer.page.expect_response(lambda answer: "/live/" in answer.url) as live:
        viewer.set("boxes.iou", 0.9)
    assert live.value.status == 200 and viewer.page.url.startswith(f"{url}metrics?")
    viewer.go("Scene")
    viewer.open(viewer.page.url)
    expect(viewer.metric("boxes.mAP")).to_have_text("0.000")
    assert [each for each in viewer.requests if not each.startswith((url, "data:", "blob:"))] == []

    viewer.page.context.clear_cookies()
    assert viewer.page.goto(url).status == 403
    assert viewer.page.goto(url.replace(PROXY, "other.localhost")).status == 403
    assert "--allow-host other.localhost" in (files / "log").read_text()


def test_a_shared_server_opens_no_path_and_no_pickle_but_uploads_that_outlast_a_reload(visit, files, shared_port):
    url = f"http://{PROXY}:{shared_port}/team/bevlens/"
    address = naming(f"{url}data", files / "labels.csv", files / "whole.csv")
    viewer = visit(f"{address}&token={printed_token(files)}", has_token=False)
    expect(viewer.page.get_by_text("names other files than those shown")).to_be_visible()
    assert viewer.page.get_by_text("By path").count() == viewer.page.get_by_text("whole.csv").count() == 0
    (files / "renamed.csv").write_bytes(pickle.dumps([]))
    with zipfile.ZipFile(files / "zipped.zip", "w") as archive:
        archive.writestr("results/results.pkl", pickle.dumps([]))
    upload(viewer, 1, files / "whole.csv")
    for name in ("renamed.csv", "zipped.zip"):
        upload(viewer, 0, files / name)
        viewer.click("Open the uploads")
        expect(viewer.page.get_by_text("takes no pickle files")).to_be_visible()
    upload(viewer, 0, files / "labels.csv")
    viewer.click("Open the uploads")
    viewer.go("Scene")
    viewer.open(viewer.page.url)
    expect(viewer.metric("boxes.mAP")).to_have_text("1.000")


def test_on_loopback_only_the_token_opens_paths_and_saves_files(visit, demo_url, files):
    address = naming(f"{demo_url}/tune", files / "labels.csv", files / "half.csv")
    viewer = visit(address, has_token=False)
    expect(viewer.page.get_by_text("names other files than those shown")).to_be_visible()
    viewer.click("Export")
    assert viewer.page.get_by_text("Or save it as").count() == 0
    viewer.open(f"{address}&token={Access().token}")
    viewer.click("Export")
    expect(viewer.page.get_by_text("Or save it as")).to_be_visible()
    viewer.go("Data")
    viewer.page.get_by_label("Labels, or a bevlens.toml").fill("~nobody-here/x.csv")
    viewer.click("Open")
    expect(viewer.page.get_by_role("alert").filter(has_text="x.csv")).to_be_visible()
