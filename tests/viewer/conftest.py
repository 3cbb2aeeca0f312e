"""Each test runs in a folder of its own. RAYTRACE names the executable, and MPIRUN the launcher."""

import os
import shlex
from contextlib import ExitStack
from pathlib import Path

import pytest
from viewer_client import run_copied, start

ROOT = Path(__file__).parents[2]
CORNELL = ROOT / "scenes/cornell.obj"
RAYTRACE = [os.environ.get("RAYTRACE", str(ROOT / "target/debug/raytrace"))]
SMALL = "--size 48x32 --spp 4"

os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def view():
    """Starts viewers, which end with the test."""
    with ExitStack() as stack:

        def start_viewer(scene, flags=SMALL, ranks=None):
            launcher = [os.environ.get("MPIRUN", "mpirun"), "-n", str(ranks)] if ranks else []
            words = [str(scene), "--device", "cpu", *shlex.split(flags)]
            return stack.enter_context(start(launcher + RAYTRACE, words))

        yield start_viewer


def written_by(command):
    """The bytes of the PNG that a command of the viewer's writes."""
    run_copied(RAYTRACE, f"{command} --device cpu")
    words = command.split()
    return Path(words[words.index("-o") + 1]).read_bytes()


def saved_as_by_command(viewer, page):
    """Waits for the last picture, and returns the saved image if its command writes the same."""
    command = page.finished().header["command"]
    saved = viewer.get("image.png")
    assert (saved.status, saved.command, page.errors) == (200, command, [])
    assert saved.body == written_by(command), command
    return saved.body
