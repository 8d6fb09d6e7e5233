"""KITTI's sweeps and left colour camera, in folders beside the labels."""

from pathlib import Path

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.sensors import Camera
from bevlens.metrics.readers.boxes.kitti_columns import EGO_FROM_CAMERA, Calibration, calibration_of
from bevlens.metrics.readers.sensors.pictures import file_inside, first_file, picture_names
from bevlens.metrics.readers.sensors.recording import Recording, Sweep, camera_of


class KittiRecording(Recording):
    labels: Boxes

    def sweep(self, frame: int) -> Sweep | None:
        path = self.sweep_file(frame, self._folders("velodyne", "velodyne_reduced"))
        if not path or not (calibration := self._calibration(frame)):
            return None
        return Sweep(path, EGO_FROM_CAMERA @ calibration.camera_from_lidar, self.context.get("floats_per_point"))

    def cameras(self, frame: int) -> list[Camera]:
        if not (calibration := self._calibration(frame)):
            return []
        folders = [*self.named("pictures"), *self._folders("image_2", "image_02")]
        image = first_file(folders, picture_names(*self.stems(frame)))
        projection = calibration.image_from_camera @ EGO_FROM_CAMERA.T
        return [camera_of("Left colour camera", image, calibration.image_size, projection)]

    def _calibration(self, frame: int) -> Calibration | None:
        name = self.labels.origin.file_of(self.frames.ids[frame], self.frames.scene[frame]).name
        is_known = self.frames.ids[frame] in self.context.get("calibrations", {})
        return calibration_of(self.labels, frame) if is_known or file_inside(self._folders("calib")[0], name) else None

    def _folders(self, *names: str) -> list[Path]:
        """Beside the label folder, or under `training` beside a file of infos."""
        home = self.labels.origin.path.absolute().parent
        return [parent / name for parent in (home, home / "training") for name in names]
