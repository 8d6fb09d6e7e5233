import json
from urllib.parse import urlencode

import pytest
from driving import address
from playwright.sync_api import expect

DAMAGED = {
    "scene": {"range": [0, 1e200], "boxes.classes": 5, "object": ["boxes", "label", 10**12], "slice": 10**6},
    "failures": {"only.cell": ["boxes", "unicorn", "car"], "only.column": "none", "list_page": -3},
    "data": {"conventions": {"baseline": {"no task": {"axes": None}}}},
}


@pytest.mark.parametrize("page", DAMAGED)
def test_a_damaged_address_still_shows_the_page(visit, demo_url, page):
    query = urlencode({key: json.dumps(value) for key, value in DAMAGED[page].items()})
    viewer = visit(f"{demo_url}/{page.replace('scene', '')}?{query}")
    expect(viewer.slider("boxes.score")).to_be_visible()
    expect(viewer.page.locator("[data-testid=stAlertContentError]")).to_have_count(0)


def test_every_page_shows_one_frame_with_scores_above_one_and_a_filter_that_leaves_nothing(visit, demo_url, tmp_path):
    (tmp_path / "labels.csv").write_text("frame,class,x,y,length,width,yaw\na,car,10,0,4,2,0\n")
    for name, x in (("near", 10.2), ("far", 30)):
        (tmp_path / f"{name}.csv").write_text(f"frame,class,x,y,length,width,yaw,score\na,car,{x},0,4,2,0,37\n")
    url = address(demo_url, *(tmp_path / f"{name}.csv" for name in ("labels", "near", "far")))
    for query, recall in (("", "1.000"), ("&range=[100,200]", "–")):
        viewer = visit(url + query)
        expect(viewer.metric("boxes.recall")).to_have_text(recall)
        for page in ("Metrics", "Failures", "Tune", "Compare", "Data"):
            viewer.go(page)
