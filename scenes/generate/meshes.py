"""Chess pieces and simple solids, as compressed PLY files."""

import gzip
import random
import struct
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import cos, hypot, pi, sin, tau

Point = tuple[float, ...]
# Rows of points. Each row is a closed ring.
Grid = list[list[Point]]

# Profiles are pairs of radius and height, in squares of the board, from the bottom up.
# fmt: off
FOOT = [
    (0, 0), (0.3, 0), (0.36, 0), (0.365, 0.02), (0.365, 0.06), (0.33, 0.07), (0.37, 0.11),
    (0.355, 0.19), (0.27, 0.24), (0.255, 0.26), (0.285, 0.28), (0.25, 0.31),
]
PAWN = [
    (0.16, 0.38), (0.11, 0.58), (0.1, 0.72), (0.11, 0.75), (0.23, 0.76), (0.235, 0.8),
    (0.12, 0.83), (0.1, 0.85),
]
BISHOP = [
    (0.16, 0.4), (0.105, 0.66), (0.095, 0.9), (0.11, 0.94), (0.25, 0.95), (0.25, 0.99),
    (0.14, 1.02), (0.19, 1.04), (0.18, 1.07), (0.11, 1.08), (0.12, 1.11), (0.21, 1.2),
    (0.19, 1.38), (0.06, 1.54), (0.03, 1.56),
]
ROYAL_STEM = [
    (0.17, 0.42), (0.115, 0.74), (0.1, 1.04), (0.12, 1.09), (0.26, 1.1), (0.26, 1.14),
    (0.15, 1.17), (0.205, 1.19), (0.195, 1.22), (0.13, 1.23), (0.175, 1.26), (0.16, 1.285),
    (0.12, 1.29),
]
QUEEN = [
    (0.125, 1.4), (0.18, 1.54), (0.26, 1.63), (0.235, 1.655), (0.17, 1.6), (0.13, 1.66),
    (0.06, 1.71), (0.03, 1.72),
]
KING = [
    (0.13, 1.38), (0.18, 1.55), (0.235, 1.66), (0.23, 1.69), (0.18, 1.7), (0.12, 1.75),
    (0.06, 1.76), (0.085, 1.79), (0.03, 1.81), (0.028, 1.9), (0.035, 2.0), (0.07, 2.04),
    (0.03, 2.08), (0, 2.085),
]
CROSSBAR = [
    (0, -0.15), (0.03, -0.145), (0.07, -0.11), (0.033, -0.07), (0.025, 0), (0.033, 0.07),
    (0.07, 0.11), (0.03, 0.145), (0, 0.15),
]
# fmt: on


def rounded(profile: Sequence[Point]) -> list[Point]:
    """Cuts the corners twice (Chaikin, 1974), and keeps the ends."""
    for _ in range(2):
        cuts = [
            tuple(p + t * (q - p) for p, q in zip(a, b, strict=True))
            for a, b in pairwise(profile)
            for t in (0.25, 0.75)
        ]
        profile = [profile[0], *cuts, profile[-1]]
    return list(profile)


def ball(radius: float, height: float, steps: int, start: float = 0) -> list[Point]:
    """A sphere's profile, from `start` radians above its lower pole."""
    angles = (start + (pi - start) * step / steps for step in range(steps + 1))
    return [(radius * sin(angle), height - radius * cos(angle)) for angle in angles]


def turned(profile: Sequence[Point], sides: int = 36) -> Grid:
    angles = [tau * side / sides for side in range(sides)]
    return [[(r * sin(angle), y, r * cos(angle)) for angle in angles] for r, y in profile]


def moved(grid: Grid, move: Callable[[float, float, float], Point]) -> Grid:
    return [[move(*point) for point in row] for row in grid]


def queen() -> Grid:
    def crown(x: float, y: float, z: float) -> Point:
        rim = max(hypot(x, z) - 0.17, 0) / 0.08 if y > 1.5 else 0
        wave = (complex(x, z) ** 9).real / hypot(x, z) ** 9 if rim else 0
        return x, y + 0.035 * rim**2 * wave, z

    profile = rounded(FOOT + ROYAL_STEM + QUEEN) + ball(0.06, 1.78, 8, 0.7)
    return moved(turned(profile, 54), crown)


