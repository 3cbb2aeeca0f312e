#!/usr/bin/env python3
"""Takes the measurements of docs/scaling.md on a host with one GPU, in about five minutes.

    scaling.py --out DIR --scene 'room.obj --eye 0,1,3 --target 0,1,0 --max-bounces 8'

DIR/results.json is added to after each measurement, and DIR is packed as DIR.tar.gz.

parts:
  costs      what tiles, leases and images cost on the GPU
  turntable  how busy 120 frames of 1080p at 32 spp keep it
  master     the master's time for each message and byte, and its memory
  cpu        ranks of one thread, against as many separate renders side by side
  simulate   predicts `cpu`, then 256 and 1,024 GPUs; needs only DIR from the other parts
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from job import Figures

PARTS = ["costs", "turntable", "master", "cpu", "simulate"]
RELEASE_BUILD = Path(__file__).resolve().parent.parent / "target/release/raytrace"
GPU_USE = "nvidia-smi --id=0 --query-gpu=utilization.gpu --format=csv,noheader,nounits -lms 200"
ONE_THREAD = "--device cpu --threads 1"


def quoted(path: Path) -> str:
    return shlex.quote(str(path))


def read(path: Path) -> Any:
    return json.loads(path.read_text())


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch, self.started = options, scratch, time.monotonic()
        self.out: Path = options.out.resolve()
        self.out.mkdir(parents=True, exist_ok=True)
        saved = self.out / "results.json"
        self.results: Figures = read(saved) if saved.exists() else {}

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def record(self, name: str, figures: Figures) -> None:
        print(f"{self.elapsed():4.0f} s  {name}: {json.dumps(figures)}", flush=True)
        self.results[name] = figures
        (self.out / "results.json").write_text(json.dumps(self.results, indent=1))

    def size(self, width: int, height: int) -> str:
        return f"--size {width // self.options.shrink}x{height // self.options.shrink}"

    def call(self, arguments: str, prefix: str = "", seconds: float = 60) -> None:
        command = f"{prefix} {quoted(self.options.raytrace)} {arguments}"
        timed = ["timeout", "--kill-after=3", str(seconds), *shlex.split(command)]
        ran = subprocess.run(timed, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if ran.returncode:
            raise RuntimeError(f"{command}: status {ran.returncode}\n{ran.stderr[-2000:]}")

    def render(self, name: str, flags: str, prefix: str = "", seconds: float = 60) -> Any:
        """Returns the report."""
        report = self.out / f"{name}.json"
        image = "" if " -o " in flags else f"-o {quoted(self.scratch / f'{name}-####.png')}"
        self.call(f"{flags} {image} --report {quoted(report)} --quiet", prefix, seconds)
        return read(report)

    def on_gpu(self, name: str, flags: str) -> Any:
        return self.render(name, f"{self.options.scene} --device {self.options.device} {flags}")

    def launcher(self, ranks: int) -> str:
        return str(self.options.launcher).replace("{n}", str(ranks))

    def costs(self) -> None:
        self.on_gpu("warm-up", "--size 64x64 --spp 1")
        spp = 4096 // self.options.shrink
        tiles = quoted(self.out / "gpu-costs.json")
        self.on_gpu("4k", f"{self.size(3840, 2160)} --spp {spp // 8} --tile-map {tiles}")
        # The short render is one GPU's share of an 8K still on 256, and the long one four shares.
        self.on_gpu("long", f"{self.size(960, 540)} --spp {spp}")
        for repeat in range(3):
            self.on_gpu(f"short-{repeat}", f"{self.size(480, 270)} --spp {spp}")

    def lease_seconds(self) -> float:
        """The device time that a short render needs beyond a long one's, for each further lease."""
        names = ["long", "short-0", "short-1", "short-2"]
        long, *shorts = (read(self.out / f"{name}.json") for name in names)
        short = sorted(shorts, key=lambda report: report["workers"][0]["busy_seconds"])[1]
        busy, leases = (
            short["workers"][0][field]
            - long["workers"][0][field] * short["samples"] / long["samples"]
            for field in ("busy_seconds", "leases")
        )
        share = short["workers"][0]["busy_seconds"] / short["render_seconds"]
        self.record("costs", {"lease_seconds": busy / leases, "short_busy_share": share})
        return float(max(0, busy / leases))

    def turntable(self) -> None:
        flags = f"{self.size(1920, 1080)} --spp 32 --turntable 120"
        watch = GPU_USE if self.options.device == "cuda" else "true"
        with subprocess.Popen(watch.split(), stdout=subprocess.PIPE, text=True) as watcher:
            try:
                report = self.on_gpu("turntable", flags)
            finally:
                watcher.terminate()
            use = watcher.communicate()[0].split()
        busy = report["workers"][0]["busy_seconds"]
        figures = {
            "busy_until_written": busy / (report["render_seconds"] + report["write_seconds"]),
            "busy_end_to_end": busy / report["total_seconds"],
            "samples_per_second": report["samples_per_second"],
            "nvidia_smi_percent": " ".join(use),
        }
        self.record("turntable", figures)

    def flood(self, name: str, flags: str, share: float = 0.5) -> None:
        """Workers that see only sky send results as fast as they can."""
        scene = self.scratch / "nothing.obj"
        scene.write_text("v 0 99 0\nv 1 99 0\nv 0 99 1\nf 1 2 3\n")
        sky = f"{quoted(scene)} --eye 0,0,1 --target 0,0,0 --env 1,1,1 --filter box --max-bounces 0"
        launcher = self.launcher(max(2, round(self.options.cores * share)))
        report = self.render(
            name, f"{sky} --spp 1 {ONE_THREAD} --dedicated-master {flags}", launcher
        )
        master, seconds = report["master"], report["render_seconds"]
        both = master["receive_seconds"] + master["busy_seconds"]
        figures = {
            "results_per_second": master["results"] / seconds,
            "bytes_per_second": master["bytes_received"] / seconds,
            "mpi_thread_load": master["receive_seconds"] / seconds,
            "loop_load": master["busy_seconds"] / seconds,
            "microseconds_per_result": both / master["results"] * 1e6,
            "nanoseconds_per_byte": both / master["bytes_received"] * 1e9,
            "peak_memory_bytes": master["peak_memory_bytes"],
        }
        self.record(name, figures)

    def master(self) -> None:
        # Each frame is one result of 8x8 pixels, and no disk holds it up.
        frames = 5000 // self.options.shrink
        for frame in range(frames):
            (self.scratch / f"null-{frame}.pfm").symlink_to(os.devnull)
        images = quoted(self.scratch / "null-#.pfm")
        small = f"--size 8x8 --turntable {frames} -o {images}"
        # These results are about as large as a GPU's at 4096 spp.
        usual = f"--size 160x160 --turntable {frames // 2} -o {images}"
        for name, flags in [("small-results", small), ("usual-results", usual)]:
            self.flood(name, flags)
            self.flood(f"{name}-crowded", flags, share=1)
        # Under a time limit, the master prepares no memory ahead.
        self.flood("fresh-memory", f"{self.size(7680, 4320)} --time-limit 1000")
        self.flood("prepared-memory", self.size(7680, 4320))
        for count in (20, 80):
            self.flood(f"frames-{count}", f"{self.size(3840, 2160)} --turntable {count}")

    def cpu(self) -> None:
        cores, seconds = self.options.cores, 57 / self.options.shrink
        render = f"{self.options.scene} {self.size(480, 270)} {ONE_THREAD}"
        trial = self.render("cpu-trial", f"{render} --spp 3")
        spp = cores * max(1, round(3 * seconds / trial["render_seconds"] / cores))
        strong = []

        def on_ranks(name: str, ranks: int, spp: int) -> Any:
            return self.render(name, f"{render} --spp {spp}", self.launcher(ranks), 100)

        def compare(name: str, ranks: int, spp: int) -> None:
            def alone(index: int) -> Any:
                tiles = self.scratch / f"alone-{index}.json"
                flags = f"{render} --spp {spp // ranks} --tile-map {quoted(tiles)}"
                # Loading on one thread each, all begin to render at about the same time.
                image = quoted(self.scratch / f"alone-{index}.png")
                self.call(f"{flags} -o {image}", "env SLURM_CPUS_PER_TASK=1")
                return read(tiles)

            with ThreadPoolExecutor(ranks) as pool:
                copies = list(pool.map(alone, range(ranks)))
            speeds = [copy["report"]["samples_per_second"] for copy in copies]
            tiles = zip(*(copy["nanoseconds_per_sample"] for copy in copies), strict=True)
            costs = copies[0] | {"nanoseconds_per_sample": [mean(tile) for tile in tiles]}
            (self.out / f"{name}-costs.json").write_text(json.dumps(costs))
            report = on_ranks(name, ranks, spp)
            figures = {"ranks": ranks, "spp": spp, "seconds": report["render_seconds"]}
            figures |= {"side_by_side": sum(speeds), "together": report["samples_per_second"]}
            self.record(name, figures | {"ratio": report["samples_per_second"] / sum(speeds)})

        def assemble(name: str) -> None:
            strong.append(quoted(self.out / f"{name}.json"))
            self.call(f"scale --reports {' '.join(strong)} --out {quoted(self.out / 'cpu')}")

        def has_time(seconds: float) -> bool:
            return bool(self.elapsed() + seconds + 20 < self.options.seconds)

        self.record("one-rank", {"seconds": on_ranks("one-rank", 1, spp)["render_seconds"]})
        assemble("one-rank")
        for repeat in range(3):
            for ranks in (cores, cores // 2):
                if repeat == 0 or has_time(3 * seconds / ranks + 6):
                    compare(f"ranks-{ranks}-{repeat}", ranks, spp)
                    assemble(f"ranks-{ranks}-{repeat}")
            if repeat == 0 and has_time(9 * seconds / cores + 6):
                compare(f"ranks-{cores}-larger", cores, 3 * spp)
            if repeat == 1 and cores >= 8 and has_time(5 * seconds / cores + 3):
                on_ranks("quarter", cores // 4, spp)
                assemble("quarter")

    def simulated(self, costs: str, flags: str, out: Path, flood: str = "frames-80") -> Any:
        """Returns the points. The MPI thread takes as long for a byte as it did in `flood`."""

        def seconds_each(name: str, unit: str) -> tuple[float, float]:
            master = read(self.out / f"{name}.json")["master"]
            return master["receive_seconds"] / master[unit], master["busy_seconds"] / master[unit]

        message = seconds_each("small-results", "results")
        byte = seconds_each("frames-80", "bytes_received")
        fresh_byte = max(0, seconds_each("fresh-memory", "bytes_received")[0] - byte[0])
        master = read(self.out / f"{flood}.json")["master"]
        on_bytes = max(0, master["receive_seconds"] - message[0] * master["results"])
        byte = (on_bytes / master["bytes_received"], byte[1])
        model = (
            f"--message-cost {message[0] * 1e6},{message[1] * 1e6} "
            f"--byte-cost {byte[0] * 1e9},{byte[1] * 1e9} --fresh-byte-cost {fresh_byte * 1e9}"
        )
        self.call(
            f"scale --simulate {quoted(self.out / costs)} {model} {flags} --out {quoted(out)}",
            seconds=600,
        )
        return read(out / "study.json")["points"]

    def simulate(self) -> None:
        errors = {}
        for name, run in list(self.results.items()):
            if "side_by_side" in run:
                flags = f"--ranks {run['ranks']} --spp {run['spp']}"
                [point] = self.simulated(f"{name}-costs.json", flags, self.scratch)
                errors[name] = point["render"]["median_seconds"] / run["seconds"] - 1
        self.record("prediction-errors", errors)
        lease = f"--lease-cost {self.lease_seconds() * 1e6}"
        spp = f"--spp {4096 // self.options.shrink**2}"
        sequence = f"{self.size(3840, 2160)} --turntable 600"
        for name, ranks, flags, flood in [
            ("still", "1,4,16,64,128,256,512", "--size 7680x4320", "frames-80"),
            ("sequence", "1,512,1024", sequence, "frames-80"),
            ("sequence-usual", "1,1024", sequence, "usual-results"),
        ]:
            for suffix, slow in [("", ""), ("-slow", "--slow-worker 0.333")]:
                every = f"--ranks {ranks} {flags} {spp} {lease} {slow}"
                points = self.simulated("gpu-costs.json", every, self.out / (name + suffix), flood)
                figures = {point["ranks"]: point["end_to_end"]["efficiency"] for point in points}
                self.record(f"simulated-{name}{suffix}", figures)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR")
    add("--scene", required=True, help="a scene with its flags, as one argument")
    add("--raytrace", type=Path, default=RELEASE_BUILD)
    add("--launcher", default="mpirun --bind-to none --oversubscribe -n {n}")
    add("--parts", type=lambda text: text.split(","), default=PARTS, help="such as master,cpu")
    add("--device", choices=["cuda", "cpu"], default="cuda", help="for `costs` and `turntable`")
    add("--cores", type=int, default=16, help="an even number")
    add("--seconds", type=float, default=315, help="repeats that would end later are left out")
    add("--shrink", type=int, default=1, help="divides the work, to try this script out")
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    failures = 0
    with TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        about = subprocess.run(["lscpu"], capture_output=True, text=True).stdout
        if options.parts != ["simulate"]:
            (bench.out / "host.txt").write_text(f"{os.uname().release}\n{about}")
        for part in options.parts:
            try:
                getattr(bench, part)()
            except (RuntimeError, OSError, KeyError, ZeroDivisionError):
                traceback.print_exc()
                failures += 1
            shutil.make_archive(str(bench.out), "gztar", bench.out)
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
