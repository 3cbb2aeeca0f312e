"""Textures that tile, and a small sky."""

import random
import struct
import zlib
from collections.abc import Callable, Sequence
from math import cos, exp, floor, frexp, hypot, pi, sin, tau

Color = Sequence[float]

SHADES = 48
_generator = random.Random(1)
LATTICE = [[_generator.uniform(-1, 1) for _ in range(256)] for _ in range(256)]


def noise(x: float, y: float, period_x: int, period_y: int, octaves: int) -> float:
    """Fractal value noise that repeats over the unit square."""
    total = 0.0
    for octave in range(octaves):
        columns, rows = period_x << octave, period_y << octave
        i, j = floor(x * columns), floor(y * rows)
        s, t = (f * f * (3 - 2 * f) for f in (x * columns - i, y * rows - j))
        for row, weight in ((j, 1 - t), (j + 1, t)):
            line = LATTICE[(row % rows + 37 * octave) % 256]
            left, right = line[i % columns % 256], line[(i + 1) % columns % 256]
            total += 0.55**octave * weight * (left + s * (right - left))
    return total


def png(size: int, texel: Callable[[float, float], Color], palette: bytes = b"") -> bytes:
    """`texel` gives RGBA from 0 to 255, or an index if there is a palette."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            len(data).to_bytes(4, "big") + kind + data + zlib.crc32(kind + data).to_bytes(4, "big")
        )

    places = [(step + 0.5) / size for step in range(size)]
    rows = (bytes([0, *(round(c) for x in places for c in texel(x, y))]) for y in places)
    header = struct.pack(">2I5B", size, size, 8, 3 if palette else 6, 0, 0, 0)
    chunks = [
        chunk(b"IHDR", header),
        chunk(b"PLTE", palette) if palette else b"",
        chunk(b"IDAT", zlib.compress(b"".join(rows), 9)),
        chunk(b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def ramp(start: Color, end: Color) -> bytes:
    ends = list(zip(start, end, strict=True))
    return bytes(
        round(a + (b - a) * step / (SHADES - 1)) for step in range(SHADES) for a, b in ends
    )


def shade(share: float) -> float:
    return (SHADES - 1) * min(max(share, 0), 1)


def marble_squares(x: float, y: float) -> Color:
    """Four by four squares, each cut from its own part of the slab."""
    column, row = floor(4 * x), floor(4 * y)
    x, y = x + 0.37 * row + 0.11 * column, y + 0.29 * column
    along = x + y if (column * row + column // 2) % 2 else x - y
    swirl = noise(x, y, 6, 6, 6)
    vein = exp(-9 * abs(sin(pi * (4 * along + 0.8 * swirl))))
    hairline = exp(-22 * abs(noise(y, x, 9, 9, 5)))
    share = 0.12 + 0.1 * swirl + 0.62 * vein + 0.25 * hairline
    return [SHADES * ((column + row) % 2) + round(shade(share))]


def walnut(x: float, y: float) -> Color:
    rings = (9 * y + 0.9 * noise(x, y, 2, 5, 3)) % 1
    return [shade(0.3 + 0.35 * rings**2 + 0.22 * noise(x, y, 6, 96, 2))]


def dimple(x: float, y: float) -> tuple[float, float]:
    """The offset from the nearest of four by four centres, which reaches 1."""
    return 2 * (4 * x % 1) - 1, 2 * (4 * y % 1) - 1


def dots(x: float, y: float) -> Color:
    """Each channel differs, so that it can drive any value of a material."""
    edge = min(max(4 * (hypot(*dimple(x, y)) - 0.5), 0), 1)
    return [40 + 215 * edge, 150 + 90 * sin(tau * x), 150 + 90 * cos(tau * y), 255 * edge]


def dimple_normals(x: float, y: float) -> Color:
    u, v = dimple(x, y)
    normal = (-0.6 * u, 0.6 * v, 1) if hypot(u, v) < 0.8 else (0, 0, 1)
    return [*(127.5 + 127.5 * axis / hypot(*normal) for axis in normal), 255]


def sky(width: int) -> bytes:
    """A Radiance file: a blue gradient with a low, warm glow."""
    texels = bytearray()
    for row in range(width // 2):
        for column in range(width):
            u, v = (column + 0.5) / width, (2 * row + 1) / width
            glow = 30 * exp(-((hypot(2 * (u - 0.62), v - 0.33) / 0.04) ** 2))
            haze = exp(-6 * abs(v - 0.5))
            color = (0.08 + 0.4 * haze + glow, 0.14 + 0.3 * haze + 0.7 * glow, 0.35 + 0.4 * glow)
            exponent = frexp(max(color))[1]
            texels += bytes([*(int(c * 2 ** (8 - exponent)) for c in color), exponent + 128])
    return f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y {width // 2} +X {width}\n".encode() + texels


def files() -> dict[str, bytes]:
    marbles = ramp((232, 224, 208), (128, 116, 104)) + ramp((6, 20, 22), (104, 138, 128))
    return {
        "marble.png": png(576, marble_squares, marbles),
        "walnut.png": png(384, walnut, ramp((112, 68, 40), (36, 19, 12))),
        "dots.png": png(64, dots),
        "dimples.png": png(64, dimple_normals),
        "sky.hdr": sky(64),
    }
