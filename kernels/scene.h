// Looks up the records of a compiled scene.
#pragma once
#include "vector.h"
#include "layout.h"

// Given a pointer of its own instead of this sum, ptxas 13 uses no uniform registers in
// `trace_paths`, which then spills in scenes with alpha.
FUNCTION const Triangle& triangle_at(const Scene& scene, uint index) {
    u64 start = (u64)scene.triangles_start * SECTION_ALIGNMENT;
    return ((const Triangle*)((const char*)scene.tree + start))[index];
}

FUNCTION const Material& material_at(const Scene& scene, uint index) {
    return scene.materials[index & ~TRIANGLE_HAS_ALPHA];
}

FUNCTION const Texture& texture_at(const Scene& scene, uint index) { return scene.textures[index]; }

// The number of the object that a triangle belongs to, counted from 1.
FUNCTION uint object_id(const Scene& scene, uint triangle_id) {
    const ObjectRun* runs = scene.objects;
    uint low = 0, high = scene.object_count;
    while (high - low > 1) {
        uint middle = (low + high) / 2;
        if (runs[middle].first_triangle_id <= triangle_id)
            low = middle;
        else
            high = middle;
    }
    return runs[low].object + 1;
}
