"""Measures raytrace, run as its users run it."""

import json
import os
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from job import MAX_BOUNCES, Figures, Job
from pictures import noise, read_pfm

GPU_MEMORY = "nvidia-smi --id=0 --query-gpu=memory.used --format=csv,noheader,nounits"


@dataclass(frozen=True)
class Raytrace:
    command: list[str]
    scratch: Path

    def with_tree(self, builder: str) -> "Raytrace":
        return replace(self, command=["env", f"RAYTRACE_TREE={builder}", *self.command])

    def run(self, job: Job, output: str, seed: int = 0, cache: str | None = None) -> Figures:
        """The run's report, with its `wall_seconds` and its largest process's `peak_bytes`."""
        report = self.scratch / "report.json"
        eye, target = (",".join(map(str, job.view[key])) for key in ("eye", "target"))
        flags = {
            "eye": eye,
            "target": target,
            "fov": job.view["fov"],
            "size": job.size,
            "spp": job.spp,
            "seed": seed,
            "max-bounces": MAX_BOUNCES,
            "filter": "box",
            "device": job.device,
            "report": report,
        }
        command = [*self.command, str(job.scene), "-o", str(self.scratch / output)]
        command += [f"--{name}={value}" for name, value in flags.items()]
        # NVRTC has a cache of its own, which a first run lacks too.
        fresh = {"RAYTRACE_CACHE": cache, "CUDA_CACHE_DISABLE": "1"} if cache else {}
        environment = dict(os.environ) | fresh
        log = self.scratch / "log"
        with log.open("w") as messages:
            start = time.perf_counter()
            process = subprocess.Popen(command, env=environment, stderr=messages)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            wall_seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"error: {' '.join(command)} failed:\n{log.read_text()}")
        figures: Figures = json.loads(report.read_text())
        return figures | {"wall_seconds": wall_seconds, "peak_bytes": 1024 * usage.ru_maxrss}

    def speed(self, job: Job) -> Figures:
        """With the tree that a long render gets. Neither renderer's build is in its time."""
        sah = self.with_tree("sah")
        reports = [sah.run(job, f"{seed}.pfm", seed) for seed in range(job.repeats)]
        first, second = (read_pfm(self.scratch / f"{seed}.pfm") for seed in range(2))
        seconds = [report["render_seconds"] for report in reports]
        sobol = {
            "seconds": min(seconds),
            "slowest_seconds": max(seconds),
            "noise": noise(first, second),
            "mean": float(first.mean()),
        }
        return {
            "samplers": {"sobol": sobol},
            "rays": reports[0]["rays"],
            "hardware": reports[0]["workers"][0]["device"],
        }

    def process(self, job: Job) -> Figures:
        self.run(replace(job, spp=1), "warm.png")
        reports = [self.run(job, "whole.png") for _ in range(job.repeats)]
        return {
            "seconds": min(report["wall_seconds"] for report in reports),
            "load_seconds": min(each["load_seconds"] + each["bvh_seconds"] for each in reports),
        }

    def cold(self, job: Job) -> Figures:
        with TemporaryDirectory() as cache:
            cold, warm = (self.run(job, "cold.png", cache=cache)["wall_seconds"] for _ in range(2))
        return {"extra_seconds": cold - warm}

    def large(self, job: Job) -> Figures:
        if job.device == "cpu":
            report, device_bytes = self.run(job, "large.png"), None
        else:
            idle = int(subprocess.check_output(GPU_MEMORY.split()))
            watch = [*GPU_MEMORY.split(), "--loop-ms=100"]
            with subprocess.Popen(watch, stdout=subprocess.PIPE) as watcher:
                try:
                    report = self.run(job, "large.png")
                finally:
                    watcher.terminate()
                device_bytes = (max(map(int, watcher.communicate()[0].split())) - idle) << 20
        kept = ("triangles", "wall_seconds", "load_seconds", "bvh_seconds", "peak_bytes")
        return {name: report[name] for name in kept} | {"device_bytes": device_bytes}
