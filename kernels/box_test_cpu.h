// The CPU's box test for one ray, with and without AVX2.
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

template <int AXIS>
FUNCTION __m256 plane_distances(const NodeWords& node, uint planes, __m256 steps, __m256 starts) {
    __m128i bytes = _mm_loadl_epi64((const __m128i*)((const u64*)&node.x + planes));
    return _mm256_fmadd_ps(_mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(bytes)),
                           _mm256_permute_ps(steps, AXIS * 0x55),
                           _mm256_permute_ps(starts, AXIS * 0x55));
}

FUNCTION uint intersect_children(const NodeWords& node, const Ray& ray, float t_max) {
    // X, y and z are in the first lanes of both halves.
    auto lanes = [](Vec3 v) { return _mm256_setr_ps(v.x, v.y, v.z, 0.0f, v.x, v.y, v.z, 0.0f); };
    __m256 inverse = lanes(ray.inverse), absolute_inverse = lanes(absolute(ray.inverse));
    // The last lane is cleared, since bits that read as a denormal would slow some processors.
    __m256 head = _mm256_broadcast_ps((const __m128*)&node.head), zero = _mm256_setzero_ps();
    __m256 middles = (_mm256_blend_ps(head, zero, 0x88) - lanes(ray.origin)) * inverse;
    // From the last word, as it is and shifted left by 16 bits.
    __m256i xy_bytes = _mm256_setr_epi64x(0x0d0c80800f0e0d0c, -1, 0x0d0c80800f0e0d0c, -1);
    __m256 xy = _mm256_castsi256_ps(_mm256_shuffle_epi8(_mm256_castps_si256(head), xy_bytes));
    __m256 steps = _mm256_blend_ps(xy, _mm256_set1_ps(bits_to_float(node.links.w)), 0x44) * inverse;
    __m256 near = _mm256_fnmadd_ps(absolute_inverse, _mm256_set1_ps(ray.padding), middles);
    __m256 far = _mm256_fmadd_ps(absolute_inverse, _mm256_set1_ps(ray.padding), middles);
    // For each axis, which eight of the node's planes the ray meets first.
    uint x = ray.inverse.x < 0.0f, y = 2 + (ray.inverse.y < 0.0f), z = 4 + (ray.inverse.z < 0.0f);
    __m256 entries = _mm256_max_ps(_mm256_max_ps(plane_distances<0>(node, x, steps, near),
                                                 plane_distances<1>(node, y, steps, near)),
                                   _mm256_max_ps(plane_distances<2>(node, z, steps, near), zero));
    __m256 exits = _mm256_min_ps(
        _mm256_min_ps(plane_distances<0>(node, x ^ 1, steps, far),
                      plane_distances<1>(node, y ^ 1, steps, far)),
        _mm256_min_ps(plane_distances<2>(node, z ^ 1, steps, far), _mm256_set1_ps(t_max)));
    return CHILD_BITS.table[_mm256_movemask_ps(_mm256_cmp_ps(entries, exits, _CMP_LE_OQ))];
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
