import json
import subprocess

from driving import BEVLENS, expect
from scenes import car, labelled, predicted

from bevlens.metrics import evaluate
from bevlens.metrics.project.file import Project

MARKUP = '</script><img src="http://127.0.0.2:9/a.png">'


def offline(browser, path):
    """The opened page, and every request that it made for anything but itself."""
    page, requests = browser.new_context(offline=True).new_page(), []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or requests.append(request.url))
    page.on("pageerror", lambda error: requests.append(str(error)))
    page.goto(path.as_uri())
    expect(page.locator("[data-chart]:not(:has(svg))")).to_have_count(0)
    return page, requests


def test_the_report_works_offline_keeps_names_as_text_and_reproduces_itself(browser, tmp_path):
    near = [car(cls="pedestrian", x=5.0, frame=f"f{n}") for n in range(10)]
    far, marked = car(cls="pedestrian", x=50.0), car(cls=MARKUP, x=20.0)
    labelled(*near, far, marked).to_csv(tmp_path / "labels.csv", index=False)
    predicted(*near[:9], car(cls=MARKUP, x=-9.0, frame="f9")).to_csv(tmp_path / "model.csv", index=False)
    (tmp_path / "bevlens-report.html").write_text("an earlier report")
    subprocess.run([BEVLENS, "report", "labels.csv", "model.csv", "--iou", "0.6"], cwd=tmp_path, check=True)
    assert (tmp_path / "bevlens-report.html").read_text() == "an earlier report"

    page, requests = offline(browser, tmp_path / "bevlens-report-2.html")
    expect(page.get_by_text("finds 90 of every 100 pedestrians within 30 m")).to_be_visible()
    assert MARKUP in page.locator("td").all_inner_texts()
    assert page.locator(".crop img").count() == 4  # three misses and a ghost
    assert requests == [] and page.locator("img:not([src^='data:'])").count() == 0

    (tmp_path / "again.toml").write_text(page.locator("#settings").text_content())
    score = Project.read(tmp_path / "again.toml").thresholds["boxes"]["score"]
    expected = evaluate(tmp_path / "labels.csv", tmp_path / "model.csv", iou=0.6, score=score).to_dict()
    assert json.dumps(evaluate(tmp_path / "again.toml").to_dict()) == json.dumps(expected)
    page.context.close()


def test_the_button_downloads_the_pages_metrics_and_the_comparison(browser, visit, demo_url, tmp_path):
    viewer = visit(f"{demo_url}/metrics?run=candidate&boxes.iou=0.6")
    with viewer.page.expect_download() as download:
        viewer.page.get_by_role("button", name="Report").click()
    download.value.save_as(tmp_path / "report.html")
    page, requests = offline(browser, tmp_path / "report.html")
    expect(page.locator('[data-metric="boxes.f1"] b')).to_have_text(viewer.metric("boxes.f1").inner_text())
    expect(page.get_by_text("significantly worse where weather is rain").first).to_be_visible()
    assert requests == []
    page.context.close()
