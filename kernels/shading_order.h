// Sorts a wave's paths by the code that will shade them. A warp's lanes then take the same
// branches, and the warps of a block share the instructions that they fetch, of which shading has
// more than a GPU's cache holds.
#pragma once
#include "common_cuda.h"

constexpr uint SHADING_KEYS = 32;

// Any key gives the same picture.
FUNCTION uint shading_key(const Scene& scene, Hit hit) {
    enum : uint { MISS, COLLISION, ANY_SURFACE, EMITTER, FIRST_MODEL };
    enum : uint { MATTE, GLOSSY, TRANSMISSIVE, FIRST_TAGGED };
    if (hit.triangle == NONE) return MISS;
    if (is_volume_hit(scene, hit) || is_medium_hit(scene, hit)) return COLLISION;
    // A triangle that is paged out would cross the bus twice.
    if (USES(scene, FEATURE_PAGES) || is_shape_hit(scene, hit)) return ANY_SURFACE;
    if (USES(scene, FEATURE_EMITTERS) && triangle_at(scene, hit.triangle).emitter != NONE)
        return EMITTER;
    const Material& material = material_at(scene, material_index(scene, hit));
    uint model = MATTE;
    if (USES(scene, FEATURE_GLOSSY) && (material.flags & MATERIAL_GLOSSY))
        model = material.transmission > 0.0f ? TRANSMISSIVE : GLOSSY;
    if (USES(scene, FEATURE_TAGGED_BSDFS) && material.bsdf != NONE) {
        const BsdfNode* node = scene.bsdfs.nodes + material.bsdf;
        while (node->kind > BSDF_BLEND) node = scene.bsdfs.nodes + node->children[0];
        model = FIRST_TAGGED + node->kind;
    }
    static_assert(FIRST_MODEL + 2 * (FIRST_TAGGED + BSDF_BLEND + 1) <= SHADING_KEYS);
    bool is_textured = USES(scene, FEATURE_TEXTURES) && material.textures[SLOT_BASE_COLOR] != NONE;
    return FIRST_MODEL + 2 * model + is_textured;
}

// A counting sort of the block's SORTED_PATHS indices below `count`, into their part of `order`.
template <typename HitAt>
FUNCTION void sort_by_shading(const Scene& scene, uint count, uint* order, HitAt hit_at) {
    constexpr uint PER_THREAD = SORTED_PATHS / SHADE_THREADS;
    __shared__ uint counts[SHADING_KEYS + 1], starts[SHADING_KEYS];
    uint first = blockIdx.x * SORTED_PATHS, keys[PER_THREAD], ranks[PER_THREAD];
    if (first >= count) return;
    auto index_at = [&](uint i) { return first + i * SHADE_THREADS + threadIdx.x; };
    if (threadIdx.x <= SHADING_KEYS) counts[threadIdx.x] = 0;
    // Apart from the keys' branches, these loads are all under way at once.
    Hit hits[PER_THREAD];
#pragma unroll
    for (uint i = 0; i < PER_THREAD; i++) hits[i] = hit_at(min(index_at(i), count - 1));
#pragma unroll
    for (uint i = 0; i < PER_THREAD; i++)
        keys[i] = index_at(i) < count ? shading_key(scene, hits[i]) : SHADING_KEYS;
    __syncthreads();
#pragma unroll
    for (uint i = 0; i < PER_THREAD; i++) {
        uint peers = __match_any_sync(ALL_LANES, keys[i]), rank = lane_rank(peers);
        uint taken = rank == 0 ? atomicAdd(counts + keys[i], popcount(peers)) : 0;
        ranks[i] = __shfl_sync(ALL_LANES, taken, __ffs(peers) - 1) + rank;
    }
    __syncthreads();
    if (threadIdx.x < SHADING_KEYS) {
        uint start = first;
        for (uint key = 0; key < threadIdx.x; key++) start += counts[key];
        starts[threadIdx.x] = start;
    }
    __syncthreads();
#pragma unroll
    for (uint i = 0; i < PER_THREAD; i++)
        if (keys[i] < SHADING_KEYS) order[starts[keys[i]] + ranks[i]] = index_at(i);
}
