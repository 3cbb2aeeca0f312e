// A compiled scene in the memory of the processor that renders it.
#pragma once
#include "vector.h"
#include "layout.h"

struct Scene {
    const char* bytes;
    SceneHeader header;
};

template <typename Element> FUNCTION const Element* array_at(const Scene& scene, Section section) {
    return (const Element*)(scene.bytes + (u64)section.start * SECTION_ALIGNMENT);
}

FUNCTION const Triangle& triangle_at(const Scene& scene, uint index) {
    return array_at<Triangle>(scene, scene.header.triangles)[index];
}

FUNCTION const Material& material_at(const Scene& scene, uint index) {
    return array_at<Material>(scene, scene.header.materials)[index & ~TRIANGLE_HAS_ALPHA];
}

FUNCTION const Texture& texture_at(const Scene& scene, uint index) {
    return array_at<Texture>(scene, scene.header.textures)[index];
}

// An object's number, counted from 1.
FUNCTION uint object_of(const Scene& scene, uint triangle_id) {
    const ObjectRun* runs = array_at<ObjectRun>(scene, scene.header.objects);
    uint low = 0, high = scene.header.objects.count;
    while (high - low > 1) {
        uint middle = (low + high) / 2;
        if (runs[middle].first_triangle_id <= triangle_id)
            low = middle;
        else
            high = middle;
    }
    return runs[low].object + 1;
}
