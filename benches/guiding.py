#!/usr/bin/env python3
"""Measures what guiding gains: the time to equal noise with `--guiding off`, over that with it.

It renders generated rooms, which are lit through a window or filled with fog, and the cases of
FOLDER, which is laid out as for race.py. It needs numpy.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from job import Job
from ours import Raytrace
from race import RELEASE_BUILD, find_jobs
from table import cost, head, row, show

SCENE = """<scene version="3.0.0">
<integrator type="volpath"/>
<sensor type="perspective"><float name="fov" value="75"/>
<transform name="to_world"><lookat origin="1.5, 1.5, 2.8" target="-0.5, 1, 0" up="0, 1, 0"/>
</transform></sensor>
{}
</scene>"""
# The lowest and the highest corner of each.
WALLS = [
    ((-3, -0.2, -3), (3, 0, 3)),
    ((-3, 3, -3), (3, 3.2, 3)),
    ((-3, 0, -3.2), (3, 3, -3)),
    ((-3, 0, 3), (3, 3, 3.2)),
    ((3, 0, -3), (3.2, 3, 3)),
    ((-3.2, 0, -3), (-3, 1, 3)),
    ((-3.2, 2.2, -3), (-3, 3, 3)),
    ((-3.2, 1, -3), (-3, 2.2, -1.5)),
    ((-3.2, 1, 0), (-3, 2.2, 3)),
    ((-1, 0, -1.5), (0.2, 0.8, -0.5)),
]
UNIFORM_SKY = '<emitter type="constant"><rgb name="radiance" value="20"/></emitter>'
MAPPED_SKY = '<emitter type="envmap"><string name="filename" value="{}.pfm"/></emitter>'
FOG = """<bsdf type="null"/><medium type="homogeneous" name="interior">
<rgb name="sigma_t" value="0.4"/><rgb name="albedo" value="0.9"/></medium>"""


def box(low: tuple[float, ...], high: tuple[float, ...], inside: str) -> str:
    half, middle = (", ".join(map(str, (np.multiply(low, s) + high) / 2)) for s in (-1, 1))
    moves = f'<scale value="{half}"/><translate value="{middle}"/>'
    return f'<shape type="cube"><transform name="to_world">{moves}</transform>{inside}</shape>'


def write_rooms(folder: Path) -> dict[str, Path]:
    sky = np.ones((128, 256, 3), "<f4")
    sky[64:] = np.linspace(24, 10, 64)[:, None, None]
    for name, sun in [("overcast", 20), ("sunny", 2e5)]:
        sky[96:98, 63:65] = sun
        (folder / f"{name}.pfm").write_bytes(b"PF\n256 128\n-1\n" + sky.tobytes())
    paint = '<bsdf type="diffuse"><rgb name="reflectance" value="0.7"/></bsdf>'
    walls = "\n".join(box(low, high, paint) for low, high in WALLS)
    fog = box((-2.99, 0.01, -2.99), (2.99, 2.99, 2), FOG)
    rooms = {
        "A window under a uniform sky": UNIFORM_SKY,
        "Under an overcast map": MAPPED_SKY.format("overcast"),
        "Under a map with a sun behind the house": MAPPED_SKY.format("sunny"),
        "Under the uniform sky, with fog": UNIFORM_SKY + fog,
    }
    paths = {name: folder / f"room-{number}.xml" for number, name in enumerate(rooms)}
    for name, light in rooms.items():
        paths[name].write_text(SCENE.format(walls + light))
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("folder", nargs="?", type=Path, metavar="FOLDER")
    add("--raytrace", type=Path, default=RELEASE_BUILD, metavar="EXECUTABLE")
    add("--cases", type=lambda text: text.split(","), help="such as kitchen,sponza-matte")
    add("--device", choices=["cuda", "cpu"], default="cuda")
    add("--size", default="1920x1080")
    add("--spp", type=int, default=256)
    add("--repeats", type=int, default=2, help="2 or more")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        ours = Raytrace([str(options.raytrace.absolute())], Path(scratch))
        settings = (options.size, options.spp, options.device, options.repeats)
        jobs = {name: Job(it, {}, *settings) for name, it in write_rooms(Path(scratch)).items()}
        if options.folder:
            jobs |= {job.case: job for job in find_jobs(options, options.folder)}
        print(head("Case", "Seconds", "Noise x 1000", "Unguided", "Noise x 1000", "Means", "Gain"))
        for name, job in jobs.items():
            on, off = (
                ours.with_flags(f"--guiding={guiding}").speed(job)["samplers"]["sobol"]
                for guiding in ("on", "off")
            )
            figures = [value for it in (on, off) for value in (it["seconds"], 1000 * it["noise"])]
            figures += [on["mean"] / off["mean"], cost(off) / cost(on)]
            print(row(name, *(show(figure, 3) for figure in figures)), flush=True)


if __name__ == "__main__":
    main()