def string_lights() -> list[Grid]:
    """Bulbs along three sagging wires."""
    jitter = random.Random(4)
    bulbs: list[Grid] = []
    for height, depth, phase in [(1.2, 0, 0.3), (2.9, -5, 1.9), (0.4, -9, 4.0)]:
        for step in range(-11, 12):
            x = 1.5 * step + jitter.uniform(-0.5, 0.5)
            y = height + 1.7 * (1 - abs(sin(0.2 * x + phase))) + jitter.uniform(-0.2, 0.2)
            z = depth + jitter.uniform(-2, 2)
            bulb = turned(ball(jitter.uniform(0.09, 0.17), y, 6), 12)
            bulbs.append([[(p[0] + x, p[1], p[2] + z) for p in row] for row in bulb])
    return bulbs


def normal_at(grid: Grid, row: int, column: int) -> Point:
    def between(a: Point, b: Point) -> Point:
        return tuple(q - p for p, q in zip(a, b, strict=True))

    last = len(grid) - 1
    if row in (0, last):
        # A pole looks away from the middle of the ring beside it.
        ring = grid[1 if row == 0 else last - 1]
        middle = tuple(sum(axis) / len(ring) for axis in zip(*ring, strict=True))
        normal = between(middle, grid[row][0])
        normal = normal if hypot(*normal) > 1e-9 else (0, -1, 0)
    else:
        u = between(grid[row][column - 1], grid[row][(column + 1) % len(grid[row])])
        v = between(grid[row - 1][column], grid[row + 1][column])
        normal = tuple(u[i - 2] * v[i - 1] - u[i - 1] * v[i - 2] for i in range(3))
    return tuple(axis / hypot(*normal) for axis in normal)


def ply(
    grids: Sequence[Grid],
    names: str = "",
    extra: Callable[[float, float], Point] = lambda _u, _v: (),
) -> bytes:
    """`extra` gives the properties in `names` from a vertex's place in its grid."""
    vertices: list[bytes] = []
    faces: list[bytes] = []
    for grid in grids:
        sides = len(grid[0])
        for row, ring in enumerate(grid):
            for column in range(sides + 1):
                here, below = len(vertices), len(vertices) - sides - 1
                if row and column:
                    # A row at a pole is one point, so the faces that touch it are triangles.
                    face = [below - 1, below, here, here - 1][row == 1 : 4 - (row == len(grid) - 1)]
                    faces.append(struct.pack(f"<B{len(face)}H", len(face), *face))
                values = ring[column % sides] + normal_at(grid, row, column % sides)
                values += extra(column / sides, row / (len(grid) - 1))
                # Short mantissas compress well.
                short = (round(value * 4096) / 4096 for value in values)
                vertices.append(struct.pack(f"<{len(values)}f", *short))
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property float {name}" for name in f"x y z nx ny nz {names}".split()),
        f"element face {len(faces)}",
        "property list uchar ushort vertex_indices",
        "end_header\n",
    ]
    return gzip.compress(b"".join(["\n".join(header).encode(), *vertices, *faces]), mtime=0)


def rainbow(u: float, v: float) -> Point:
    return tuple(0.55 + 0.4 * cos(tau * (u + v + shift / 3)) for shift in range(3))


def files() -> dict[str, bytes]:
    crossbar = moved(turned(rounded(CROSSBAR), 24), lambda x, y, z: (y, 1.94 - x, z))
    sphere = turned(ball(1, 1, 24))
    return {
        "pawn.ply.gz": ply([turned(rounded(FOOT + PAWN) + ball(0.2, 1.03, 18, 0.6))]),
        "bishop.ply.gz": ply([turned(rounded(FOOT + BISHOP) + ball(0.055, 1.61, 8, 0.7))]),
        "queen.ply.gz": ply([queen()]),
        "king.ply.gz": ply([turned(rounded(FOOT + ROYAL_STEM + KING)), crossbar]),
        "bulbs.ply.gz": ply(string_lights()),
        "ball.ply.gz": ply([sphere], "u v", lambda u, v: (2 * u, v)),
        "painted-ball.ply.gz": ply([turned(ball(1, 1, 8), 16)], "red green blue", rainbow),
    }
