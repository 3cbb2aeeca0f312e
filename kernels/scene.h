// Looks up the records of a compiled scene.
#pragma once
#include "vector.h"
#include "layout.h"

// A record of the tree, the textures or the environment map. In a scene that is paged, their
// addresses are virtual: see `page_cache.h`.
template <typename T> FUNCTION const T& paged(const Scene& scene, const T* address) {
    // A record whose size is a multiple of 16 starts at one.
    static_assert(sizeof(T) - (sizeof(T) % 16 ? 1 : 16) <= PAGE_SLOT_BYTES - PAGE_BYTES,
                  "a record must lie in one slot");
    if (!USES(scene, FEATURE_PAGES)) return *address;
    u64 page = (u64)address / PAGE_BYTES;
    if (USES(scene, FEATURE_PAGE_COUNTS) && thread_in_block() < scene.counting_threads &&
        page >= scene.pinned_pages)
        increment(scene.page_uses + page);
    return *(const T*)((u64)address + load_word(scene.page_offsets + page));
}

// Given pointers of their own instead of these sums, or the starts in the other order, ptxas 13.0
// uses few uniform registers in `trace_paths`. It then spills in scenes with alpha, which costs 2%.
template <typename T> FUNCTION const T* tree_array(const Scene& scene, uint start) {
    return (const T*)((const char*)scene.tree + (u64)start * SECTION_ALIGNMENT);
}

FUNCTION const Triangle& triangle_at(const Scene& scene, uint index) {
    return paged(scene, tree_array<Triangle>(scene, scene.triangles_start) + index);
}

FUNCTION const Material& material_at(const Scene& scene, uint index) {
    return scene.materials[index];
}

// A triangle, by its index, in one of its instances. A ray that hits nothing has the triangle NONE.
// With HIT_SPHERE or HIT_TUBE for an instance, the index is that of a shape. See also `volume_hit`.
struct Hit {
    uint triangle, instance;
};

// Of a triangle.
FUNCTION bool is_instanced(const Scene& scene, Hit hit) {
    return USES(scene, FEATURE_INSTANCES) && hit.instance != 0;
}

FUNCTION bool is_shape_hit(const Scene& scene, Hit hit) {
    return USES(scene, SHAPE_FEATURES) && (hit.instance == HIT_SPHERE || hit.instance == HIT_TUBE);
}

FUNCTION bool is_tube_hit(const Scene& scene, Hit hit) {
    return USES(scene, FEATURE_TUBES) && hit.instance == HIT_TUBE;
}

// Of a sphere, or of a tube's start. Those of its end follow.
FUNCTION const SphereAttributes* shape_attributes(const Scene& scene, Hit hit) {
    return is_tube_hit(scene, hit) ? scene.shapes.tube_attributes + 2 * (u64)hit.triangle
                                   : scene.shapes.sphere_attributes + hit.triangle;
}

FUNCTION const ShapeSet& shape_set(const Scene& scene, Hit hit) {
    return scene.shapes.sets[shape_attributes(scene, hit)->set];
}

constexpr uint LAST_HIT_COLOR = (1u << HIT_COLOR_BITS) - 1;

// A real collision. `position` is on the volume's ramp of albedos, from 0 to 1.
FUNCTION Hit volume_hit(uint volume, float distance, float position) {
    uint color = (uint)multiply_add(position, (float)LAST_HIT_COLOR, 0.5f);
    return {float_to_bits(distance), HIT_VOLUME | volume << HIT_COLOR_BITS | color};
}

FUNCTION bool is_volume_hit(const Scene& scene, Hit hit) {
    return USES(scene, FEATURE_VOLUMES) && (hit.instance & HIT_VOLUME);
}

// Its triangle is the bits of its distance, as for a volume.
FUNCTION bool is_medium_hit(const Scene& scene, Hit hit) {
    return USES(scene, FEATURE_MEDIA) && hit.instance == HIT_MEDIUM;
}

FUNCTION const Volume& volume_of(const Scene& scene, Hit hit) {
    return scene.volumes.items[(hit.instance & ~HIT_VOLUME) >> HIT_COLOR_BITS];
}

FUNCTION uint material_index(const Scene& scene, Hit hit) {
    if (is_shape_hit(scene, hit)) return shape_set(scene, hit).material & MATERIAL_INDEX_MASK;
    return (triangle_at(scene, hit.triangle).material & MATERIAL_INDEX_MASK) +
           (is_instanced(scene, hit) ? scene.instances[hit.instance].first_material : 0);
}

FUNCTION const Texture& texture_at(const Scene& scene, uint index) { return scene.textures[index]; }

// The number of the object that was hit, counted from 1.
FUNCTION uint object_id(const Scene& scene, Hit hit) {
    if (is_volume_hit(scene, hit)) return volume_of(scene, hit).object + 1;
    if (is_shape_hit(scene, hit)) return shape_set(scene, hit).object + 1;
    uint triangle_id = triangle_at(scene, hit.triangle).id;
    const ObjectRun* runs = scene.objects;
    auto first_id = [&](uint run) { return paged(scene, runs + run).first_triangle_id; };
    uint object =
        paged(scene, runs + binary_search(scene.object_count, triangle_id, first_id)).object;
    if (!is_instanced(scene, hit)) return object + 1;
    const Instance& instance = scene.instances[hit.instance];
    return instance.first_object + (instance.is_one_object ? 0 : object) + 1;
}
