"""Ranks, devices that fail, and the viewer's end."""

import os
import signal
import time
from pathlib import Path

import pytest
from conftest import CORNELL, SMALL, saved_as_by_command
from viewer_client import PATIENCE_SECONDS, Page


def states(page):
    return [worker["state"] for worker in page.news.get("workers", [])]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
    except OSError:
        return False


def move_until(page, holds):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, page.news
        page.set(fov=30 + page.serial / 1000)
        page.finished()


def test_all_ranks_help(view):
    viewer = view(CORNELL, "--size 128x96 --spp 32", ranks=3)
    page = Page(viewer.url)
    page.wait(lambda: states(page) == ["ready"] * 3)
    move_until(page, lambda: all(it["samples_per_second"] for it in page.news["workers"]))
    saved_as_by_command(viewer, page)


def test_device_that_dies_is_replaced(view):
    viewer = view(CORNELL, "--size 128x96 --spp 64")
    page = Page(viewer.url)
    page.wait(lambda: page.picture and not page.picture.header["is_draft"])
    _, device = viewer.processes()
    os.kill(device, signal.SIGKILL)
    page.wait(lambda: page.news["workers"][0]["failures"] == 1 and states(page) == ["ready"])
    saved_as_by_command(viewer, page)
    page.set(fov=20, spp=2)
    saved_as_by_command(viewer, page)


@pytest.mark.parametrize(
    ("fault", "state"), [("wrong=0.2", "distrusted"), ("crash", "retired"), ("hang", None)]
)
def test_faults_of_a_rank_leave_the_picture_right(view, fault, state):
    flags = f"--size 128x96 --spp 16 --dedicated-master --hang-timeout 2 --inject {fault}@2"
    viewer = view(CORNELL, flags, ranks=3)
    page = Page(viewer.url)
    page.wait(lambda: states(page))
    assert [worker["id"] for worker in page.news["workers"]] == [1, 2]
    move_until(page, lambda: page.news["workers"][1]["failures"])
    move_until(page, lambda: state in (None, states(page)[1]))
    saved_as_by_command(viewer, page)


def test_only_rank_that_renders_is_waited_for_while_it_is_silent(view):
    viewer = view(CORNELL, f"{SMALL} --dedicated-master --hang-timeout 2", ranks=2)
    page = Page(viewer.url)
    page.finished()
    # The device is the launcher's last descendant, and its parent is that rank.
    stat = Path(f"/proc/{viewer.processes()[-1]}/stat").read_text()
    rank = int(stat.rsplit(")")[-1].split()[1])
    os.kill(rank, signal.SIGSTOP)
    try:
        page.wait(lambda: states(page) == ["silent"])
        page.set(fov=20)
        page.view()
    finally:
        os.kill(rank, signal.SIGCONT)
    saved_as_by_command(viewer, page)
    assert states(page) == ["ready"]


@pytest.mark.parametrize("fault", ["wrong", "init-fail --init-timeout 0.2"])
def test_viewer_without_a_sound_device_fails(view, fault):
    assert view(CORNELL, f"{SMALL} --inject {fault}").process.wait(PATIENCE_SECONDS) == 1


@pytest.mark.parametrize("ranks", [None, 2])
def test_ctrl_c_leaves_no_process(view, ranks):
    viewer = view(CORNELL, "--size 128x96 --spp 1000000", ranks)
    page = Page(viewer.url)
    page.wait(lambda: page.picture and states(page) == ["ready"] * (ranks or 1))
    processes = viewer.processes()
    assert len(processes) >= 2 * (ranks or 1)
    viewer.process.send_signal(signal.SIGINT)
    status = viewer.process.wait(PATIENCE_SECONDS)
    assert ranks or status == 0
    deadline = time.monotonic() + PATIENCE_SECONDS
    while any(map(is_running, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
