// Traces a ray on the CPU.
#pragma once
#include "box_test_cpu.h"
#ifdef __AVX2__
#include "trace_avx2.h"
#endif

// With the GPU's steps.
template <bool ANY_HIT, bool INSTANCES> Hit traverse(const Scene& scene, Ray ray, Vec3 direction) {
    TraversalStack stack;
    Traversal traversal =
        start_traversal<INSTANCES>(ray.origin, direction, ANY_HIT ? 1.0f : LARGE_FLOAT, stack);
    while (has_nodes(traversal)) {
        visit_node<INSTANCES>(scene, ray, traversal, stack);
        while (traversal.pending_triangles)
            visit_triangle<ANY_HIT, INSTANCES>(scene, ray, traversal, stack);
    }
    return traversal.hit;
}

template <bool ANY_HIT> FUNCTION Hit trace(const Scene& scene, const Ray& ray, Vec3 direction) {
    if (USES(scene, FEATURE_INSTANCES)) return traverse<ANY_HIT, true>(scene, ray, direction);
#ifdef __AVX2__
    return traverse_by_distance<ANY_HIT>(scene, ray, direction);
#else
    return traverse<ANY_HIT, false>(scene, ray, direction);
#endif
}
