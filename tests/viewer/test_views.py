"""What the viewer shows is what its command renders."""

import json
import math
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from conftest import CORNELL, RAYTRACE, ROOT, SMALL, saved_as_by_command, written_by
from viewer_client import Page, run_copied

SEEDS = ROOT / "fuzz/seeds"
# A square of side 2 that faces +z.
SQUARE = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nf 1 2 3 4\n"
LEFT_HANDED = """
LookAt 0 0 -5  0 0 0  0 1 0
Camera "perspective" "float fov" 40
WorldBegin
LightSource "infinite"
Translate 1 0 0
Shape "sphere"
"""
FRONT = "--eye 0,0,4 --target 0,0,0"


def write(name, text):
    Path(name).write_text(text)
    return name


def step_aside(page):
    camera = page.view()
    step = 0.2 * math.dist(camera["eye"], camera["target"])
    page.set(eye=[it + step for it in camera["eye"]], target=camera["target"])


def assert_each_changes_the_image(viewer, changes):
    """Each is a function of the page, or flags for it to set."""
    page = Page(viewer.url)
    images = [saved_as_by_command(viewer, page)]
    for change in changes:
        change(page) if callable(change) else page.set(**change)
        images.append(saved_as_by_command(viewer, page))
        assert images[-1] != images[-2], change
    return page


def frame(number):
    return lambda page: page.send("set", frame=number)


def test_every_setting_of_the_panel_reaches_the_command(view):
    changes = [step_aside, {"fov": 70}, {"aperture": 0.2}, {"exposure": -1.5}, {"spp": 9}]
    changes += [{"tone_map": "neutral"}, {"spp": 2}, {"env": "studio"}, {"env_rotation": -90}]
    changes += [{"size": "33x47"}, {"ortho_height": 3, "aperture": ""}, {"camera": None}]
    assert_each_changes_the_image(view(CORNELL), changes)


def test_guided_picture_that_was_interrupted_has_the_bytes_of_one_render(view):
    viewer = view(CORNELL, "--size 320x270 --spp 20 --max-bounces 5 --eye 0,1,0.9 --target 0,2,-1")
    page = Page(viewer.url)
    counts = []
    while not (page.picture and page.picture.header["is_finished"]):
        picture = page.receive()
        if picture and not picture.header["is_draft"] and picture.header["spp"] not in counts:
            counts.append(picture.header["spp"])
            if counts[-1] < 20:
                page.set(exposure=len(counts) / 8)
    assert len(counts) > 1 and counts == sorted(counts)
    image = saved_as_by_command(viewer, page)
    assert image != written_by(page.picture.header["command"] + " --guiding off")


def test_move_cancels_the_pass_and_gets_a_smaller_picture(view):
    page = Page(view(CORNELL, "--size 1600x1000 --threads 1").url)
    # The first pass follows a draft of at least this width, and takes many seconds.
    page.wait(lambda: page.picture and page.picture.header["size"][0] > 310)
    serial, last = page.set(fov=20), page.picture
    page.wait(lambda: page.picture is not last)
    header = page.picture.header
    assert (header["serial"], header["is_draft"]) == (serial, True) and header["size"][0] < 800


@pytest.mark.parametrize("scene", ["features.toml", "features.xml", "features.pbrt"])
def test_scene_files_keep_their_settings(view, scene):
    assert_each_changes_the_image(view(ROOT / "scenes" / scene), [step_aside])


def test_cameras_of_the_file_and_its_key_frames_are_offered(view):
    write("square.obj", SQUARE)
    scene = """
        mesh = [{file = "square.obj"}]
        camera = {eye = [0, 0, 4]}
        cameras = {"-it's $(far)" = {eye = [0, 1, 9]}, "two\\nlines" = {eye = [3, 0, 3]}}
        key_frame = [{frame = 0}, {frame = 10, eye = [2, 2, 2]}]
        render = {crop = [1, 1, 8, 8], layers = ["depth"], frames = "2..3"}
    """
    viewer = view(write("a scene.toml", scene))
    changes = [frame(7), {"camera": "-it's $(far)"}, {"camera": "2"}, step_aside, {"camera": None}]
    page = assert_each_changes_the_image(viewer, changes)
    assert [it[1] for it in page.news["options"]["cameras"]] == ["main", "-it's $(far)", "2"]
    assert (page.news["options"]["frames"], page.view()["frame"]) == ([0, 10, 1], 7)
    assert page.warnings == ["the viewer leaves out the scene's crop"]


