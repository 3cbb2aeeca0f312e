// Traces rays on the CPU.
#pragma once
#include "box_test_cpu.h"
#include "ray_query.h"
#ifdef __AVX2__
#include "simd/trace.h"
#endif

// With the GPU's steps.
template <bool SHADOWS, bool INSTANCES> Hit traverse(const Scene& scene, const RayQuery& query) {
    Ray ray = ray_of<SHADOWS>(query);
    TraversalStack stack;
    Traversal traversal = start_traversal<INSTANCES>(query.origin, query.direction,
                                                     SHADOWS ? 1.0f : LARGE_FLOAT, stack);
    while (has_nodes(traversal)) {
        visit_node<INSTANCES>(scene, ray, traversal, stack);
        while (traversal.pending_triangles)
            visit_triangle<SHADOWS, INSTANCES>(scene, ray, traversal, stack);
    }
    return traversal.hit;
}

// Finds each query's hit.
template <bool SHADOWS>
NOINLINE_FUNCTION void trace(const Scene& scene, RayQuery* queries, uint count) {
#ifdef __AVX2__
    if (count >= SIMD_WIDTH) return trace_in_lanes<SHADOWS>(scene, queries, count);
#endif
    for (RayQuery* query = queries; query < queries + count; query++)
        query->hit = USES(scene, FEATURE_INSTANCES) ? traverse<SHADOWS, true>(scene, *query)
                                                    : traverse<SHADOWS, false>(scene, *query);
}
