"""Lights a frame of the driving world, by day or night and in any weather, and photographs it."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from bevlens.demo_data.generator.noise import Floats, random_for, ripple
from bevlens.demo_data.generator.occupancy import Grid
from bevlens.demo_data.generator.pictures.meshes import Mesh, joined, rgb_of
from bevlens.demo_data.generator.pictures.raster import HEIGHT_PX, HORIZON_PX, MOUNT_HEIGHT_M, WIDTH_PX, Camera
from bevlens.demo_data.generator.pictures.road_users import road_users
from bevlens.demo_data.generator.pictures.scenery import scenery_of
from bevlens.demo_data.generator.rays import Indices
from bevlens.demo_data.generator.world import Scene

_SIZE = (WIDTH_PX, HEIGHT_PX)
_FINE = 2  # edges are drawn this much finer, then averaged
_COARSE = 4  # the sky and the light on the ground are smooth, and worked out at every fourth pixel
_SIGHT_M = 190.0
_SUN = np.array([-0.45, -0.5, 0.74])
_LAMPLIGHT = rgb_of("#ffd58a")


class Light(NamedTuple):
    zenith: str
    horizon: str
    cloud: str
    ambient: tuple[float, float, float]
    sun: tuple[float, float, float]
    haze_m: float


_LIGHTS = {
    ("day", "clear"): Light("#3f86d8", "#cfe3f2", "#ffffff", (0.66, 0.7, 0.79), (0.56, 0.5, 0.36), 420),
    ("day", "cloudy"): Light("#7f9fc4", "#dde3e8", "#eef0f2", (0.76, 0.78, 0.82), (0.3, 0.29, 0.25), 300),
    ("day", "rain"): Light("#66727f", "#a9b2ba", "#8f99a3", (0.6, 0.63, 0.68), (0.14, 0.14, 0.14), 110),
    ("night", "clear"): Light("#070d24", "#2b3560", "#1d2648", (0.27, 0.3, 0.43), (0.14, 0.14, 0.16), 260),
    ("night", "cloudy"): Light("#0d1226", "#383856", "#292c47", (0.28, 0.3, 0.42), (0.13, 0.13, 0.14), 200),
    ("night", "rain"): Light("#0e1322", "#30374d", "#22283a", (0.26, 0.29, 0.4), (0.11, 0.11, 0.13), 110),
}


@dataclass(frozen=True)
class View:
    """Per pixel: the class id (0 is sky) and the row of the object table (-1 for none)."""

    class_ids: Grid
    owners: Indices


class Stage:
    """One frame's meshes in the ego frame, lit once for all cameras."""

    def __init__(self, scene: Scene, step: int, objects: pd.DataFrame) -> None:
        self._scene, self._step, self._pose = scene, step, scene.pose(step)
        self._is_night, self._is_wet = scene.light == "night", scene.weather[step] == "rain"
        self._light = _LIGHTS[scene.light, scene.weather[step]]
        self._sun = np.append(_SUN[:2] @ self._pose.rotation, _SUN[2])
        x, y = self._pose.to_ego(np.zeros(2))
        self._ground, scenery = (mesh.placed(x, y, -self._pose.yaw_rad) for mesh in scenery_of(scene))
        in_sight = np.hypot(scenery.corners[..., 0], scenery.corners[..., 1]).min(axis=1) < _SIGHT_M
        self._solids = joined([scenery[in_sight], road_users(objects)])
        self._glow = self._solids.glow[:, None] * self._is_night
        self._lamps = np.where(self._glow < 1, _LAMPLIGHT, self._solids.rgb) * self._glow
        self._colours = np.maximum(self._lit(self._solids), self._lamps)

    def view(self, camera: Camera) -> View:
        world = joined([self._ground, self._solids])
        seen = camera.sees(world.corners)
        return View(np.append(world.class_id, 0)[seen].astype(np.uint8), np.append(world.owner, -1)[seen])

    def photograph(self, camera: Camera) -> Image.Image:
        picture = self._sky(camera)
        picture.paste(self._floor(camera), (0, HORIZON_PX))
        seen = camera.sees(self._solids.corners, _FINE)
        solids = _painted(seen, self._colours).reduce(_FINE)
        picture.paste(solids, mask=solids)
        if self._is_night:
            lamps = _painted(seen[::_FINE, ::_FINE], self._lamps * self._glow**2).convert("RGB")
            picture = ImageChops.screen(picture, lamps.filter(ImageFilter.GaussianBlur(5)))
        if self._is_wet:
            self._add_rain(picture, camera)
        return picture

    def _lit(self, mesh: Mesh) -> Floats:
        first, second, third = mesh.corners.transpose(1, 0, 2)
        centres, normals = (first + second + third) / 3, np.cross(second - first, third - first)
        facing = np.sign((normals * ([0, 0, MOUNT_HEIGHT_M] - centres)).sum(axis=1, keepdims=True))
        normals *= facing / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
        light = (1 + 0.16 * normals[:, 2:] + 0.06 * normals[:, :1]) * self._light.ambient
        light += np.maximum(normals @ self._sun, 0)[:, None] * self._light.sun + self._headlights(centres)
        haze = self._haze(centres)
        return np.asarray(mesh.rgb * light * (1 - haze) + haze * rgb_of(self._light.horizon))

    def _haze(self, points: Floats) -> Floats:
        return np.asarray(1 - np.exp(-np.linalg.norm(points, axis=-1, keepdims=True) / self._light.haze_m))

    def _headlights(self, points: Floats) -> Floats:
        """The ego vehicle's beam, and enough light around it to make out its neighbours."""
        x, y, z = np.moveaxis(points, -1, 0)
        beam = np.exp(-((y / (1.2 + 0.25 * np.abs(x))) ** 2) - ((x - 11) / 15) ** 2 - (z / 2.5) ** 2) * (x > 0)
        around = 0.3 * np.exp(-np.hypot(x, y) / 25 - z / 5)
        return np.asarray((0.75 * beam + around)[..., None] * [1, 0.9, 0.68] * self._is_night)

    def _sky(self, camera: Camera) -> Image.Image:
        rays = _coarse_rays(camera)
        height = np.maximum(rays[..., 2:], 0) / np.linalg.norm(rays, axis=-1, keepdims=True)
        zenith, horizon, cloud = map(rgb_of, self._light[:3])
        rgb = zenith + (horizon - zenith) * np.exp(-4.5 * height)
        overhead = rays[..., :2] @ self._pose.rotation.T / (np.abs(rays[..., 2:]) + 0.12)
        rng = random_for(self._scene.name, "clouds")
        cover = np.clip(0.5 * ripple(rng, overhead, 5) + 0.16 * ripple(rng, overhead, 1.4) - 0.15, 0, 0.85)
        return _smooth(rgb + (cloud - rgb) * cover[..., None] * np.minimum(8 * height, 1))

    def _floor(self, camera: Camera) -> Image.Image:
        """The picture below the horizon, without what stands on the ground."""
        rays = _coarse_rays(camera)
        points = camera.camera_to_ego[:3, 3] + rays * MOUNT_HEIGHT_M / np.maximum(-rays[..., 2:], 1e-3)
        points[..., 2] = 0
        haze = self._haze(points)
        shade = (np.array(self._light.ambient) + self._headlights(points)) * (1 - haze) * (1 - 0.2 * self._is_wet)
        sunlit = shade + self._sun[2] * np.array(self._light.sun) * (1 - haze)
        corners = self._solids.corners
        shadows = self._cover(camera, corners - corners[..., 2:] * self._sun / self._sun[2], 0.8)
        under_vehicles = self._cover(camera, corners[self._solids.owner >= 0] * [1, 1, 0], 1.6)
        # Light is stored at half strength, as it may exceed 1.
        light = Image.composite(_smooth(127 * shade), _smooth(127 * sunlit), shadows)
        light = Image.composite(_smooth(60 * shade), light, under_vehicles)
        ground = _painted(camera.sees(self._ground.corners, _FINE), self._ground.rgb).convert("RGB").reduce(_FINE)
        half = ImageChops.multiply(ground, light)
        floor = ImageChops.add(ImageChops.add(half, half), _smooth(haze * rgb_of(self._light.horizon)))
        if self._is_wet:
            mirrored = _painted(camera.sees(corners * [1, 1, -1]), self._colours + 1.5 * self._lamps)
            sky = Image.new("RGB", _SIZE, self._light.horizon)
            sky.paste(mirrored, mask=mirrored)
            floor = Image.blend(floor, sky.filter(ImageFilter.GaussianBlur((2, 7))), 0.33)
        return floor.crop((0, HORIZON_PX, *_SIZE))

    def _cover(self, camera: Camera, corners: Floats, blur_px: float) -> Image.Image:
        covered = (camera.sees(corners) >= 0).astype(np.uint8) * 255
        return Image.fromarray(covered).filter(ImageFilter.BoxBlur(blur_px))

    def _add_rain(self, picture: Image.Image, camera: Camera) -> None:
        rng, pen = random_for(self._scene.name, self._step, camera.name), ImageDraw.Draw(picture, "RGBA")
        for x, y, length in rng.uniform([0, -20, 12], [WIDTH_PX, HEIGHT_PX, 30], (70, 3)).tolist():
            pen.line((x, y, x - 0.15 * length, y + length), fill=(220, 228, 240, 42))


@cache
def _coarse_rays(camera: Camera) -> Floats:
    return camera.rays()[_COARSE // 2 :: _COARSE, _COARSE // 2 :: _COARSE]


def _smooth(rgb: Floats) -> Image.Image:
    return Image.fromarray(rgb.clip(0, 255).astype(np.uint8)).resize(_SIZE, Image.Resampling.BILINEAR)


def _painted(seen: NDArray[np.int32], rgb: Floats) -> Image.Image:
    """Each pixel in its triangle's colour, and transparent where there is none."""
    palette = np.zeros((len(rgb) + 1, 4), np.uint8)
    palette[:-1, :3], palette[:-1, 3] = rgb.clip(0, 255), 255
    return Image.fromarray(palette.view(np.uint32)[:, 0].take(seen)[..., None].view(np.uint8))
