import io
import struct

import numpy as np
import pytest
from PIL import Image
from sensor_sets import bare_labels, save_picture, sensors_of

from bevlens.metrics.geometry.projection import projected_points
from bevlens.metrics.readers.sensors.declared import declared_cameras
from bevlens.metrics.readers.sensors.photographs import cropped, shrunk
from bevlens.metrics.readers.sensors.pictures import picture_size
from bevlens.metrics.readers.sensors.sweeps import read_points
from bevlens.metrics.runtime.errors import InputError

FRONT = {
    "pictures": "front/{frame}.jpg",
    "intrinsics": [[1000, 0, 800], [0, 1000, 450], [0, 0, 1]],
    "camera_to_ego": [[0, 0, 1, 2], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1]],
}
ROWS = np.array([[9, 1, 2, 3], [9, np.nan, np.nan, np.nan], [9, -4, 5.5, 6]], "<f4")  # intensity comes first
TEXT = b"9 1 2 3\n9 nan nan nan\n9 -4 5.5 6\n"
PCD = b"# a sweep\nVERSION 0.7\nFIELDS intensity x y z\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 3\nHEIGHT 1\n"
PCD += b"VIEWPOINT 0 0 0 1 0 0 0\nPOINTS 3\nDATA %b\n"
PLY = b"ply\nformat %b 1.0\ncomment a sweep\nelement vertex 3\nproperty float intensity\n"
PLY += b"property float x\nproperty float y\nproperty float z\nend_header\n"
# Compressed, a file holds one field after another. LZF stores 24 bytes as they are behind the byte 23.
LZF = b"".join(b"\x17" + half.tobytes() for half in ROWS.T.reshape(2, 6))
SWEEPS = {
    "ascii.pcd": PCD % b"ascii" + TEXT,
    "windows.pcd": (PCD % b"ascii" + TEXT).replace(b"\n", b"\r\n"),
    "typed.PCD": PCD.replace(b"COUNT 1 1 1 1\n", b"") % b"ascii" + TEXT.replace(b" ", b"\t").replace(b"\n", b" \n"),
    "binary.pcd": PCD % b"binary" + ROWS.tobytes(),
    "compressed.pcd": PCD % b"binary_compressed" + struct.pack("<II", len(LZF), 48) + LZF,
    "ascii.ply": PLY % b"ascii" + TEXT,
    "windows.ply": (PLY % b"ascii" + TEXT).replace(b"\n", b"\r\n"),
    "little.ply": PLY % b"binary_little_endian" + ROWS.tobytes(),
    "big.ply": PLY % b"binary_big_endian" + ROWS.astype(">f4").tobytes(),
}


@pytest.mark.parametrize("name", SWEEPS)
def test_point_cloud_files_give_their_points(tmp_path, name):
    (tmp_path / name).write_bytes(SWEEPS[name])
    frame = name.partition(".")[0]
    points = sensors_of(bare_labels(tmp_path, [frame]), {"lidar": tmp_path}).lidar(frame)
    assert points.tolist() == [[1, 2, 3], [-4, 5.5, 6]]


@pytest.mark.parametrize("name", SWEEPS)
def test_a_point_cloud_cut_short_anywhere_is_refused(tmp_path, name):
    for length in range(len(SWEEPS[name]) - 4):
        (tmp_path / name).write_bytes(SWEEPS[name][:length])
        with pytest.raises(InputError, match=name):
            read_points(tmp_path / name)


def test_a_sweep_is_read_again_when_it_changes(tmp_path):
    sensors = sensors_of(bare_labels(tmp_path, ["a"]), {"lidar": tmp_path})
    np.save(tmp_path / "a.npy", np.ones((1, 3)))
    assert sensors.lidar("a") is sensors.lidar("a")
    np.save(tmp_path / "a.npy", np.ones((2, 3)))
    assert len(sensors.lidar("a")) == 2


def test_a_folder_of_sweeps_that_fits_no_frame_is_named(tmp_path):
    np.save(tmp_path / "a_lidar.npy", np.ones((1, 3)))
    with pytest.raises(InputError, match=r"labels\.lidar: no frame has a sweep.*a_lidar\.npy"):
        sensors_of(bare_labels(tmp_path, ["a", "b"]), {"lidar": tmp_path}).lidar("a")
    np.save(tmp_path / "b.npy", np.ones((1, 3)))
    assert sensors_of(bare_labels(tmp_path, ["a", "b"]), {"lidar": tmp_path}).lidar("a") is None


def declared(tmp_path, ids, scenes=None, **changes):
    labels = bare_labels(tmp_path, ids, scenes)
    table = FRONT | changes
    return sensors_of(labels, cameras={"front": table | {"pictures": f"{tmp_path}/{table['pictures']}"}})


