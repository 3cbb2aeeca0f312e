#!/usr/bin/env python3
"""Races raytrace against Mitsuba 3 and prints the tables of docs/performance.md.

FOLDER holds views.json, which gives each room's `eye`, `target` and `fov`, and for each room
NAME/NAME.obj and NAME/NAME-matte.obj. Without FOLDER a room is generated.
In its place, both renderers can be given the same Mitsuba XML files. Each keeps its camera, shape
and materials, and gets the race's number of pixels, samples, depth and box filter.
It needs numpy, and for Mitsuba's side `pip install mitsuba`.

parts:
  speed    samples a second and time to equal noise, on every case
  process  from the command to a PNG at four times --spp, and loading, on the largest matte case
  cold     what an empty kernel cache adds, on the largest case
  large    time and memory for a generated PLY file
"""

import argparse
import json
import shlex
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import generate
from job import MAX_BOUNCES, Figures, Job
from ours import Raytrace
from table import Results, markdown

PARTS = ["speed", "process", "cold", "large"]
RELEASE_BUILD = Path(__file__).resolve().parent.parent / "target/release/raytrace"


def parse_arguments() -> argparse.Namespace:
    def names(text: str) -> list[str]:
        return [name for name in text.split(",") if name]

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("inputs", nargs="*", type=Path, metavar="FOLDER|XML")
    add("--raytrace", default=shlex.quote(str(RELEASE_BUILD)), help="the command; may use mpirun")
    add("--parts", type=names, default=PARTS, help="such as speed,cold; '' only prints --results")
    add("--cases", type=names, help="such as kitchen,sponza-matte")
    add("--only", choices=["raytrace", "mitsuba"], help="measure one side")
    add("--results", type=Path, help="a JSON file that is added to after each measurement")
    add("--resume", action="store_true", help="skip what --results already holds")
    add("--device", choices=["cuda", "cpu"], default="cuda")
    add("--size", default="1920x1080")
    add("--spp", type=int, default=64)
    add("--xml-bounces", type=int, default=MAX_BOUNCES, help="their max_depth less one")
    add("--repeats", type=int, default=3, help="renders for each figure, 2 or more")
    add("--samplers", type=names, default="independent,multijitter,ldsampler", help="Mitsuba's")
    add("--cpu-variants", type=names, default="llvm_ad_rgb,scalar_rgb", help="Mitsuba's")
    add("--triangles", type=int, default=100_000_000, help="of the large PLY file")
    arguments = parser.parse_args()
    if not set(arguments.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if arguments.repeats < 2:
        parser.error("noise needs --repeats of 2 or more")
    if len(arguments.inputs) > 1 and any(path.suffix != ".xml" for path in arguments.inputs):
        parser.error("name one folder, or XML files")
    return arguments


def find_jobs(arguments: argparse.Namespace, *inputs: Path) -> list[Job]:
    """`inputs` are one folder, or XML files."""
    settings = (arguments.size, arguments.spp, arguments.device, arguments.repeats)
    folder = inputs[0]
    if folder.suffix == ".xml":
        found = [Job(scene, {}, *settings, arguments.xml_bounces) for scene in inputs]
    else:
        found = [
            Job(scene, view, *settings)
            for name, view in json.loads((folder / "views.json").read_text()).items()
            for scene in sorted((folder / name).glob("*.obj"))
            if arguments.cases or (folder / name / f"{name}.obj").exists()
        ]
    jobs = {job.case: job for job in found}
    if not jobs or not set(arguments.cases or []) <= set(jobs):
        raise SystemExit(f"error: the cases are: {', '.join(jobs) or 'none'}")
    return [jobs[case] for case in arguments.cases or jobs]


def call_peer(function: str, *arguments: Any) -> Figures:
    import peer

    return dict(getattr(peer, function)(*arguments))


def mitsuba(function: str, *arguments: Any) -> Figures:
    """In a process of its own, so that it holds no memory or GPU while raytrace runs."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(call_peer, function, *arguments).result()


def measurements(
    arguments: argparse.Namespace, part: str, jobs: list[Job], ours: Raytrace
) -> Iterator[tuple[Job, str, Callable[[], Figures]]]:
    def largest(jobs: list[Job]) -> Job:
        return max(jobs, key=lambda job: job.scene.stat().st_size)

    def landscape(job: Job) -> Figures:
        generate.write_landscape(job.scene, arguments.triangles)
        return ours.large(job)

    variants = ["cuda_ad_rgb"] if arguments.device == "cuda" else arguments.cpu_variants
    if part == "speed":
        for job in jobs:
            yield job, "raytrace", partial(ours.speed, job)
            yield job, "mitsuba", partial(mitsuba, "speed", job, variants, arguments.samplers)
    elif part == "process":
        job = largest([job for job in jobs if job.scene.stem.endswith("-matte")] or jobs)
        job = replace(job, spp=4 * job.spp)
        yield job, "raytrace", partial(ours.process, job)
        yield job, "mitsuba", partial(mitsuba, "process", job, variants[0])
    elif part == "cold":
        yield largest(jobs), "raytrace", partial(ours.cold, largest(jobs))
    else:
        job = replace(jobs[0], scene=ours.scratch / "landscape.ply", view=generate.LANDSCAPE_VIEW)
        yield job, "raytrace", partial(landscape, job)


def race(arguments: argparse.Namespace, scratch: Path) -> Results:
    saved = arguments.results or scratch / "results.json"
    results: Results = json.loads(saved.read_text()) if saved.exists() else {}
    if not arguments.inputs:
        generate.write_room(scratch)
    jobs = find_jobs(arguments, *arguments.inputs or [scratch])
    ours = Raytrace(shlex.split(arguments.raytrace), scratch)
    jobs = [ours.in_own_shape(job) for job in jobs]
    for part in arguments.parts:
        for job, side, measure in measurements(arguments, part, jobs, ours):
            case, settings = job.case, f"{job.size}, {job.spp} spp, {job.device}"
            # Figures from other settings cannot be compared, so they go.
            known = results.get(part, {}).get(case, {}).items()
            sides = {name: figures for name, figures in known if figures["settings"] == settings}
            if arguments.only not in (None, side) or (arguments.resume and side in sides):
                continue
            sides[side] = measure() | {"settings": settings, "samples": job.samples}
            print(part, case, side, json.dumps(sides[side]), file=sys.stderr, flush=True)
            results.setdefault(part, {})[case] = sides
            draft = saved.with_suffix(".part")
            draft.write_text(json.dumps(results, indent=1))
            draft.replace(saved)
    return results


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print(markdown(race(parse_arguments(), Path(scratch))))
