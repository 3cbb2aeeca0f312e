#!/usr/bin/env python3
"""Checks on a real GPU what the tests can check only on the CPU. Exits 1 if anything fails.
It needs numpy.

parts:
  bytes      the CPU, and the GPU alone and on 1, 2 and 5 ranks, write the same file, also where
             sums saturate
  guides     so they do where paths are guided, also with little memory and after faults
  frames     so do a turntable with labels, and a batch that needs the general kernels, also after
             every --inject kind
  large      so does a tree from the GPU, whole, in chunks, paged or swapped; a wrong one is caught
  sanitizer  compute-sanitizer finds nothing in a render, a guide, a build, a paged scene,
             instances, and the models and media of Mitsuba and pbrt
  faults     every --inject kind, a killed device process and a stopped rank change no byte
  flips      each flipped bit in a result or in the uploaded scene is caught
  waiting    what a hanging start costs; the only worker may pause; a late rank is reported
"""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import assets
import generate
from job import Figures

PARTS = ["bytes", "guides", "frames", "large", "sanitizer", "faults", "flips", "waiting"]
ROOT = Path(__file__).resolve().parent.parent
FEATURES = shlex.quote(str(ROOT / "scenes/features.toml"))
INSTANCES = shlex.quote(str(ROOT / "scenes/instances.toml"))
GUIDED = shlex.quote(str(ROOT / "scenes/cornell.obj"))
KINDS = ["init-fail", "init-hang", "crash", "hang", "zeros", "wrong", "slow"]
KINDS += ["flip-result", "flip-scene"]
SMALL = f"{FEATURES} --device cuda --size 320x180 --spp 64"
# Long enough for two ranks to take part.
LONG = f"{FEATURES} --device cuda --size 640x360 --spp 2048"
# A wall whose last column of pixels is too bright for the sums, and which the probe misses.
SATURATING = {
    "wall.obj": "mtllib wall.mtl\nv -2 -2 0\nv .98 -2 0\nv .98 2 0\nv -2 2 0\nv 2 -2 0\nv 2 2 0\n"
    "usemtl dim\nf 1 2 3 4\nusemtl bright\nf 2 5 6 3\n",
    "wall.mtl": "newmtl dim\nKe 1 1 1\nnewmtl bright\nKe 1e14 1e11 1e6\n",
}
SANITIZER_TOOLS = ["memcheck", "initcheck", "racecheck"]
# The scene, and its RAYTRACE_TREE with further variables.
SANITIZER_CASES = {
    "a render": ("features.toml", "sah"),
    "a guide": ("cornell.obj", "sah"),
    "a build": ("features.toml", "gpu"),
    "paging": ("features.toml", "gpu RAYTRACE_RESIDENT=0.25"),
    "instances": ("instances.toml", "sah"),
    "paged instances": ("instances.toml", "sah RAYTRACE_RESIDENT=0.25"),
    "Mitsuba's models": ("features.xml", "sah"),
    "pbrt's models": ("features.pbrt", "sah"),
}
SANITIZER_BANNER = "========= COMPUTE-SANITIZER"
# A survived fault must not cost more.
PATIENCE_SECONDS = 40


class Run(NamedTuple):
    image: bytes
    seconds: float
    faults: list[str]
    clipped_pixels: int = 0
    # The first worker's.
    trees: tuple[Figures, ...] = ()


def children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return sorted(int(child) for listing in lists for child in listing.read_text().split())


