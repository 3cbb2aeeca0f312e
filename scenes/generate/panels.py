"""A row of square panels in glTF, for what only glTF's materials can say."""

import base64
import json
import struct
from typing import Any

DOTS, BLOCKY_DOTS, DIMPLES, MIRRORED_DOTS = ({"index": index} for index in range(4))
NEAREST, CLAMP, MIRROR = 9728, 33071, 33648
TURNED = {"KHR_texture_transform": {"rotation": 0.5, "scale": [1.7, 1.3], "offset": [-0.4, 0.1]}}

MATERIALS: list[dict[str, Any]] = [
    {
        "name": "cut out",
        "alphaMode": "MASK",
        "pbrMetallicRoughness": {"baseColorTexture": BLOCKY_DOTS, "metallicFactor": 0},
    },
    {
        "name": "glowing on both sides",
        "doubleSided": True,
        "alphaMode": "BLEND",
        "emissiveFactor": [1, 1, 1],
        "emissiveTexture": MIRRORED_DOTS | {"extensions": TURNED},
        "pbrMetallicRoughness": {"baseColorTexture": DOTS, "metallicFactor": 0},
    },
    {
        "name": "every layer textured",
        "normalTexture": DIMPLES | {"scale": 0.5},
        "pbrMetallicRoughness": {"metallicRoughnessTexture": DOTS, "metallicFactor": 0.6},
        "extensions": {
            "KHR_materials_specular": {"specularTexture": DOTS, "specularColorTexture": DOTS},
            "KHR_materials_transmission": {"transmissionFactor": 0.7, "transmissionTexture": DOTS},
            "KHR_materials_clearcoat": {
                "clearcoatFactor": 1,
                "clearcoatTexture": DOTS,
                "clearcoatRoughnessFactor": 0.3,
                "clearcoatRoughnessTexture": DOTS,
                "clearcoatNormalTexture": DIMPLES | {"extensions": TURNED},
            },
        },
    },
]


def files() -> dict[str, bytes]:
    corners = [(0, 0), (1, 0), (0, 1), (1, 1)]
    buffer = b"".join(struct.pack("<5f", x, y, 0, x, 1 - y) for x, y in corners)
    floats = {"bufferView": 0, "componentType": 5126, "count": 4}
    strip = {"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "mode": 5}
    places = range(len(MATERIALS))
    uri = "data:application/octet-stream;base64," + base64.b64encode(buffer).decode()
    document = {
        "asset": {"version": "2.0"},
        "extensionsUsed": [*TURNED, *MATERIALS[-1]["extensions"]],
        "scenes": [{"nodes": list(places)}],
        "nodes": [{"mesh": place, "translation": [1.1 * place, 0, 0]} for place in places],
        "meshes": [{"primitives": [strip | {"material": place}]} for place in places],
        "materials": MATERIALS,
        "textures": [
            {"source": 0},
            {"source": 0, "sampler": 0},
            {"source": 1},
            {"source": 0, "sampler": 1},
        ],
        "samplers": [{"magFilter": NEAREST}, {"wrapS": MIRROR, "wrapT": CLAMP}],
        "images": [{"uri": "dots.png"}, {"uri": "dimples.png"}],
        "accessors": [
            floats | {"type": "VEC3", "min": [0, 0, 0], "max": [1, 1, 0]},
            floats | {"type": "VEC2", "byteOffset": 12},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": len(buffer), "byteStride": 20}],
        "buffers": [{"byteLength": len(buffer), "uri": uri}],
    }
    return {"panels.gltf": json.dumps(document).encode() + b"\n"}
