#!/usr/bin/env python3
"""Checks that the wheel and its dependency render on a GPU whose host has no other NVRTC.
Exits 1 if not.

  gather  downloads what the wheel needs into FOLDER, for a host without network or compiler
  check   installs from FOLDER alone into the new virtual environment FOLDER/venv, and renders;
          it needs numpy and Open MPI
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

SCENE = str(Path(__file__).resolve().parent.parent / "scenes/features.toml")
FLAGS = [SCENE, "--size", "320x180", "--spp", "16", "--quiet"]
MODULE = f"""import raytrace
raytrace.load({SCENE!r}).render(size=(320, 180), spp=16, device="cuda").save("gpu.exr")"""
# Preloaded, it lets a process open NVRTC only below the folder $VISIBLE.
HIDE_NVRTC = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
void *dlopen(const char *path, int mode) {
    void *(*real)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    int hide = path && strstr(path, "libnvrtc.so") && strstr(path, getenv("VISIBLE")) != path;
    return real(hide ? "/hidden/libnvrtc.so" : path, mode);
}
"""


def gather(folder: Path) -> None:
    packages = ["pip<25.1", "nvidia-cuda-nvrtc-cu12", "tqdm"]
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest"]
    subprocess.run([*download, str(folder), *packages], check=True)
    # Without the C library it names no version of it.
    compiler = ["cc", "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-o", str(folder / "hide.so")]
    subprocess.run(compiler, input=HIDE_NVRTC, text=True, check=True)


def install(folder: Path) -> Path:
    """Only numpy is the host's. Some hosts lack ensurepip, so pip runs from its own wheel."""
    venv = folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    for entry in Path(np.__file__).parent.parent.glob("numpy*"):
        if re.match(r"numpy\b", entry.name):
            (packages / entry.name).symlink_to(entry)
    [pip], [wheel] = folder.glob("pip-*.whl"), folder.glob("raytrace-*.whl")
    words = ["install", "--quiet", "--no-index", "--find-links", str(folder), str(wheel)]
    subprocess.run([venv / "bin/python", pip / "pip", *words], check=True)
    return venv


def check(folder: Path) -> bool:
    venv = install(folder)
    raytrace, mpirun = str(venv / "bin/raytrace"), shutil.which("mpirun") or "mpirun"
    variables = {name: it for name, it in os.environ.items() if name != "RAYTRACE_NVRTC"}
    variables |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    variables |= {"OMPI_MCA_btl": "^tcp", "OMPI_MCA_oob_tcp_if_include": "lo"}
    variables["LD_PRELOAD"] = str(folder / "hide.so")

    def run(words: list[str], visible: Path = venv) -> tuple[bytes | None, str]:
        """The image and the output. The cache is empty, so that NVRTC must compile."""
        with TemporaryDirectory() as scratch:
            own = {**variables, "VISIBLE": str(visible), "RAYTRACE_CACHE": scratch}
            ran = subprocess.run(words, cwd=scratch, env=own, capture_output=True, text=True)
            images = [it.read_bytes() for it in Path(scratch).glob("*.exr") if ran.returncode == 0]
            return (images[0] if images else None), ran.stdout + ran.stderr

    print(run([mpirun, "-n", "1", raytrace, "doctor", "--device", "cuda"])[1])
    on_gpu = [raytrace, *FLAGS, "--device", "cuda", "-o", "gpu.exr"]
    expected, _ = run([raytrace, *FLAGS, "--device", "cpu", "-o", "cpu.exr"])
    image, output = run(on_gpu, visible=folder / "nowhere")
    results = {"with the package hidden too, no NVRTC is found": not image and "NVRTC" in output}
    for name, words in {
        "the command": on_gpu,
        "two ranks": [mpirun, "--oversubscribe", "-n", "2", *on_gpu],
        "the module": [str(venv / "bin/python"), "-c", MODULE],
    }.items():
        image, output = run(words)
        print(output, end="")
        results[f"{name}: the GPU gives the CPU's bytes"] = image is not None and image == expected
    for promise, holds in results.items():
        print("ok:" if holds else "FAILED:", promise)
    return all(results.values())


if __name__ == "__main__":
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("step", choices=["gather", "check"])
    parser.add_argument("folder", type=Path, help="holds the wheel")
    options = parser.parse_args()
    if options.step == "gather":
        gather(options.folder)
    else:
        sys.exit(not check(options.folder.resolve()))