class Checks:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.failures = options, 0

    def render(
        self,
        flags: str,
        ranks: int = 0,
        meddle: Callable[[int], None] | None = None,
        tree: str = "",
    ) -> Run:
        """`meddle` gets the launcher's pid after the first result. No image on failure."""
        launcher = self.options.launcher.replace("{n}", str(ranks)) if ranks else ""
        with TemporaryDirectory() as scratch:
            image, report = Path(scratch, "image.exr"), Path(scratch, "report.json")
            command = [
                "env",
                f"RAYTRACE_TREE={tree}",
                *shlex.split(launcher),
                self.options.raytrace,
            ]
            command += shlex.split(flags)
            command += ["-o", str(image), "--report", str(report), "--progress", "plain"]
            start = time.monotonic()
            with subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            ) as process:
                said = ""
                for line in process.stderr or []:
                    said += line
                    if meddle and " left" in line:
                        meddle(process.pid)
                        meddle = None
            if process.returncode:
                print(said, file=sys.stderr)
                return Run(b"", 0, [])
            seconds, figures = time.monotonic() - start, json.loads(report.read_text())
            faults = [fault["kind"] for fault in figures["faults"]]
            trees = tuple(figures["workers"][0]["trees"])
            return Run(image.read_bytes(), seconds, faults, figures["clipped_pixels"], trees)

    def record(self, name: str, passed: bool, remark: str = "") -> None:
        self.failures += not passed
        print(f"{'ok    ' if passed else 'FAILED'}  {name}  {remark}", flush=True)

    def compare(self, name: str, run: Run, expected: Run) -> None:
        passed = bool(run.image) and run.image == expected.image and run.seconds < PATIENCE_SECONDS
        self.record(name, passed, f"{run.seconds:.1f} s {' '.join(sorted(set(run.faults)))}")

    def bytes(self) -> None:
        layers = "albedo,normal,depth,id,planar-depth,world-normal,camera-normal,mask"
        flags = f"--layers {layers} --background transparent"
        scenes = [f"{FEATURES} {flags}", FEATURES, f"{INSTANCES} {flags}"]
        scenes += [shlex.quote(str(ROOT / f"scenes/features.{it}")) for it in ("xml", "pbrt")]
        scenes += self.options.scene
        for index, scene in enumerate(scenes):
            # Several runs of samples on the GPU, and part of one.
            flags = f"{scene} --size 331x187 --spp 150"
            expected = self.render(f"{flags} --device cpu")
            for ranks, tile in [(0, 32), (1, 7), (2, 50), (5, 19)][: 1 if index else 4]:
                run = self.render(f"{flags} --device cuda --tile {tile}", ranks)
                self.compare(f"{Path(shlex.split(scene)[0]).name} on {ranks} ranks", run, expected)
        with TemporaryDirectory() as scratch:
            for name, text in SATURATING.items():
                Path(scratch, name).write_text(text)
            wall = f"{scratch}/wall.obj --eye 0,0,1 --target 0,0,0 --fov 90 --size 128x128"
            cpu, gpu = (self.render(f"{wall} --spp 999 --device {it}") for it in ("cpu", "cuda"))
        passed = cpu.image == gpu.image and gpu.clipped_pixels > 0 and not gpu.faults
        self.record("saturated sums", passed, f"{gpu.clipped_pixels} clipped pixels")

    def guides(self) -> None:
        for index, scene in enumerate([GUIDED, *self.options.scene]):
            flags = f"{scene} --size 1280x720 --crop 500,300,200,120 --spp 70"
            expected, gpu = self.render(f"{flags} --device cpu"), f"{flags} --device cuda"
            name = Path(shlex.split(scene)[0]).name
            self.record(
                f"{name} is guided", self.render(f"{gpu} --guiding off").image != expected.image
            )
            cases = [("", 0), ("--tile 7", 3), ("--gpu-memory 32M", 0), ("--inject wrong@1", 2)]
            for more, ranks in cases[: 1 if index else 4]:
                run = self.render(f"{gpu} {more}", ranks)
                self.compare(f"{name} on {ranks} ranks {more}", run, expected)

    def frames(self) -> None:
        def files(flags: str, ranks: int = 0) -> list[bytes]:
            launcher = self.options.launcher.replace("{n}", str(ranks)) if ranks else ""
            with TemporaryDirectory(dir=scratch) as out:
                command = shlex.split(f"{launcher} {shlex.quote(self.options.raytrace)} {flags}")
                environment = dict(os.environ, RAYTRACE_CACHE=f"{scratch}/cache")
                ran = subprocess.run([*command, "--quiet"], cwd=out, env=environment, check=False)
                found = sorted(Path(out).glob("*.exr"))
                return [] if ran.returncode else [path.read_bytes() for path in found]

        with TemporaryDirectory() as scratch:
            assets.write_models(Path(scratch, "models"), 24)
            small = "--size 96x64 --spp 16 --layers planar-depth,camera-normal,id"
            batch = f"batch {scratch}/models --random-views 3 {small} -o '{{name}}-#.exr'"
            turntable = f"{INSTANCES} --turntable 40 {small} -o '#.exr'"
            faults = ["", *(f"--inject {kind}@1 --hang-timeout 3" for kind in KINDS)]
            for name, job, cases in [("a batch", batch, [""]), ("a turntable", turntable, faults)]:
                expected = files(f"{job} --device cpu")
                for fault in cases:
                    found = files(f"{job} --device cuda {fault}", 2 if fault else 0)
                    self.record(f"{name} {fault}", bool(found) and found == expected)

    def large(self) -> None:
        with TemporaryDirectory() as scratch:
            generate.write_landscape(Path(scratch, "hills.ply"), 2_000_000)
            scene = f"{FEATURES} {scratch}/hills.ply --size 640x360"
            expected = self.render(f"{scene} --spp 32 --device cpu")
            for cap, ranks in [("", 0), ("--gpu-memory 100M", 0), ("--gpu-memory 100M", 2)]:
                run = self.render(f"{scene} --spp 32 --device cuda {cap}", ranks, tree="gpu")
                is_capped = [
                    (tree["chunks"] > 1, tree["resident_bytes"] < tree["scene_bytes"])
                    for tree in run.trees
                ]
                passed = run.image == expected.image and is_capped == [(bool(cap), bool(cap))]
                self.record(f"the GPU's tree on {ranks} ranks {cap}", passed)

            # The job must outlast the SAH build, which yields to other work on the host.
            job = f"{scene} --spp 16384 --device cuda"
            run, expected = self.render(job), self.render(job, tree="gpu")
            builders = [tree["builder"] for tree in run.trees]
            passed = run.image == expected.image and builders == ["gpu", "sah"]
            self.record("a swap", passed, " ".join(builders))

            job = f"{scene} --spp 1024 --device cuda"
            expected = self.render(job, tree="gpu")
            for rank, fault in [(0, "init-wrong-answer"), (1, "init-checksum")]:
                run = self.render(f"{job} --inject wrong-tree@{rank}", 2, tree="gpu")
                passed = run.image == expected.image and fault in run.faults
                self.record(f"wrong-tree@{rank}", passed, " ".join(run.faults))

    def sanitizer(self) -> None:
        def check(case: str) -> None:
            scene, settings = SANITIZER_CASES[case]
            for tool in SANITIZER_TOOLS:
                with TemporaryDirectory() as scratch:
                    command = ["env", *f"RAYTRACE_TREE={settings}".split(), "compute-sanitizer"]
                    command += ["--tool", tool, "--error-exitcode", "9", self.options.raytrace]
                    command += [str(ROOT / "scenes" / scene), "-o", f"{scratch}/a.exr"]
                    # With paths enough for a pilot, or a frame large enough for a guide.
                    size = "1920x1080 --crop 900,500,96,54" if case == "a guide" else "96x54"
                    spp = 2 if case == "a guide" else 8
                    command += f"--size {size} --spp {spp} --device cuda --in-process -q".split()
                    ran = subprocess.run(command, capture_output=True, text=True, check=False)
                said = (ran.stdout + ran.stderr)[-1000:].strip().removeprefix(SANITIZER_BANNER)
                self.record(f"{tool} of {case}", ran.returncode == 0, said.strip())

        with ThreadPoolExecutor() as pool:
            list(pool.map(check, SANITIZER_CASES))

    def faults(self) -> None:
        expected = self.render(SMALL)
        with ThreadPoolExecutor(2) as pool:
            flaky = [f"{SMALL} --inject init-fail=0.75"] * self.options.runs
            runs = list(pool.map(lambda flags: self.render(flags, 4), flaky))
        right = sum(bool(run.image) and run.image == expected.image for run in runs)
        failed_starts = sum(run.faults.count("init-error") for run in runs)
        remark = f"{right} of {len(runs)} right, {failed_starts} failed starts"
        self.record("init-fail=0.75 on 4 ranks", right == len(runs), remark)

        expected = self.render(LONG)
        for fault in (f"{kind}@{rank}" for kind in KINDS for rank in (0, 1)):
            self.compare(fault, self.render(f"{LONG} --inject {fault}", 2), expected)

        def kill_device(launcher: int) -> None:
            os.kill(children(children(launcher)[1])[0], signal.SIGKILL)

        def stop_rank(launcher: int) -> None:
            os.kill(children(launcher)[1], signal.SIGSTOP)

        self.compare("kill -9 of a device process", self.render(LONG, 2, kill_device), expected)
        self.compare("SIGSTOP of rank 1", self.render(LONG, 2, stop_rank), expected)

    def flips(self) -> None:
        expected = self.render(LONG)
        for kind, fault in [("flip-result", "checksum"), ("flip-scene", "init-checksum")]:
            runs = [self.render(f"{LONG} --inject {kind}@1", 2) for _ in range(5)]
            right = sum(run.image == expected.image and fault in run.faults for run in runs)
            flips = sum(run.faults.count(fault) for run in runs)
            self.record(kind, right == len(runs), f"{right} of {len(runs)} right, {flips} caught")

    def waiting(self) -> None:
        expected = self.render(SMALL)
        runs = [self.render(f"{SMALL} --inject init-hang=0.4") for _ in range(self.options.runs)]
        seconds = {
            hangs: median(run.seconds for run in runs if len(run.faults) == hangs)
            for hangs in sorted({len(run.faults) for run in runs})
        }
        remark = ", ".join(f"{each:.1f} s with {hangs} hung" for hangs, each in seconds.items())
        passed = all(run.image == expected.image for run in runs) and max(seconds) > 0
        self.record("init-hang=0.4 on one device", passed, remark)

        def pause_worker(launcher: int) -> None:
            os.kill(children(launcher)[1], signal.SIGSTOP)
            time.sleep(12)
            os.kill(children(launcher)[1], signal.SIGCONT)

        expected = self.render(LONG)
        paused = self.render(f"{LONG} --dedicated-master", 2, pause_worker)
        self.compare("the only worker paused for 12 s", paused, expected)
        late = self.render(f"{LONG} --inject init-hang@1", 2)
        self.record("a rank that never comes up is reported", late.faults == ["init-late"])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", default=PARTS)
    add("--raytrace", default=str(ROOT / "target/release/raytrace"))
    add("--launcher", default="mpirun --oversubscribe --bind-to none -n {n}", help="Open MPI's")
    add(
        "--scene",
        action="append",
        default=[],
        help="a scene and its flags, for `bytes` and `guides`",
    )
    add("--runs", type=int, default=20, help="with failing or hanging starts")
    checks = Checks(parser.parse_args())
    for part in checks.options.parts:
        getattr(checks, part)()
    return 1 if checks.failures else 0


if __name__ == "__main__":
    sys.exit(main())
