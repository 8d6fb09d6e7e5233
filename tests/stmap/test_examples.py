import numpy as np
import pytest
from PIL import Image

from bevlens.metrics.runtime.errors import InputError
from bevlens.metrics.stmap.examples import read_examples


def save(path, width, size=8):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.tile(np.arange(size) < width, (size, 1)).astype(np.uint8) * 255).save(path)


@pytest.fixture
def folders(tmp_path):
    for name, width in (("2", 2), ("10", 3)):
        save(tmp_path / "tiles" / f"{name}.BMP", width)
        save(tmp_path / "masks" / f"{name}.png", width)
    (tmp_path / "masks" / "notes.txt").touch()
    return tmp_path / "tiles", tmp_path / "masks"


def test_tiles_and_masks_are_paired_by_name(folders):
    examples = read_examples(*folders)
    assert [each.vehicles.sum() for each in examples] == [16, 24]
    assert all((each.vehicles == (each.pixels[..., 0] > 0)).all() for each in examples)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("tiles/3.png", 8, "has no mask named 3"),
        ("masks/3.png", 8, "has no tile named 3"),
        ("tiles/2.png", 8, "has the same name as 2"),
        ("masks/2.png", 9, "2.png: the mask is 9 x 9 pixels"),
    ],
)
def test_a_file_without_its_partner_is_named(folders, tmp_path, name, size, message):
    save(tmp_path / name, 2, size)
    with pytest.raises(InputError, match=message):
        read_examples(*folders)


def test_masks_without_vehicles_are_refused(folders):
    for mask in folders[1].glob("*.png"):
        save(mask, 0)
    with pytest.raises(InputError, match="nothing to learn"):
        read_examples(*folders)
