import numpy as np
import pytest

from bevlens.metrics import evaluate

CAR, MANMADE, FREE = 0, 14, 16


def test_openocc_is_ranked_by_the_depth_of_its_rays(tmp_path):
    labels = np.full((200, 200, 16), FREE, np.int32)
    labels[:90], labels[115:, 97:103] = MANMADE, CAR
    predicted = labels.copy()
    predicted[115:118] = FREE  # the car's face lies 1.2 m too far ahead
    predicted[115:118, 97:103, 0] = labels[115:118, 97:103, 0]
    for folder in ("labels/scene/token", "predictions"):
        (tmp_path / folder).mkdir(parents=True)
    np.savez_compressed(tmp_path / "labels/scene/token/labels.npz", semantics=labels, instances=labels, flow=labels)
    np.savez_compressed(tmp_path / "predictions/token.npz", pred=predicted)
    files = tmp_path / "labels", tmp_path / "predictions"
    official = evaluate(*files, protocol="openocc", on_request=["rayiou"])["occupancy"].official
    classes = official.classes.dropna()
    assert classes.loc["manmade"].tolist() == [1, 1, 1, 1]
    assert classes.loc["car", "RayIoU@1"] < 0.3 < 0.6 < classes.loc["car", "RayIoU@2"]
    assert official.summary["RayIoU"] == pytest.approx(classes["RayIoU"].mean())
    assert official.caveat == "cast from a single origin"
