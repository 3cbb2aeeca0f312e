"""Who is served, within which limits, and what bad input does."""

import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from conftest import CORNELL, RAYTRACE, SMALL, saved_as_by_command
from viewer_client import BINARY, TEXT, Page

PATHS = ["", "main.js", "style.css", "image.png", "path.toml"]
REFUSAL = b"Open the address that `raytrace view` printed.\n"


def connect(viewer):
    parts = urlsplit(viewer.url)
    return socket.create_connection((parts.hostname, parts.port), 60)


def test_it_listens_on_loopback_and_says_how_to_get_there(view):
    first, second = view(CORNELL), view(CORNELL)
    parts = urlsplit(first.url)
    assert parts.hostname == "127.0.0.1"
    assert f"ssh -N -L {parts.port}:127.0.0.1:{parts.port} " in first.directions
    assert len(parts.path) == 34 and parts.path != urlsplit(second.url).path
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", parts.port))
    command = [*RAYTRACE, "view", CORNELL, "--port", str(parts.port)]
    taken = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert taken.returncode == 2 and "give another --port" in taken.stderr
    other = view(CORNELL, f"{SMALL} --listen 127.0.0.2")
    url = other.directions.split()[1]
    assert url.startswith("http://127.0.0.2:") and Page(url).finished()


def test_nothing_is_served_without_the_token_or_to_another_origin(view):
    viewer = view(CORNELL)
    Page(viewer.url).finished()
    parts = urlsplit(viewer.url)
    wrong = parts.path[:-2] + "x/"
    foreign = [
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{parts.port + 1}"},
        {"Host": "example.test"},
        {"Host": "example.test", "Origin": "http://example.test"},
    ]
    tunnel = {"Host": "localhost:9", "Origin": "http://localhost:9"}
    for path in PATHS:
        refused = [viewer.get(f"/{path}"), viewer.get(wrong + path)]
        refused += [viewer.get(path, headers) for headers in foreign]
        assert {(it.status, it.body) for it in refused} == {(403, REFUSAL)}, path
        assert viewer.get(path, tunnel).status == 200
    attempts = [(viewer.url, headers) for headers in foreign]
    for url, headers in [*attempts, (viewer.url.replace(parts.path, wrong), None)]:
        with pytest.raises(ConnectionRefusedError, match="403"):
            Page(url, headers)
    assert viewer.get("../../Cargo.toml").status == 404
    assert viewer.get("", method="POST").status == 405
    assert viewer.get(parts.path[:-1]).headers["Location"] == parts.path


def test_wrong_value_gets_a_message_and_the_view_stays(view):
    viewer = view(CORNELL)
    page = Page(viewer.url)
    before, image = page.view(), saved_as_by_command(viewer, page)
    cases = [
        ({"fov": 180}, "degrees between 0 and 180"),
        ({"eye": [1, 2]}, "three numbers"),
        ({"eye": [1, 2, 3], "target": [1, 2, 3]}, "the same point"),
        ({"exposure": "nan"}, "stops from -100 to 100"),
        ({"size": "60000x60000"}, "over the viewer's"),
        ({"size": "0x9"}, "sides from 1"),
        ({"spp": 0}, "samples per pixel must be"),
        ({"camera": "left"}, "unknown camera"),
        ({"color_by": "heat"}, "--color-by"),
        ({"env": str(CORNELL)}, "an image is named when the viewer is started"),
        ({"colormap": "map.json"}, "a file is named when the viewer is started"),
        ({"output": "a.png"}, "unknown setting"),
        ({"views": "a.json"}, "unknown setting"),
    ]
    for values, message in cases:
        page.set(**values)
        assert page.view() == before
        assert message in page.errors.pop(), values
    for opcode, payload in [(TEXT, b"{"), (TEXT, b'{"type": "quit"}'), (BINARY, b"")]:
        page.send_frame(opcode, payload)
        page.wait(lambda: page.errors)
        assert "message" in page.errors.pop()
    assert viewer.get("image.png").body == image
    page.set(fov=20)
    assert saved_as_by_command(viewer, page) != image


def test_requests_are_limited_and_idle_connections_lock_nobody_out(view):
    viewer = view(CORNELL)
    assert viewer.get("", {"Padding": "x" * 20_000}).status == 431
    with connect(viewer) as garbage:
        garbage.sendall(b"\0\1\2\r\n\r\n")
        assert garbage.recv(12) == b"HTTP/1.1 400"
    idle = [connect(viewer) for _ in range(100)]
    pages = [Page(viewer.url) for _ in range(8)]
    with pytest.raises(ConnectionRefusedError, match="503"):
        Page(viewer.url)
    assert idle[0].recv(1) == b""
    pages[0].set(camera="x" * 5000)
    with pytest.raises(ConnectionResetError, match="at most 4096 bytes"):
        pages[0].view()
    assert any(viewer.get("style.css").status == 429 for _ in range(5000))
    pages[1].set(fov=20)
    pages[1].finished()


def test_pages_share_the_view_which_outlives_them(view):
    viewer = view(CORNELL)
    first, second = Page(viewer.url), Page(viewer.url)
    first.set(fov=20)
    picture = first.finished()
    second.wait(lambda: second.picture and second.picture.jpeg == picture.jpeg)
    assert second.view()["fov"] == 20
    first.socket.sendall(b"\x81\xfe")
    first.close()
    second.close()
    assert Page(viewer.url).finished().jpeg == picture.jpeg


def test_slow_page_misses_pictures_and_holds_nobody_up(view):
    viewer = view(CORNELL)
    slow, quick = Page(viewer.url), Page(viewer.url)
    slow.draws = False
    for fov in range(20, 30):
        quick.set(fov=fov)
        latest = quick.finished()
    # An error is sent at once, so all that was sent before it has arrived.
    slow.send_frame(BINARY, b"")
    received = 0
    while not slow.errors:
        received += slow.receive() is not None
    assert received == 3
    slow.confirm()
    stale = slow.picture
    slow.wait(lambda: slow.picture is not stale)
    assert slow.picture.jpeg == latest.jpeg


def test_memory_stays_flat_over_ten_thousand_moves(view):
    viewer = view(CORNELL, "--size 96x64 --spp 4")
    page = Page(viewer.url)

    def resident_after(moves):
        for _ in range(moves // 20):
            for _ in range(20):
                page.set(eye=[page.serial / 1e4, 1, 3], target=[0, 1, 0])
            page.view()
        page.finished()
        return viewer.resident_bytes()

    before = resident_after(1000)
    assert resident_after(10_000) < before + (4 << 20)
