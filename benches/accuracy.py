#!/usr/bin/env python3
"""Holds raytrace against Mitsuba 3 where their models are the same, and prints a Markdown table.

A case passes when each channel's mean is within 1% and each of 12 blocks within 3%.
It needs numpy and `pip install mitsuba`.
"""

import argparse
import json
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import generate
import mitsuba as mi
import numpy as np
from mitsuba_scene import Plugin, rgb
from pictures import Picture, read_pfm
from race import RELEASE_BUILD
from table import head, row

PARTS = Path(__file__).resolve().parent.parent / "scenes/parts"
WIDTH, HEIGHT, BLOCK, BOUNCES = 64, 48, 16, 12
EYE, TARGET, LAMP = [1, 2, 5], [0, 0.8, 0], [-2, 4, 2]
FLOOR = """v -4 0 4\nv 4 0 4\nv 4 0 -4\nv -4 0 -4\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1
f 1/1 2/2 3/3\nf 1/1 3/3 4/4\n"""

# The same thing as keys of a scene file, and in Mitsuba's words.
Twins = tuple[dict[str, Any], Plugin]


@dataclass
class Case:
    """A gourd on a floor."""

    gourd: Twins
    floor: Twins
    camera: Twins
    light: Twins


def lsmokyt(reflectance: Plugin) -> Plugin:
    return {"bsdf": {"type": "twosided", "bsdf": {"type": "diffuse", "reflectance": reflectance}}}


def aimed(origin: Any, target: Any) -> Any:
    return mi.ScalarTransform4f().look_at(origin, target, [0, 1, 0])


def from_pole_to_pole(path: Path) -> Any:
    """The same map for Mitsuba, whose first and last rows lie on the poles, not half a row off."""
    texels = np.array(mi.Bitmap(str(path)), np.float32)[..., :3]
    halves = np.pad(texels.repeat(2, 0), ((1, 1), (0, 0), (0, 0)), "edge")
    return mi.Bitmap((halves[1:] + halves[:-1]) / 2)


def cases(maps: list[Path]) -> dict[str, Case]:
    blue: Twins = {"color": [0.2, 0.4, 0.7]}, lsmokyt(rgb([0.2, 0.4, 0.7]))
    image = str(PARTS / "marble.png")
    marble: Twins = {"color_texture": image}, lsmokyt({"type": "bitmap", "filename": image})
    mirror: Twins = {"color": 1, "metallic": 1, "roughness": 0}, {"bsdf": {"type": "conductor"}}
    dielectric = {"bsdf": {"type": "dielectric", "int_ior": 1.5, "ext_ior": 1.0}}
    glass: Twins = {"preset": "glass"}, dielectric
    # Grey, because Mitsuba samples distances in one channel, which is noisy for the others.
    dye = {"type": "homogeneous", "albedo": 0.0, "sigma_t": 0.6}
    smoky: Twins = glass[0] | {"absorption": 0.6}, dielectric | {"interior": dye}
    veil = {"type": "mask", "opacity": 0.4} | blue[1]
    ghost: Twins = blue[0] | {"alpha": 0.4}, {"bsdf": veil}

    view = {"type": "perspective", "fov": 40, "fov_axis": "y", "to_world": aimed(EYE, TARGET)}
    pinhole: Twins = {"fov": 40}, view
    lens: Twins = (
        {"fov": 40, "aperture": 0.5, "focus_distance": 3},
        view | {"type": "thinlens", "aperture_radius": 0.5, "focus_distance": 3},
    )
    window = aimed(EYE, TARGET).scale([2 * WIDTH / HEIGHT] * 2 + [1])
    parallel: Twins = {"height": 4}, {"type": "orthographic", "to_world": window}

    place = {"position": LAMP, "target": TARGET}
    glow = {"emitter": {"type": "area", "radiance": rgb([6] * 3)}} | lsmokyt(rgb([0] * 3))
    panel: Twins = (
        {"light.area": [place | {"size": [3, 3], "strength": 6}]},
        {"type": "rectangle", "to_world": aimed(LAMP, TARGET).scale(1.5)} | glow,
    )
    bulb: Twins = (
        {"light.point": [{"position": LAMP, "strength": 30}]},
        {"type": "point", "position": LAMP, "intensity": rgb([30] * 3)},
    )
    sun: Twins = (
        {"light.sun": [{"direction": [1, -2, -1], "diameter": 0, "strength": 3}]},
        {"type": "directional", "direction": [1, -2, -1], "irradiance": rgb([3] * 3)},
    )
    named = {
        "Textured Lsmokyt": Case(blue, marble, pinhole, panel),
        "Mirror": Case(mirror, marble, pinhole, panel),
        "Smooth glass": Case(glass, marble, pinhole, panel),
        "Absorbing glass": Case(smoky, marble, pinhole, panel),
        "Alpha blending": Case(ghost, marble, pinhole, panel),
        "Depth of field": Case(blue, marble, lens, panel),
        "Orthographic camera": Case(blue, marble, parallel, panel),
        "Point light": Case(blue, marble, pinhole, bulb),
        "Sun": Case(blue, marble, pinhole, sun),
    }
    for path in maps:
        turn = mi.ScalarTransform4f().rotate([0, 1, 0], 70)
        sky: Twins = (
            {"environment": {"file": str(path.resolve()), "rotation": 70}},
            {"type": "envmap", "bitmap": from_pole_to_pole(path), "to_world": turn},
        )
        named[f"Environment map `{path.name}`"] = Case(blue, marble, pinhole, sky)
    return named