def test_steps_of_a_series_share_its_camera_floor_and_range(view):
    for number in (10, 20, 30):
        rows = "".join(f"{it},{it * number / 20},0,{it * number},{-it}\n" for it in range(5))
        write(f"step-{number}.csv", "x,y,z,heat,it's cold\n" + rows)
    viewer = view("step-##.csv", f"{SMALL} --color-by heat --radius 0.5 --floor --frames 20")
    changes = [frame(30), step_aside, frame(10), {"range": [0, 20]}, {"colormap": "turbo"}]
    changes += [{"color_by": "it's cold", "range": ""}, {"env": "studio"}, {"env_rotation": 90}]
    page = assert_each_changes_the_image(viewer, changes)
    assert page.news["options"]["frames"] == [10, 30, 10]
    assert page.news["options"]["arrays"] == ["heat", "it's cold"]
    assert page.view()["range"] == [-4, 0]


def test_animation_has_frames(view):
    viewer = view(SEEDS / "gltf/animated.gltf", f"{SMALL} --animate")
    assert_each_changes_the_image(viewer, [frame(12), step_aside, frame(5)])


def test_volume_takes_a_map_and_a_range(view):
    viewer = view(ROOT / "scenes/parts/cloud.nrrd", "--size 160x90 --spp 2 --legend")
    assert_each_changes_the_image(viewer, [{"colormap": "inferno"}, {"range": [10, 90]}])


@pytest.mark.parametrize(
    ("lens", "expected"),
    [
        ("--fov 90", [0.6, 0.36, 0]),
        ("--ortho-height 2", [0.15, 0.09, 0]),
        ("--projection equirectangular", None),
    ],
)
def test_pick_aims_at_the_surface(view, lens, expected):
    flags = f"--size 200x100 --spp 1 {FRONT} {lens} --focus-distance 9"
    page = Page(view(write("square.obj", SQUARE), flags).url)
    # The pixel whose centre is 7.5 to the right of the middle, and 4.5 above it.
    page.send("pick", at=[0.537, 0.453])
    camera = page.view()
    across, rise = math.tau * 7.5 / 200, math.pi * 4.5 / 100
    expected = expected or [4 * math.tan(across), 4 * math.tan(rise) / math.cos(across), 0]
    assert camera["target"] == pytest.approx(expected, abs=1e-4)
    assert camera["focus_distance"] == pytest.approx(math.dist(camera["eye"], expected), abs=1e-4)
    page.send("pick", at=[0.01, 0.01])
    assert (page.view(), page.errors) == (camera, ["there is no surface at that point"])


@pytest.mark.parametrize(
    ("scene", "flags"),
    [(CORNELL, ""), (CORNELL, "--normalize --env sky.pfm"), ("left-handed.pbrt", "")],
)
def test_scene_file_passes_through_the_key_frames(view, scene, flags):
    write("left-handed.pbrt", LEFT_HANDED)
    shutil.copy(SEEDS / "image/grey.pfm", "sky.pfm")
    viewer = view(scene, f"--size 16x12 --spp 2 {flags}")
    page, cameras, images = Page(viewer.url), [], []
    for values in ({"exposure": 1, "aperture": 0.1}, {"fov": 30, "aperture": 0}):
        step_aside(page)
        page.set(**values)
        images.append(saved_as_by_command(viewer, page))
        page.send("add_key_frame")
        cameras.append(page.view())
    page.send("add_key_frame")
    page.send("remove_key_frame")
    page.view()
    saved = viewer.get("path.toml")
    Path(saved.name).write_bytes(saved.body)
    assert [key["frame"] for key in tomllib.loads(saved.body.decode())["key_frame"]] == [0, 48]
    run_copied(RAYTRACE, saved.command + " --device cpu --write-views views.json")
    views = json.loads(Path("views.json").read_text())["frames"]
    for number, camera, image in zip((0, 48), cameras, images, strict=True):
        eye = [row[3] for row in views[number]["transform_matrix"][:3]]
        assert eye == pytest.approx(camera["eye"])
        # A way into the file's coordinates and back may round.
        assert flags or Path(f"{Path(scene).stem}-path-{number:04}.png").read_bytes() == image


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o a.png", "--output cannot be used with the viewer"),
        ("--turntable 9", "--turntable cannot be used with the viewer"),
        ("--crop 0,0,1,1", "--crop cannot be used with the viewer"),
        ("--checkpoint a", "unexpected argument '--checkpoint'"),
        ("--size 5000x5000", "over the viewer's 16777216 pixels"),
        ("--frames 3", "there is no frame 3"),
        ("--camera left", 'unknown camera "left"'),
        ("missing.obj", "missing.obj"),
    ],
)
def test_flags_that_cannot_work_are_refused(flags, message):
    command = [*RAYTRACE, "view", "--port", "0", CORNELL, *flags.split()]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert message in ran.stderr
