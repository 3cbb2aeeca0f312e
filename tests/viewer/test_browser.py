"""The page in headless Chromium, which is found on the PATH or named by CHROMIUM."""

import json
import math
import os
import re
import shutil
from pathlib import Path

import pytest
from conftest import CORNELL, written_by
from playwright.sync_api import expect, sync_playwright
from viewer_client import PATIENCE_SECONDS, Page

WINDOW = {"width": 700, "height": 400}
QUICK = "--size 210x120 --spp 2 --eye 0,1,3 --target 0,1,0"
# Keeps the page's WebSockets, and every text that its line of progress has had.
SPY = """
window.sockets = [];
window.WebSocket = class extends WebSocket {
  constructor(url) { super(url); sockets.push(this); }
};
window.progress = [];
addEventListener("DOMContentLoaded", () => {
  const line = document.getElementById("progress");
  new MutationObserver(() => progress.push(line.textContent)).observe(line, { childList: true });
});
"""
# The mean step in green from one pixel to the next.
ROUGHNESS = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let sum = 0;
  for (let at = 5; at < data.length; at += 4) sum += Math.abs(data[at] - data[at - 4]);
  return (4 * sum) / data.length;
}"""

expect.set_options(timeout=1000 * PATIENCE_SECONDS)


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def open_tab(browser):
    """No tab may log an error, or ask for anything but its viewer's own files."""
    context, faults = browser.new_context(viewport=WINDOW), []
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    context.add_init_script(SPY)

    def open_one(viewer):
        tab, own = context.new_page(), (viewer.url, "blob:")
        tab.on("pageerror", faults.append)
        tab.on("console", lambda it: it.type == "error" and faults.append(it.text))
        tab.on("request", lambda it: it.url.startswith(own) or faults.append(it.url))
        tab.goto(viewer.url)
        return tab

    yield open_one
    context.close()
    assert faults == []


def wait_for_samples(tab, count):
    expect(tab.locator("#progress")).to_have_text(re.compile(f"^{count} spp"))


def pixels(tab):
    return tab.locator("#picture").evaluate("canvas => canvas.toDataURL()")


def drag(tab, right, down, button="left"):
    tab.mouse.move(450, 200)
    tab.mouse.down(button=button)
    tab.mouse.move(450 + right, 200 + down, steps=5)
    tab.mouse.up(button=button)


def enter(tab, name, value):
    tab.locator(f"#{name}").fill(str(value))
    tab.locator(f"#{name}").blur()


def download(tab, button):
    with tab.expect_download() as started:
        tab.get_by_role("button", name=button).click()
    return started.value.suggested_filename, Path(started.value.path()).read_bytes()


def test_drag_sharpen_copy_and_save(view, open_tab):
    tab = open_tab(view(CORNELL, "--spp 1 --max-bounces 2"))
    expect(tab.locator("#picture")).to_have_attribute("width", "700")
    wait_for_samples(tab, 1)
    before = pixels(tab)
    tab.evaluate("progress.length = 0")
    drag(tab, 30, 10)
    tab.wait_for_function("() => progress.some((text) => text.startsWith('Draft at'))")
    wait_for_samples(tab, 1)
    assert pixels(tab) != before
    noisy = tab.locator("#picture").evaluate(ROUGHNESS)
    enter(tab, "spp", 9)
    wait_for_samples(tab, 9)
    assert tab.locator("#picture").evaluate(ROUGHNESS) < 0.7 * noisy

    tab.get_by_role("button", name="Copy command").click()
    expect(tab.locator("#export-note")).to_contain_text("Copied")
    command = tab.evaluate("navigator.clipboard.readText()")
    assert "--size 700x400 --spp 9" in command and "--eye" in command
    assert download(tab, "Save image") == ("cornell-9spp.png", written_by(command))


