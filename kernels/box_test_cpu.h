// The CPU's box test, with and without AVX2.
#pragma once
#include "geometry/traversal.h"

// Maps a mask of children to the union of their `child_bits`.
struct ChildBitsTable {
    uint table[256];
    constexpr ChildBitsTable() : table() {
        for (uint set = 0; set < 256; set++)
            for (uint child = 0; child < 8; child++)
                if (set >> child & 1) table[set] |= child_bits(child);
    }
};
constexpr ChildBitsTable CHILD_BITS;

#ifdef __AVX2__

// What `make_slabs` needs of a ray, with x, y and z in the first lanes of both halves.
struct SlabRay {
    __m256 origin, inverse, absolute_inverse, padding;
    // For each axis, which eight of a node's planes the ray meets first.
    uint near_x, near_y, near_z;
};

FUNCTION SlabRay slab_ray(const Ray& ray) {
    auto lanes = [](Vec3 v) { return _mm256_setr_ps(v.x, v.y, v.z, 0.0f, v.x, v.y, v.z, 0.0f); };
    return {lanes(ray.origin),           lanes(ray.inverse),   lanes(absolute(ray.inverse)),
            _mm256_set1_ps(ray.padding), ray.inverse.x < 0.0f, 2u + (ray.inverse.y < 0.0f),
            4u + (ray.inverse.z < 0.0f)};
}

template <int AXIS>
FUNCTION __m256 plane_distances(const NodeWords& node, uint planes, __m256 steps, __m256 starts) {
    __m128i bytes = _mm_loadl_epi64((const __m128i*)((const u64*)&node.x + planes));
    return _mm256_fmadd_ps(_mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(bytes)),
                           _mm256_permute_ps(steps, AXIS * 0x55),
                           _mm256_permute_ps(starts, AXIS * 0x55));
}

// The mask of the children whose boxes the ray hits before `t_max`. `entries` gets the times at
// which it enters them, which have no sign.
FUNCTION uint hit_children(const NodeWords& node, const SlabRay& ray, float t_max,
                           __m256& entries) {
    // The last lane is cleared, since bits that read as a denormal would slow some processors.
    __m256 head = _mm256_broadcast_ps((const __m128*)&node.head), zero = _mm256_setzero_ps();
    __m256 middles = (_mm256_blend_ps(head, zero, 0x88) - ray.origin) * ray.inverse;
    // From the last word, as it is and shifted left by 16 bits.
    __m256i xy_bytes = _mm256_setr_epi64x(0x0d0c80800f0e0d0c, -1, 0x0d0c80800f0e0d0c, -1);
    __m256 xy = _mm256_castsi256_ps(_mm256_shuffle_epi8(_mm256_castps_si256(head), xy_bytes));
    __m256 steps =
        _mm256_blend_ps(xy, _mm256_set1_ps(bits_to_float(node.links.w)), 0x44) * ray.inverse;
    __m256 near = _mm256_fnmadd_ps(ray.absolute_inverse, ray.padding, middles);
    __m256 far = _mm256_fmadd_ps(ray.absolute_inverse, ray.padding, middles);
    entries = _mm256_max_ps(_mm256_max_ps(plane_distances<0>(node, ray.near_x, steps, near),
                                          plane_distances<1>(node, ray.near_y, steps, near)),
                            _mm256_max_ps(plane_distances<2>(node, ray.near_z, steps, near), zero));
    __m256 exits = _mm256_min_ps(
        _mm256_min_ps(plane_distances<0>(node, ray.near_x ^ 1, steps, far),
                      plane_distances<1>(node, ray.near_y ^ 1, steps, far)),
        _mm256_min_ps(plane_distances<2>(node, ray.near_z ^ 1, steps, far), _mm256_set1_ps(t_max)));
    return _mm256_movemask_ps(_mm256_cmp_ps(entries, exits, _CMP_LE_OQ));
}

FUNCTION uint intersect_children(const NodeWords& node, const Ray& ray, float t_max) {
    __m256 entries;
    return CHILD_BITS.table[hit_children(node, slab_ray(ray), t_max, entries)];
}

#else

FUNCTION void clip_to_slabs(const Words& planes, Slab slab, float inverse, float* t_enter,
                            float* t_exit) {
    const unsigned char* near = (const unsigned char*)&planes + (inverse < 0.0f ? 8 : 0);
    const unsigned char* far = (const unsigned char*)&planes + (inverse < 0.0f ? 0 : 8);
    for (uint child = 0; child < 8; child++) {
        t_enter[child] = maximum(t_enter[child], near[child] * slab.step + slab.near);
        t_exit[child] = minimum(t_exit[child], far[child] * slab.step + slab.far);
    }
}

FUNCTION uint intersect_children(const NodeWords& node, const Ray& ray, float t_max) {
    Slabs slabs = make_slabs(node, ray);
    float t_enter[8] = {}, t_exit[8] = {t_max, t_max, t_max, t_max, t_max, t_max, t_max, t_max};
    clip_to_slabs(node.x, slabs.x, ray.inverse.x, t_enter, t_exit);
    clip_to_slabs(node.y, slabs.y, ray.inverse.y, t_enter, t_exit);
    clip_to_slabs(node.z, slabs.z, ray.inverse.z, t_enter, t_exit);
    uint hits = 0;
    for (uint child = 0; child < 8; child++) hits |= (t_enter[child] <= t_exit[child]) << child;
    return CHILD_BITS.table[hits];
}

#endif
