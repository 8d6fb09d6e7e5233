"""mmdet3d's infos: those of 0.x for nuScenes and Lyft, and those of 1.x."""

from dataclasses import replace

from bevlens.metrics.data.boxes import Boxes
from bevlens.metrics.data.origin import Origin
from bevlens.metrics.data.poses import pose_matrices
from bevlens.metrics.readers.boxes import toolkit_entries as toolkit
from bevlens.metrics.readers.boxes.kitti_columns import IMAGE_SIZE, TYPES, Calibration
from bevlens.metrics.readers.boxes.toolkit_entries import SIZE, YAW, Entry, Pickled, names_of, numbers
from bevlens.metrics.readers.conventions import CLASS_NAMES, by_number
from bevlens.metrics.readers.source import Source
from bevlens.metrics.runtime.errors import InputError

FORMAT = "mmdet3d infos"


def old_infos(infos: object, source: Source) -> Boxes:
    def entry(info: Pickled) -> Entry:
        world_from_ego, ego_from_lidar = (
            pose_matrices(numbers(info[f"{name}_translation"], 1, 3), numbers(info[f"{name}_rotation"], 1, 4))[0]
            for name in ("ego2global", "lidar2ego")
        )
        return toolkit.nuscenes_entry(info, 1e-6 * float(info["timestamp"]), world_from_ego, ego_from_lidar)

    entries = toolkit.parsed(infos, entry, source)
    is_old = toolkit.has_old_boxes(entries, default=False)
    entries = toolkit.parsed(
        entries, lambda each: toolkit.in_world(toolkit.standard(each) if is_old else each, False), source
    )
    # Lyft's infos count no points.
    protocol = "nuscenes" if "lidar_points" in entries[0].extra and toolkit.has_nuscenes_classes(entries) else None
    origin = Origin(source.path, FORMAT, "boxes", protocol, lists_frames=True)
    return toolkit.table_of(entries, origin, "world", has_old_boxes=is_old, floats_per_point=toolkit.NUSCENES_FLOATS)


def new_infos(content: Pickled, source: Source) -> Boxes:
    about = content.get("metainfo")
    about = about if isinstance(about, dict) else {}
    data_set = str(about.get("dataset", about.get("DATASET", ""))).lower()
    if data_set == "waymo":
        raise InputError("mmdet3d scores Waymo against gt.bin, not against its infos. Give that file.", source.path)
    named, floats = _class_names(about, data_set), set()

    def entry(info: Pickled) -> Entry:
        boxes, lidar = info["instances"], info.get("lidar_points", {})
        columns = {name: [box[name] for box in boxes] for name in (boxes[0] if boxes else ())}
        is_camera = "Tr_velo_to_cam" in lidar
        lookup = named | {"-1": "DontCare" if is_camera else "other"}
        written = names_of([box["bbox_label_3d" if "bbox_label_3d" in box else "bbox_label"] for box in boxes])
        sweep = toolkit.path_of(lidar.get("lidar_path", ""))
        floats.add(int(lidar.get("num_pts_feats", 0)))
        found = Entry(
            str(info["token"] if "token" in info else toolkit.stem_of(sweep) or info["sample_idx"]),
            [lookup.get(number, number) for number in written],
            toolkit.box_values([box["bbox_3d"] for box in boxes], velocity=columns.get("velocity")),
            extra=toolkit.point_counts(columns if boxes else {"num_lidar_pts": [], "num_radar_pts": []}),
            sweep=sweep,
        )
        if is_camera:
            return _kitti_info(info, found)
        is_like_nuscenes = data_set in ("nuscenes", "lyft") or ("token" in info and "ego2global" in info)
        # mmdet3d's box class, which a custom data set fills as it is, takes z for the floor.
        return _nuscenes_info(info, found) if is_like_nuscenes else toolkit.lifted(found)

    entries = toolkit.parsed(content.get("data_list"), entry, source)
    if len({each.id for each in entries}) < len(entries) == len({each.sweep for each in entries}):
        entries = [replace(each, scene=each.sweep.rpartition("/")[0]) for each in entries]
    in_world = entries[0].world_from_ego is not None
    is_nuscenes = in_world and data_set in ("nuscenes", "") and toolkit.has_nuscenes_classes(entries)
    origin = Origin(
        source.path,
        FORMAT,
        "boxes",
        "kitti" if entries[0].calibration else "nuscenes" if is_nuscenes else None,
        lists_frames=True,
        warnings=(toolkit.NO_RACKS,) if is_nuscenes else (),
        z_is_floor=not in_world,
    )
    context = {CLASS_NAMES: named, **({"floats_per_point": max(floats)} if max(floats) else {})}
    return toolkit.table_of(entries, origin, "world" if in_world else "ego", (), **context)


def _class_names(about: Pickled, data_set: str) -> dict[str, str]:
    listed = about.get("categories", about.get("classes"))
    if isinstance(listed, dict):
        return {str(number): str(name) for name, number in listed.items()}
    if isinstance(listed, list | tuple):
        return by_number(list(map(str, listed)))
    return by_number(TYPES if data_set == "kitti" else toolkit.CLASS_ORDER.get(data_set, ()))


def _nuscenes_info(info: Pickled, boxes: Entry) -> Entry:
    entry = replace(
        boxes,
        time_s=float(info["timestamp"]),
        world_from_ego=numbers(info["ego2global"], 4, 4),
        ego_from_lidar=numbers(info["lidar_points"]["lidar2ego"], 4, 4),
    )
    return toolkit.in_world(entry, yaw_is_projected=False)


def _kitti_info(info: Pickled, boxes: Entry) -> Entry:
    camera, values = info["images"]["CAM2"], boxes.values
    columns = {name: [box[name] for box in info["instances"]] for name in ("truncated", "occluded", "alpha", "bbox")}
    places = {"location": values[:, :3], "dimensions": values[:, SIZE], "rotation_y": values[:, YAW]}
    size = (float(camera.get("width", IMAGE_SIZE[0])), float(camera.get("height", IMAGE_SIZE[1])))
    return replace(
        boxes,
        values=toolkit.kitti_values(columns | places, 1.0),
        calibration=Calibration(numbers(camera["lidar2cam"], 4, 4), numbers(camera["cam2img"], -1, 4)[[0, 1, 2]], size),
    )
