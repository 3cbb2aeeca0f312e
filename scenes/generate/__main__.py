"""Writes the meshes and images in scenes/parts. Run it as `python3 scenes/generate`."""

from pathlib import Path

import images
import meshes
import panels

PARTS = Path(__file__).resolve().parent.parent / "parts"

PARTS.mkdir(exist_ok=True)
for name, content in (meshes.files() | images.files() | panels.files()).items():
    (PARTS / name).write_bytes(content)
