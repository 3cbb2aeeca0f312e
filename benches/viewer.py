#!/usr/bin/env python3
"""Measures `raytrace view` from a client on loopback, for docs/viewer.md.

SCENE is a file, or a folder as race.py takes it, of which --room is shown in the view that its
views.json gives. Flags after `--` go to the viewer. A move's delay lasts until the first picture
that shows it or a later move has arrived; a browser adds its decoding and drawing.
"""

import argparse
import json
import math
import os
import shlex
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from viewer_client import Page, Picture, Viewer, run_copied, start

RELEASE_BUILD = Path(__file__).resolve().parent.parent / "target/release/raytrace"
# Moves a second: of a mouse, and while memory is watched.
DRAG_RATE = 60
FAST_RATE = 500
MEMORY_READINGS = 5


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("scene", type=Path, metavar="SCENE")
    add("--room", default="kitchen")
    add("--raytrace", default=shlex.quote(str(RELEASE_BUILD)), help="the command; may use mpirun")
    add("--device", choices=["cuda", "cpu"], default="cuda")
    add("--size", default="1280x720")
    add("--spp", type=int, default=1024, help="at which the resting picture is saved")
    add("--seconds", type=float, default=10, help="of the drag")
    add("--starts", type=int, default=10, help="moves that interrupt the sharpening")
    add("--moves", type=int, default=10_000, help="over which memory is watched")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    return parser.parse_args(words[:end], argparse.Namespace(flags=words[end + 1 :]))


def scene_words(scene: Path, room: str) -> list[str]:
    if not scene.is_dir():
        return [str(scene)]
    view = json.loads((scene / "views.json").read_text())[room]
    points = [f"--{key}={','.join(map(str, view[key]))}" for key in ("eye", "target")]
    return [str(scene / room / f"{room}.obj"), *points, f"--fov={view['fov']}"]


def swayed(view: dict[str, Any], serial: int) -> dict[str, Any]:
    """The eye goes round a circle of a tenth of its distance, and never is where it has been."""
    radius, angle = 0.1 * math.dist(view["eye"], view["target"]), serial / 20
    x, y, z = view["eye"]
    eye = [x + radius * math.sin(angle), y, z + radius * (math.cos(angle) - 1)]
    return {"eye": eye, "target": view["target"]} | ({"fov": view["fov"]} if view["fov"] else {})


def drag(
    page: Page, view: dict[str, Any], moves: int, rate: float
) -> tuple[list[Picture], list[float]]:
    """The pictures that the moves brought, and each move's delay."""
    first, last = page.serial + 1, page.serial + moves

    def send() -> list[float]:
        began, times = time.perf_counter(), []
        for move in range(moves):
            time.sleep(max(0, began + move / rate - time.perf_counter()))
            times.append(time.perf_counter())
            page.set(**swayed(view, first + move))
        return times

    pictures: list[Picture] = []
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        shown, arrivals = first - 1, []
        while shown < last:
            picture = page.receive()
            if page.errors:
                raise RuntimeError(page.errors)
            if picture and picture.header["serial"] > shown:
                arrivals += [picture.arrived_at] * (picture.header["serial"] - shown)
                shown = picture.header["serial"]
                pictures.append(picture)
    return pictures, [end - began for began, end in zip(sending.result(), arrivals, strict=True)]


def delays_text(delays: list[float]) -> str:
    ordered = sorted(1000 * delay for delay in delays)
    median, high = statistics.median(ordered), ordered[math.ceil(0.95 * len(ordered)) - 1]
    return f"median {median:.1f} ms, 95th percentile {high:.1f} ms, most {ordered[-1]:.1f} ms"


def measure_moving(page: Page, view: dict[str, Any], seconds: float) -> None:
    pictures, delays = drag(page, view, round(seconds * DRAG_RATE), DRAG_RATE)
    rate = (len(pictures) - 1) / (pictures[-1].arrived_at - pictures[0].arrived_at)
    print(f"pictures a second while moving: {rate:.1f}, of {DRAG_RATE} moves")
    print(f"from a move to its picture: {delays_text(delays)}")
    pictures.sort(key=lambda picture: picture.header["size"])
    least, median, most = (
        "{}x{} at {spp} spp".format(*header["size"], **header)
        for header in (pictures[place].header for place in (0, len(pictures) // 2, -1))
    )
    kilobytes = statistics.median(len(picture.jpeg) for picture in pictures) / 1000
    print(f"pictures while moving: median {median} and {kilobytes:.0f} kB; {least} to {most}")


def measure_starts(page: Page, view: dict[str, Any], count: int) -> None:
    delays = []
    for _ in range(count):
        page.wait(lambda: page.picture and not page.picture.header["is_draft"])
        # Into the next pass.
        time.sleep(0.03)
        delays += drag(page, view, 1, DRAG_RATE)[1]
    print(f"from a move that interrupts the sharpening: {delays_text(delays)}")


def measure_rest(viewer: Viewer, page: Page, view: dict[str, Any], command: list[str]) -> bool:
    """Returns whether the saved image has the bytes of the copied command's."""
    began = time.perf_counter()
    drag(page, view, 1, DRAG_RATE)
    picture = page.finished()
    header, seconds = picture.header, picture.arrived_at - began
    speed = math.prod(header["size"]) * header["spp"] / seconds / 1e6
    print(
        f"samples a second at rest: {speed:.3g} M from the move to {header['spp']} spp, in "
        f"{seconds:.2f} s; {header['samples_per_second'] / 1e6:.3g} M in the last pass"
    )
    saved = viewer.get("image.png")
    run_copied(command, header["command"])
    is_same = Path(saved.name).read_bytes() == saved.body
    print(f"the saved image has the copied command's bytes: {'yes' if is_same else 'NO'}")
    return is_same


def measure_memory(viewer: Viewer, page: Page, view: dict[str, Any], moves: int) -> None:
    readings, pictures = [viewer.resident_bytes()], 0
    for _ in range(MEMORY_READINGS):
        pictures += len(drag(page, view, moves // MEMORY_READINGS, FAST_RATE)[0])
        readings.append(viewer.resident_bytes())
    megabytes = ", ".join(f"{reading / 1e6:.1f}" for reading in readings)
    print(f"host memory over {moves} moves and {pictures} pictures: {megabytes} MB")


def main() -> None:
    arguments = parse_arguments()
    # The work is done in another folder.
    words = shlex.split(arguments.raytrace)
    command = [str(Path(word).resolve()) if Path(word).is_file() else word for word in words]
    flags = scene_words(arguments.scene.resolve(), arguments.room)
    flags += ["--size", arguments.size, "--spp", str(arguments.spp), "--device", arguments.device]
    folder = TemporaryDirectory()
    os.chdir(folder.name)
    with folder, start(command, flags + arguments.flags) as viewer:
        page = Page(viewer.url)
        view = page.view()
        page.finished()
        devices = ", ".join(worker["device"] for worker in page.news["workers"])
        print(f"{page.news['options']['title']} at {arguments.size} on {devices}")
        measure_moving(page, view, arguments.seconds)
        measure_starts(page, view, arguments.starts)
        is_same = measure_rest(viewer, page, view, command)
        measure_memory(viewer, page, view, arguments.moves)
    sys.exit(0 if is_same else 1)


if __name__ == "__main__":
    main()
