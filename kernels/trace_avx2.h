// The CPU's own traversal of a tree without instances. It visits the nearest child first, skips
// nodes that lie behind a hit, and rejects two triangles at a time. `visit_triangle` decides about
// the others, so the hit is the GPU's.
#pragma once
#include "box_test_cpu.h"

// A bit for each of the two that `is_inside`, by the very arithmetic of `test_triangle`.
FUNCTION uint inside_of_pair(const RayShear& shear, const Triangle& first, const Triangle& second) {
    auto row = [&](uint offset, float origin) {
        __m256 both = _mm256_loadu2_m128((const float*)((const char*)&second + offset),
                                         (const float*)((const char*)&first + offset));
        return _mm256_blend_ps(both, _mm256_setzero_ps(), 0x88) - _mm256_set1_ps(origin);
    };
    auto next_corners = [](__m256 v) { return _mm256_permute_ps(v, _MM_SHUFFLE(3, 0, 2, 1)); };
    __m256 z = row(shear.row_z, shear.origin.z), zero = _mm256_setzero_ps();
    __m256 x = _mm256_fmadd_ps(z, _mm256_set1_ps(shear.slope.x), row(shear.row_x, shear.origin.x));
    __m256 y = _mm256_fmadd_ps(z, _mm256_set1_ps(shear.slope.y), row(shear.row_y, shear.origin.y));
    __m256 product = next_corners(x) * y;
    __m256 edges = _mm256_fmsub_ps(x, next_corners(y), product) +
                   _mm256_fnmadd_ps(next_corners(x), y, product);
    uint ahead = _mm256_movemask_ps(_mm256_cmp_ps(edges, zero, _CMP_GE_OQ));
    uint behind = _mm256_movemask_ps(_mm256_cmp_ps(edges, zero, _CMP_LE_OQ));
    auto is_inside = [&](uint lanes) { return !(~ahead & lanes) != !(~behind & lanes); };
    return is_inside(0x07) | is_inside(0x70) << 1;
}

// Leaves only those pending that the ray's line passes through.
FUNCTION void reject_triangles(const Scene& scene, const RayShear& shear, Traversal& traversal) {
    auto triangle = [&](uint bit) -> const Triangle& {
        return triangle_at(scene, traversal.first_triangle +
                                      popcount(traversal.all_triangles & (bit - 1)));
    };
    uint pending = traversal.pending_triangles;
    traversal.pending_triangles = 0;
    while (pending) {
        uint first = pending & -pending;
        pending ^= first;
        uint second = pending ? pending & -pending : first;
        pending &= ~second;
        uint inside = inside_of_pair(shear, triangle(first), triangle(second));
        traversal.pending_triangles |= (first & -(inside & 1)) | (second & -(inside >> 1));
    }
}

// Without a branch, which would be mispredicted half of the time.
FUNCTION void sort_pair(u64& low, u64& high) {
    u64 least = low < high ? low : high;
    high ^= low ^ least;
    low = least;
}

template <bool ANY_HIT> Hit traverse_by_distance(const Scene& scene, Ray ray, Vec3 direction) {
    // It only keeps the ray, for panes.
    TraversalStack kept;
    Traversal traversal =
        start_traversal<false>(ray.origin, direction, ANY_HIT ? 1.0f : LARGE_FLOAT, kept);
    const NodeWords* nodes = tree_array<NodeWords>(scene, scene.nodes_start);
    SlabRay slabs = slab_ray(ray);
    // Each is a node's index, under the bits of the time at which the ray enters it. A shadow ray
    // needs no order, and has no times.
    u64 stack[8 * MAX_TREE_DEPTH], *top = stack;
    for (u64 next = 0;;) {
        const NodeWords& node = nodes[(uint)next];
        __m256 entries;
        uint masks = node.links.z, hits = hit_children(node, slabs, traversal.distance, entries);
        if (uint pending = (CHILD_BITS.table[hits] & masks) >> 8) {
            traversal.first_triangle = node.links.y;
            traversal.all_triangles = masks >> 8;
            traversal.pending_triangles = pending;
            reject_triangles(scene, ray.shear, traversal);
            while (traversal.pending_triangles)
                visit_triangle<ANY_HIT, false>(scene, ray, traversal, kept);
            if (ANY_HIT && traversal.hit.triangle != NONE) return traversal.hit;
        }
        uint children = hits & masks;
        auto take_child = [&] {
            uint child = __builtin_ctz(children);
            uint index = node.links.x + popcount(masks & ((1u << child) - 1));
            children &= children - 1;
            __builtin_prefetch(&nodes[index].head);
            __builtin_prefetch(&nodes[index].z);
            return ANY_HIT ? index : (u64)float_to_bits(entries[child]) << 32 | index;
        };
        if (children) {
            next = take_child();
            for (u64* siblings = top; children; top++) {
                u64 child = take_child();
                if (!ANY_HIT) {
                    sort_pair(next, child);
                    for (u64* place = siblings; place < top; place++) sort_pair(child, *place);
                }
                *top = child;
            }
            continue;
        }
        do {
            if (top == stack) return traversal.hit;
            next = *--top;
        } while (!ANY_HIT && next >> 32 > float_to_bits(traversal.distance));
    }
}
