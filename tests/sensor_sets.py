"""Helpers for the tests of sensor files."""

from types import SimpleNamespace

from PIL import Image

from bevlens.metrics.data.frames import Frames
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.readers.recognition import read
from bevlens.metrics.readers.sensors.rig import Sensors
from bevlens.metrics.readers.source import Source


def labels_at(path):
    return read(Source(path, is_labels=True))[0]


def save_picture(path, size=(8, 6)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size).save(path)
    return path


def bare_labels(path, ids, scenes=None, task="boxes"):
    return SimpleNamespace(frames=Frames.of(ids, scenes), origin=Origin(path, "", task))


def sensors_of(labels, companions=None, cameras=None):
    return Sensors(labels, SimpleNamespace(companions=companions or {}, cameras=cameras or {}, file=None))
