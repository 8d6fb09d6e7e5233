"""Writes the synthetic demo: `python -m bevlens.demo_data.generator [FOLDER]`."""

import argparse
from pathlib import Path

from bevlens.demo_data import SETS
from bevlens.demo_data.generator import camera, driving, freeway, scenes


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bevlens.demo_data.generator", description="Write the demo sets.")
    parser.add_argument("folder", nargs="?", type=Path, default=SETS, help="default: the package's own sets")
    folder = parser.parse_args().folder
    drives = scenes.drives()
    driving.write(folder / "driving", [*drives, *scenes.clips()])
    camera.write(folder / "camera", drives)
    freeway.write(folder / "traffic")


if __name__ == "__main__":
    main()
