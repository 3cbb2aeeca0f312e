// The light tree: selects among many lights by their estimated contribution to a shading point
// (after Conty Estevez and Kulla, 2018, with boxes in place of cones).
#pragma once
#include "sampler.h"
#include "scene.h"

struct LightSampleContext {
    Vec3 position;
    // Zero if light from any side counts.
    Vec3 normal;
    // 1 if `normal` is zero, and otherwise 0.
    float omnidirectional;
};

// Takes the packed normal that a path stores, so that `select_light` and a later
// `light_selection_chance` see exactly the same values.
FUNCTION LightSampleContext light_sample_context(Vec3 position, uint packed_normal) {
    if (packed_normal == 0) return {position, splat(0.0f), 1.0f};
    Vec3 normal = unpack_octahedral(packed_normal);
    return {position, normal * fast_inverse_sqrt(length_squared(normal)), 0.0f};
}

// Approximates the mean of max(x, 0) for x within `radius` of `middle`. It is zero only if no such
// x is positive, so every light that can contribute can be selected.
FUNCTION float positive_mean(float middle, float radius) {
    return maximum(middle, 0.25f * (middle + radius));
}

// Estimates a node's contribution to the shading point. It uses mean cosines, since upper bounds
// would rate a light at a grazing angle as highly as one overhead.
FUNCTION float importance(const LightNode& node, const LightSampleContext& context) {
    // The lights' mean squared distance from the box's centre, over its squared half diagonal.
    constexpr float MEAN_SQUARED_RADIUS = 0.3f;
    Vec3 to_node = vec3(node.center) - context.position, half = vec3(node.half_size);
    Vec3 axis = vec3(node.axis);
    float distance_squared =
        multiply_add(length_squared(half), MEAN_SQUARED_RADIUS, length_squared(to_node) + 1e-24f);
    float inverse_distance = fast_inverse_sqrt(distance_squared);
    float incident_term =
        positive_mean(dot(context.normal, to_node), dot(absolute(context.normal), half));
    float max_distance = multiply_add(distance_squared, inverse_distance, component_sum(half));
    float emitter_term = positive_mean(
        -dot(axis, to_node), multiply_add(node.spread, max_distance, dot(absolute(axis), half)));
    return node.power * square(inverse_distance) *
           clamp01(multiply_add(incident_term, inverse_distance, context.omnidirectional)) *
           clamp01(emitter_term * inverse_distance);
}

// The chance of selecting the first of two children; negative if neither can contribute.
FUNCTION float first_child_chance(const LightNode* children, const LightSampleContext& context) {
    float first = importance(children[0], context),
          total = first + importance(children[1], context);
    return total > 1e-37f ? first * reciprocal(total) : -1.0f;
}

struct LightSelection {
    uint leaf;
    // Zero if there is no light to select.
    float chance;
    float u;
};

FUNCTION LightSelection select_light(const Scene& scene, const LightSampleContext& context,
                                     float u) {
    const LightNode* nodes = scene.light_nodes;
    LightSelection selection = {nodes[0].child, 1.0f, u};
    while (!(selection.leaf & LIGHT_LEAF)) {
        float first = first_child_chance(nodes + selection.leaf, context);
        if (first < 0.0f) return {0, 0.0f, 0.0f};
        bool second = selection.u >= first;
        float chance = second ? 1.0f - first : first;
        selection = {nodes[selection.leaf + second].child, selection.chance * chance,
                     remap_sample(selection.u, second ? first : 0.0f, chance)};
    }
    return selection;
}

FUNCTION float light_selection_chance(const Scene& scene, const LightSampleContext& context,
                                      uint bit_trail) {
    const LightNode* nodes = scene.light_nodes;
    float chance = 1.0f;
    for (uint child = nodes[0].child; !(child & LIGHT_LEAF); bit_trail >>= 1) {
        float first = first_child_chance(nodes + child, context);
        if (first < 0.0f) return 0.0f;
        chance *= bit_trail & 1 ? 1.0f - first : first;
        child = nodes[child + (bit_trail & 1)].child;
    }
    return chance;
}