def write_meshes(folder: Path) -> None:
    points = generate.gourd(5) + np.array([0, 1.05, 0])
    lines = [f"v {x} {y} {z}" for x, y, z in points.reshape(-1, 3).tolist()]
    lines += [f"f {a} {b} {c}" for a, b, c in generate.grid_triangles(*points.shape[:2]) + 1]
    (folder / "gourd.obj").write_text("\n".join(lines))
    (folder / "floor.obj").write_text(FLOOR)


def render_ours(case: Case, command: list[str], spp: int, folder: Path) -> Picture:
    tables: dict[str, Any] = case.light[0] | {
        "camera": {"eye": EYE, "target": TARGET} | case.camera[0],
        "material.gourd": case.gourd[0],
        "material.floor": case.floor[0],
        "mesh": [{"file": f"{name}.obj", "material": name} for name in ("gourd", "floor")],
    }
    lines = []
    for name, content in tables.items():
        for table in content if isinstance(content, list) else [content]:
            lines.append(f"[[{name}]]" if isinstance(content, list) else f"[{name}]")
            lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    scene, image = folder / "scene.toml", folder / "ours.pfm"
    scene.write_text("\n".join(lines))
    flags = f"--size {WIDTH}x{HEIGHT} --spp {spp} --max-bounces {BOUNCES} --filter box".split()
    subprocess.run([*command, str(scene), *flags, "-o", str(image)], check=True)
    return read_pfm(image)


def render_mitsuba(case: Case, spp: int, folder: Path) -> Picture:
    film = {"type": "hdrfilm", "width": WIDTH, "height": HEIGHT, "rfilter": {"type": "box"}}
    # Only the volumetric integrator knows absorption, and lets shadow rays through a mask.
    is_plain = "interior" not in case.gourd[1] and "alpha" not in case.gourd[0]
    scene = {
        "type": "scene",
        "integrator": {"type": "path" if is_plain else "volpath", "max_depth": BOUNCES + 1},
        "sensor": case.camera[1] | {"film": film, "sampler": {"type": "multijitter"}},
        "light": case.light[1],
    }
    for name, (_, material) in (("gourd", case.gourd), ("floor", case.floor)):
        mesh = {"type": "obj", "filename": str(folder / f"{name}.obj"), "face_normals": True}
        scene[name] = mesh | material
    return np.array(mi.render(mi.load_dict(scene), spp=spp))


def differences(ours: Picture, theirs: Picture) -> tuple[float, float]:
    """The largest relative difference in a channel's mean, and in a block."""
    shape = (HEIGHT // BLOCK, BLOCK, WIDTH // BLOCK, BLOCK, 3)
    a, b = (image.reshape(shape).mean((1, 3), dtype=np.float64) for image in (ours, theirs))
    means = np.abs(a.mean((0, 1)) / b.mean((0, 1)) - 1)
    return float(means.max()), float((np.abs(a - b) / (b + 0.05 * b.mean())).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="*", type=Path, default=[PARTS / "sky.hdr"], metavar="MAP")
    parser.add_argument("--raytrace", default=shlex.quote(str(RELEASE_BUILD)), help="the command")
    parser.add_argument("--spp", type=int, default=1024)
    parser.add_argument("--variant", default="scalar_rgb", help="Mitsuba's")
    arguments = parser.parse_args()
    mi.set_variant(arguments.variant)
    mi.set_log_level(mi.LogLevel.Error)
    failed = []
    print(head("Case", "Mean differs by", "Worst block"))
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_meshes(folder)
        for name, case in cases(arguments.maps).items():
            ours = render_ours(case, shlex.split(arguments.raytrace), arguments.spp, folder)
            mean, block = differences(ours, render_mitsuba(case, arguments.spp, folder))
            print(row(name, f"{mean:.2%}", f"{block:.2%}"), flush=True)
            if not (mean <= 0.01 and block <= 0.03):
                failed.append(name)
    if failed:
        raise SystemExit(f"error: these differ: {', '.join(failed)}")


if __name__ == "__main__":
    main()
