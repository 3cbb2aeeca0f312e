"""Starts `raytrace view`, and talks to it as its page does."""

import base64
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

# For anything to happen. A first start compiles the kernels.
PATIENCE_SECONDS = 120
TEXT, BINARY, CLOSE, PING, PONG = 1, 2, 8, 9, 10


@dataclass(frozen=True)
class Response:
    status: int
    headers: dict[str, str]
    body: bytes

    @property
    def command(self) -> str:
        """That goes with a download."""
        return unquote(self.headers["Raytrace-Command"])

    @property
    def name(self) -> str:
        return self.headers["Content-Disposition"].split('"')[1]


@dataclass(frozen=True)
class Picture:
    header: dict[str, Any]
    jpeg: bytes = field(repr=False)
    arrived_at: float


class Page:
    """A WebSocket to the viewer."""

    def __init__(self, url: str, headers: dict[str, str] | None = None) -> None:
        parts = urlsplit(url)
        self.socket = socket.create_connection((parts.hostname, parts.port), PATIENCE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")
        self.serial = self.answered = 0
        # The latest of each type of message, and all errors and warnings.
        self.news: dict[str, Any] = {}
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.picture: Picture | None = None
        self.draws = True
        fields = {
            "Host": parts.netloc,
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
        } | (headers or {})
        lines = [f"GET {parts.path}socket HTTP/1.1", *map(": ".join, fields.items()), "", ""]
        self.socket.sendall("\r\n".join(lines).encode())
        status = self.reader.readline().split()[1]
        if status != b"101":
            self.close()
            raise ConnectionRefusedError(status.decode())
        while self.reader.readline().strip():
            pass

    def close(self) -> None:
        self.reader.close()
        self.socket.close()

    def send_frame(self, opcode: int, payload: bytes) -> None:
        length = len(payload)
        size = bytes([128 | length]) if length < 126 else b"\xfe" + length.to_bytes(2, "big")
        # A mask of zeros leaves the payload as it is.
        self.socket.sendall(bytes([128 | opcode]) + size + bytes(4) + payload)

    def send(self, kind: str, **fields: Any) -> int:
        self.serial += 1
        self.send_frame(TEXT, json.dumps({"type": kind, "serial": self.serial, **fields}).encode())
        return self.serial

    def set(self, **values: Any) -> int:
        return self.send("set", values=values)

    def read(self, count: int) -> bytes:
        data = self.reader.read(count)
        if len(data) < count:
            raise ConnectionResetError("the viewer closed the connection")
        return data

    def receive(self) -> Picture | None:
        """Takes one message in, and returns it if it is a picture."""
        first, length = self.read(2)
        if length >= 126:
            length = int.from_bytes(self.read(2 if length == 126 else 8), "big")
        opcode, payload = first & 15, self.read(length)
        if opcode == CLOSE:
            raise ConnectionResetError(payload[2:].decode())
        if opcode == PING:
            self.send_frame(PONG, payload)
        elif opcode == TEXT:
            message = json.loads(payload)
            self.news[message["type"]] = message["value"]
            logs = {"error": self.errors, "warning": self.warnings}
            logs.get(message["type"], []).append(message["value"])
            if message["type"] == "view":
                self.answered = message["serial"]
        elif opcode == BINARY:
            end = 4 + int.from_bytes(payload[:4], "little")
            self.picture = Picture(json.loads(payload[4:end]), payload[end:], time.perf_counter())
            if self.draws:
                self.confirm()
            return self.picture
        return None

    def confirm(self) -> None:
        self.send_frame(TEXT, b'{"type": "drawn"}')

    def wait(self, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            if time.monotonic() > deadline:
                raise TimeoutError(f"{self.picture}, {self.news}")
            self.receive()

    def view(self) -> dict[str, Any]:
        """Once all that was sent has been dealt with."""
        self.wait(lambda: "view" in self.news and self.answered == self.serial)
        return dict(self.news["view"])

    def finished(self) -> Picture:
        """The last picture of the last request, which must have changed the view."""

        def is_there() -> bool:
            header = self.picture.header if self.picture else {}
            return header.get("serial") == self.serial and header["is_finished"]

        self.wait(is_there)
        assert self.picture
        return self.picture


@dataclass(frozen=True)
class Viewer:
    process: subprocess.Popen[str]
    url: str
    # All that it printed when it was ready.
    directions: str

    def get(
        self, path: str, headers: dict[str, str] | None = None, method: str = "GET"
    ) -> Response:
        """A path that does not begin with a slash comes after the token."""
        parts = urlsplit(self.url)
        connection = http.client.HTTPConnection(parts.netloc, timeout=PATIENCE_SECONDS)
        whole = path if path.startswith("/") else parts.path + path
        connection.request(method, whole, headers=headers or {})
        with connection.getresponse() as response:
            return Response(response.status, dict(response.headers), response.read())

    def processes(self) -> list[int]:
        """Its own, and all under it."""
        parents = {}
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                stat = Path(f"/proc/{pid}/stat").read_bytes()
                parents[int(pid)] = int(stat.rsplit(b")")[-1].split()[1])
        found = [self.process.pid]
        for known in found:
            found += [child for child, parent in parents.items() if parent == known]
        return found

    def resident_bytes(self) -> int:
        """Of all its processes, with what they share counted once."""
        texts = (Path(f"/proc/{pid}/status").read_text() for pid in self.processes())
        sizes = [dict(re.findall(r"(\w+):\s+(\d+) kB", text)) for text in texts]
        own = sum(int(size.get("RssAnon", size.get("VmRSS", 0))) for size in sizes)
        return 1024 * (own + max(int(size.get("RssShmem", 0)) for size in sizes))


@contextmanager
def start(
    command: Sequence[str], words: Sequence[str], errors: IO[str] | None = None
) -> Iterator[Viewer]:
    """`command` is `raytrace`, with its launcher if it has one."""
    line = [*command, "view", "--port", "0", *words]
    with subprocess.Popen(
        line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True
    ) as process:
        try:
            assert process.stdout
            directions = ""
            while "Ctrl-C" not in directions:
                directions += (more := process.stdout.readline())
                if not more:
                    raise RuntimeError(f"the viewer ended with status {process.wait()}")
            yield Viewer(process, re.findall(r"http://\S+", directions)[-1], directions)
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                raise


def run_copied(command: Sequence[str], line: str) -> None:
    """Has a shell run a line that the viewer gave, with `command` for its `raytrace`."""
    script = f'words=("$@"); raytrace() {{ command "${{words[@]}}" "$@" --quiet; }}\n{line}'
    subprocess.run(["bash", "-c", script, "bash", *command], check=True)