def test_a_declared_camera_projects_as_declared(tmp_path):
    image = save_picture(tmp_path / "front/a.jpg", (1600, 880))
    sensors, point = declared(tmp_path, ["a", "b"]), np.array([[12.0, 2, 1.5]])
    (camera,), (absent,) = sensors.cameras("a"), sensors.cameras("b")
    assert (camera.image, camera.size, absent.image, absent.size) == (image, (1600, 880), None, (1600, 900))
    assert projected_points(point, camera)[0] == pytest.approx([600, 450])
    (bent,) = declared(tmp_path, ["a"], distortion=[-0.5, 0, 0, 0, 0]).cameras("a")
    assert projected_points(point, bent)[0] == pytest.approx([604, 450])


@pytest.mark.parametrize(
    ("pattern", "name"), [("{scene}/front_{frame}.jpg", "y/front_1.jpg"), ("front/{frame}.jpg", "front/y/1.jpg")]
)
def test_frames_that_share_an_id_have_their_own_pictures(tmp_path, pattern, name):
    image, sensors = save_picture(tmp_path / name), declared(tmp_path, ["1", "1"], ["x", "y"], pictures=pattern)
    assert [sensors.cameras(frame)[0].image for frame in ("x/1", "y/1")] == [None, image]


def test_a_pattern_that_finds_no_picture_is_refused(tmp_path):
    save_picture(tmp_path / "private.jpg")
    (tmp_path / "front").mkdir()
    with pytest.raises(InputError, match=r"cameras\.front\.pictures: no frame has a picture.*a\.jpg"):
        declared(tmp_path, ["a", "../private"]).cameras("a")


@pytest.mark.parametrize(
    ("key", "value", "problem"),
    [
        ("pictures", "front", "holds {frame}"),
        ("pictures", "{frame}_{camera}.jpg", "only the placeholders"),
        ("pictures", "front/{frame}", "must end in"),
        ("intrinsic", 1, "Did you mean intrinsics"),
        ("intrinsics", None, "is missing"),
        ("intrinsics", [1000, 1000, 800, 450], "3 rows of 3 numbers, not 4"),
        ("intrinsics", [[1, 2, 3], [4]], "3 rows of 3"),
        ("intrinsics", np.transpose(FRONT["intrinsics"]).tolist(), "transposed"),
        ("intrinsics", [[0.8, 0, 0.5], [0, 1.4, 0.5], [0, 0, 1]], "in pixels"),
        ("camera_to_ego", np.transpose(FRONT["camera_to_ego"]).tolist(), "transposed"),
        ("camera_to_ego", np.diag([1, -1, 1, 1]).tolist(), "mirroring"),
        ("distortion", [0.1], "4, 5 or 8"),
        ("distortion", [np.nan, 0, 0, 0], "not finite"),
    ],
)
def test_a_wrong_declaration_names_its_key(key, value, problem):
    table = {name: each for name, each in (FRONT | {key: value}).items() if each is not None}
    with pytest.raises(InputError, match=rf"cameras\.front\.{key}: .*{problem}"):
        declared_cameras({"front": table}, None)


def opened(jpeg):
    return Image.open(io.BytesIO(jpeg))


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_photographs_are_shrunk_and_cropped_in_the_right_place(tmp_path, name):
    picture = Image.new("RGB", (1601, 899), "blue")
    picture.paste("red", (1000, 400, 1400, 700))
    picture.save(tmp_path / name)
    assert [opened(shrunk(path, 400)).size for path in [tmp_path / name] * 2] == [(400, 225)] * 2
    assert opened(shrunk(tmp_path / name, 4000)).size == (1601, 899)
    crop = np.asarray(opened(cropped(tmp_path / name, (800, 400, 1200, 700), 100)))
    assert crop.shape == (75, 100, 3)
    assert crop[2:-2, :47, 0].max() < 60 < 200 < crop[2:-2, 53:, 0].min()


def test_a_damaged_photograph_is_a_message(tmp_path):
    path = save_picture(tmp_path / "a.jpg", (400, 400))
    shrunk(path, 100)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match=r"a\.jpg"):
        shrunk(path, 100)


@pytest.mark.parametrize("line", [b"proprety float intensity", b"property floatintensity", b"float intensity"])
def test_a_garbled_property_does_not_shift_the_columns(tmp_path, line):
    (tmp_path / "a.ply").write_bytes(SWEEPS["ascii.ply"].replace(b"property float intensity", line))
    with pytest.raises(InputError, match=line.decode()):
        read_points(tmp_path / "a.ply")


def test_a_photograph_is_turned_upright_as_its_labels_are(tmp_path):
    picture, exif = Image.new("RGB", (200, 100), "blue"), Image.Exif()
    picture.paste("red", (0, 0, 100, 100))
    exif[274] = 6  # its left edge is the top
    picture.save(tmp_path / "a.jpg", exif=exif)
    assert picture_size(tmp_path / "a.jpg") == (100, 200)
    red = np.asarray(opened(cropped(tmp_path / "a.jpg", (0, 50, 100, 150), 100)))[..., 0]
    assert red[53:].max() < 60 < 200 < red[:47].min()