def test_mouse_and_keys_move_the_camera(view, open_tab):
    viewer = view(CORNELL, QUICK)
    tab, watcher = open_tab(viewer), Page(viewer.url)
    wait_for_samples(tab, 2)

    def camera_after(act, holds):
        """From the first view."""
        act()
        watcher.wait(lambda: holds(*(watcher.view()[it] for it in ("eye", "target"))))
        expect(tab.locator("#camera option:checked")).to_have_text("Moved")
        tab.keyboard.press("Home")
        watcher.wait(lambda: not watcher.view()["is_moved"])
        expect(tab.locator("#camera option:checked")).to_have_text("First view")

    def near(*point):
        return pytest.approx(point, abs=1e-3)

    # A quarter of the height is an eighth of a turn, or a quarter of what is seen at the target.
    side, seen = 3 / math.sqrt(2), 6 * math.tan(math.radians(20)) / 4
    camera_after(lambda: drag(tab, 100, 0), lambda eye, _: eye == near(-side, 1, side))
    camera_after(lambda: drag(tab, 0, 100), lambda eye, _: eye == near(0, 1 + side, side))
    camera_after(lambda: drag(tab, 100, 0, "right"), lambda _, at: at == near(-seen, 1, 0))
    camera_after(lambda: tab.mouse.wheel(0, -200), lambda eye, at: eye[2] < 2.9 and at[2] == 0)
    camera_after(lambda: tab.keyboard.press("w"), lambda eye, at: eye[2] < 3 and at[2] < 0)
    camera_after(lambda: tab.keyboard.press("ArrowLeft"), lambda eye, at: at[0] < eye[0] == 0)
    # The back wall, above the boxes.
    camera_after(lambda: tab.mouse.dblclick(350, 110), lambda _, at: at[1] > 1.5 and at[2] < -0.9)


def test_reload_second_tab_and_dropped_connection_carry_on(view, open_tab):
    viewer = view(CORNELL, QUICK)
    first = open_tab(viewer)
    wait_for_samples(first, 2)
    enter(first, "fov", 200)
    expect(first.locator("#messages .error")).to_contain_text("between 0 and 180")
    expect(first.locator("#fov")).to_have_value("40")
    enter(first, "fov", 25)
    first.get_by_role("button", name="Add key frame").click()
    expect(first.locator("#keys")).to_contain_text("A key at frame 0")
    first.reload()
    second = open_tab(viewer)
    for tab in (first, second):
        expect(tab.locator("#fov")).to_have_value("25")
        wait_for_samples(tab, 2)
    assert b"fov = 25.0" in download(second, "Save scene file")[1]

    first.evaluate("sockets[0].close()")
    enter(second, "spp", 3)
    for tab in (first, second):
        wait_for_samples(tab, 3)
    assert first.evaluate("sockets.length") == 2 and pixels(first) == pixels(second)


def test_names_from_files_stay_text_and_data_has_its_controls(view, open_tab):
    name = "<img src=x onerror=alert(1)>"
    for step in (1, 2):
        Path(f"<b>{step}.csv").write_text(f"x,y,z,heat,{name}\n0,0,0,1,5\n1,{step},0,2,7\n")
    scene = f'mesh = [{{file = "<b>#.csv"}}]\ncameras.{json.dumps(name)}.eye = [0, 0, 9]'
    Path("<i>.toml").write_text(scene)
    tab = open_tab(view("<i>.toml", "--size 70x40 --spp 2 --color-by heat"))
    expect(tab.locator("#title")).to_have_text("<i>.toml")
    tab.locator("#camera").select_option(label=name)
    tab.locator("#color_by").select_option(label=name)
    expect(tab.locator("#high")).to_have_value("7")
    enter(tab, "high", 6)
    wrong = json.dumps({"type": "set", "serial": 0, "values": {"fov": name}})
    tab.evaluate("text => sockets[0].send(text)", wrong)
    expect(tab.locator("#messages")).to_contain_text(name)
    tab.locator("#colormap").select_option("turbo")
    tab.locator("[data-for=frame]").fill("2")
    enter(tab, "spp", 3)
    wait_for_samples(tab, 3)
    assert tab.locator("img, b, i").count() == 0
    image = download(tab, "Save image")[1]
    expect(tab.locator("#command")).to_have_value(re.compile("turbo --range 5,6 --frames 2"))
    assert image == written_by(tab.locator("#command").input_value())
