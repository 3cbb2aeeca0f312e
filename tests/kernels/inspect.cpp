// Entry points into single parts of the kernels, which src/kernel_tests/inspector.rs compiles.
#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "path.h"
#include "trace_cpu.h"

// Generated from src/kernel_tests/inspector.rs.
#include "queries.h"

// Tests the ray against every triangle below `node`, last first.
static void test_all(const Scene& scene, const Ray& ray, uint node, Traversal& traversal,
                     const TraversalStack& stack) {
    const Node& at = tree_array<Node>(scene, scene.nodes_start)[node];
    for (uint index = popcount(at.child_masks >> 8); index-- > 0;) {
        traversal.first_triangle = at.first_triangle + index;
        traversal.all_triangles = traversal.pending_triangles = 1;
        visit_triangle<false, true>(scene, ray, traversal, stack);
    }
    for (uint child = popcount(at.child_masks & 0xff); child-- > 0;)
        test_all(scene, ray, at.first_child + child, traversal, stack);
}

// The same for every instance below an entry of the tree over them.
static void test_instances(const Scene& scene, Ray& ray, uint index, bool is_leaf,
                           Traversal& traversal, const TraversalStack& stack) {
    const Node* node =
        (const Node*)enter_instance_tree(scene, index, is_leaf, ray, traversal, stack);
    if (is_leaf)
        return test_all(scene, ray, node - tree_array<Node>(scene, scene.nodes_start), traversal,
                        stack);
    for (uint slot = 0, child = node->first_child; slot < 8; slot++)
        if (node->child_masks >> slot & 1)
            test_instances(scene, ray, child++, node->child_masks >> (8 + slot) & 1, traversal,
                           stack);
}

FUNCTION Hit brute_force(const Scene& scene, Vec3 origin, Vec3 direction) {
    Ray ray = make_ray(origin, direction);
    TraversalStack stack;
    Traversal traversal = start_traversal<true>(origin, direction, LARGE_FLOAT, stack);
    test_all(scene, ray, 0, traversal, stack);
    if (USES(scene, FEATURE_INSTANCES))
        test_instances(scene, ray, INSTANCE_NODE, false, traversal, stack);
    return traversal.hit;
}

FUNCTION Hit nearest_hit(const Scene& scene, const Query& q) {
    RayQuery query;
    // As a path after its first bounce.
    set_ray(query, q.origin, q.direction, 1u << SAMPLE_BITS);
#ifdef __AVX2__
    trace_in_lanes<false>(scene, &query, 1);
#else
    trace<false>(scene, &query, 1);
#endif
    return query.hit;
}

// `value` holds the instance, and `direction` where a ray would start that leaves the hit.
FUNCTION QueryResult hit_query(const Scene& scene, const Query& q, Hit hit) {
    if (hit.triangle == NONE) return {{}, {}, 0.0f, NONE};
    Vec3 start = offset_position(surface_interaction(scene, hit, q.origin, q.direction));
    return {start, splat((float)hit.instance), 0.0f, triangle_at(scene, hit.triangle).id};
}

// Samples the BSDF with `u`, or evaluates it for the direction `other`.
template <typename AnyBsdf>
FUNCTION QueryResult bsdf_query(const Scene& scene, const Query& q, const AnyBsdf& bsdf) {
    if (q.kind == BSDF_VALUE) {
        BsdfEval eval = evaluate_bsdf(scene, bsdf, q.other);
        return {bsdf.normal, eval.value, eval.pdf, 0};
    }
    BsdfSample sample = sample_bsdf(scene, bsdf, {q.u.x, q.u.y}, q.u.z);
    return {sample.direction, sample.weight, sample.pdf, 0};
}

// At the ray's hit. A tagged BSDF takes its random choices from `u.z`.
FUNCTION QueryResult bsdf_query(const Scene& scene, const Query& q) {
    Hit hit = nearest_hit(scene, q);
    if (hit.triangle == NONE) return {{}, {}, 0.0f, NONE};
    const Material& material = material_at(scene, material_index(scene, hit));
    SurfaceInteraction surface = surface_interaction(scene, hit, q.origin, q.direction);
    if (material.bsdf == NONE)
        return bsdf_query(scene, q, bsdf_at(scene, surface, material, -q.direction));
    uint seed = hash(float_to_bits(q.u.z));
    return bsdf_query(scene, q, tagged_bsdf_at(scene, surface, material, -q.direction, seed));
}

// Samples the phase function whose asymmetry is `u.z`, or evaluates it for the direction `other`.
FUNCTION QueryResult phase_query(const Query& q) {
    return {sample_phase(q.u.z, q.direction, {q.u.x, q.u.y}),
            {},
            evaluate_phase(q.u.z, q.direction, q.other),
            0};
}

// Samples the lights from `origin`, whose normal is `other` (or zero), or returns their pdf for
// `direction`.
FUNCTION QueryResult light_query(const Scene& scene, const Query& q) {
    LightSampleContext context =
        light_sample_context(q.origin, length_squared(q.other) > 0 ? pack_octahedral(q.other) : 0);
    if (q.kind == LIGHT_SAMPLE) {
        LightSample sample = sample_lights(scene, context, q.origin, {q.u.x, q.u.y});
        return {sample.direction, sample.weight, sample.pdf, 0};
    }
    float pdf = evaluate_environment(scene, q.direction).pdf * scene.environment.chance;
    for (uint i = 0; i < scene.sun_count; i++) {
        const Sun& sun = scene.suns[i];
        if (sun_contains(sun, q.direction)) pdf += sun_pdf(sun) * sun.chance;
    }
    Hit hit = nearest_hit(scene, q);
    if (hit.triangle != NONE && triangle_at(scene, hit.triangle).emitter != NONE) {
        SurfaceInteraction surface = surface_interaction(scene, hit, q.origin, q.direction);
        pdf += light_pdf_at_hit(scene, context, q.direction, surface,
                                triangle_at(scene, hit.triangle).emitter);
    }
    return {{}, {}, pdf, 0};
}

static QueryResult inspect(const Scene& scene, const Query& q) {
    if (q.kind == TREE_HIT) return hit_query(scene, q, nearest_hit(scene, q));
    if (q.kind == BRUTE_FORCE_HIT)
        return hit_query(scene, q, brute_force(scene, q.origin, q.direction));
    if (q.kind == BSDF_SAMPLE || q.kind == BSDF_VALUE) return bsdf_query(scene, q);
    if (q.kind == LIGHT_SAMPLE || q.kind == LIGHT_PDF) return light_query(scene, q);
    if (q.kind == PHASE_FUNCTION) return phase_query(q);
    if (q.kind == SCALAR_FUNCTIONS) {
        CosSin angle = cos_sin_turns(q.u.x);
        return {{angle.cosine, angle.sine, arc_tangent(q.u.y, q.u.x)},
                {logarithm(q.u.z), exp_negative(q.u.z), reciprocal(q.u.z)},
                0.0f,
                0};
    }
    Vec2 pair = q.kind == RANDOM_PAIR ? sobol_2d((uint)q.u.x, (uint)q.u.y, (uint)q.u.z)
                                      : sample_filter((uint)q.u.z, {q.u.x, q.u.y});
    return {{pair.x, pair.y, 0.0f}, {}, 0.0f, 0};
}

extern "C" const Inspector entry_points = INSPECTOR_ENTRY_POINTS;
