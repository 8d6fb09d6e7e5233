"""The Scene page's Save menu."""

import av
import numpy as np
from PIL import Image


def saved(viewer, label):
    with viewer.page.expect_download() as download:
        viewer.page.get_by_role("button", name=label).click()
    return download.value.path()


def test_the_view_is_saved_as_it_is_shown_and_stays_on_its_frame(visit, demo_url):
    viewer = visit(f'{demo_url}/?frame=avenue-1-001&dark=false&speed="2"')
    viewer.click("Save")
    with Image.open(saved(viewer, "This frame as PNG")) as picture:
        assert picture.size == (1920, 1080) and np.median(picture) > 200
    with av.open(saved(viewer, "This scene as MP4")) as video:
        frames = [frame.to_ndarray(format="gray") for frame in video.decode(video=0)]
        assert (len(frames), video.streams.video[0].average_rate) == (3, 2)
    assert (frames[0] != frames[1]).mean() > 0.1
    viewer.set("boxes.iou", 0.3)
    assert "frame=avenue-1-001" in viewer.page.url
