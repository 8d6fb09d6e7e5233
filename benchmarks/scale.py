"""Every interface on tiny, validation-size and tenfold inputs, on other shapes, and on trainval tables."""

import sys
from pathlib import Path

from benchmarks import synthetic
from benchmarks.harness import BEVLENS, Process, generated, note, timed_process, within
from benchmarks.maps import write_maps
from benchmarks.pages import slider_seconds

TRAINVAL_SAMPLES, SWEEPS = 34_149, 76
IN_PYTHON = "import sys; from bevlens.metrics import evaluate; evaluate(*sys.argv[1:]).to_dict()"


def run(frames: int = 6000, seed: int = 0) -> None:
    _evaluated(_boxes(2, seed))  # compiles the kernels
    _evaluated(_maps(2, seed))
    note("bevlens --help", _cost(timed_process(BEVLENS, "--help")))
    for name, inputs in (("Boxes in Parquet", _boxes), ("Map lines in MapTR's JSON", _maps)):
        tiny, usual, tenfold = (_evaluated(inputs(count, seed)) for count in (2, frames, 10 * frames))
        note(f"{name}, 2 frames, command line", _cost(tiny))
        note(
            f"{name}, {frames:,} frames, Python",
            _cost(timed_process(sys.executable, "-c", IN_PYTHON, *inputs(frames, seed))),
        )
        within(f"{name}, {10 * frames:,} frames, command line (a tenth of them)", tenfold.seconds, usual.seconds, 12)
        within("The same, peak memory", tenfold.peak_mb, usual.peak_mb, 12, "MB")
    tiny_s, usual_s, tenfold_s = (slider_seconds([*_boxes(n, seed)], "boxes.iou") for n in (2, frames, 10 * frames))
    note("Scene, 2 frames: IoU slider to repaint", f"{tiny_s:.2g} s")
    within(f"Scene, {10 * frames:,} frames: IoU slider to repaint (a tenth of them)", tenfold_s, usual_s, 12)
    crowded = _boxes(max(frames // 10, 1), seed, labelled=350, predicted=3000)
    note(f"Boxes, {frames // 10:,} crowded frames of 350 labels and 3,000 predictions", _cost(_evaluated(crowded)))
    note(f"Boxes, {frames:,} frames with 100 classes", _cost(_evaluated(_boxes(frames, seed, classes=100))))

    samples = TRAINVAL_SAMPLES * frames // 6000
    folder = generated(
        f"trainval-{samples}-{seed}",
        lambda to: synthetic.write_nuscenes(to, samples, seed, scored=frames, sweeps=SWEEPS),
    )
    trainval = _evaluated((folder, folder / "results.json"))
    what = f"nuScenes tables of {samples:,} samples and {samples * (1 + SWEEPS):,} poses, in {trainval.seconds:.0f} s"
    within(f"{what}: peak memory (4 GB)", trainval.peak_mb, 4096, 1, "MB")


def _evaluated(files: tuple[Path, Path]) -> Process:
    return timed_process(BEVLENS, "eval", *files, "--json", "-")


def _cost(process: Process) -> str:
    return f"{process.seconds:.2g} s, {process.peak_mb:,.0f} MB"


def _boxes(frames: int, seed: int, **shape: int) -> tuple[Path, Path]:
    names = ("labels.parquet", "predictions.parquet")

    def write(folder: Path) -> None:
        for name, table in zip(names, synthetic.boxes(frames, seed, **shape), strict=True):
            table.to_parquet(folder / name)

    folder = generated("-".join(map(str, ("boxes", frames, *shape.values(), seed))), write)
    return folder / names[0], folder / names[1]


def _maps(frames: int, seed: int) -> tuple[Path, Path]:
    folder = generated(f"lines-{frames}-{seed}", lambda to: write_maps(to, synthetic.frame_ids(frames), seed))
    return folder / "map_labels.json", folder / "map_predictions.json"
