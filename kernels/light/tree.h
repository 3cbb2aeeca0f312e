// Chooses among many lights by estimates of what they can give a point
// (after Conty Estevez and Kulla, 2018, with boxes in place of cones).
#pragma once
#include "sampler.h"
#include "scene.h"

struct Receiver {
    Vec3 position;
    // Zero if light from any side counts.
    Vec3 normal;
    float from_any_side;
};

// The normal comes packed, as a path carries it, so that a choice and its chance agree exactly.
FUNCTION Receiver receiver_at(Vec3 position, uint packed_normal) {
    if (packed_normal == 0) return {position, splat(0.0f), 1.0f};
    Vec3 normal = unpack_direction(packed_normal);
    return {position, normal * rough_inverse_root(length_squared(normal)), 0.0f};
}

// About the mean of the positive part of values that lie within `reach` of `middle`. It is zero
// only if they all are, so no light that could count is left out.
FUNCTION float positive_mean(float middle, float reach) {
    return maximum(middle, 0.25f * (middle + reach));
}

// An estimate of the light that the receiver gets. Upper bounds would rate a light that it barely
// faces as highly as one overhead.
FUNCTION float importance(const LightNode& node, const Receiver& receiver) {
    // Lights lie about this share of the box's half diagonal, squared, from its centre.
    constexpr float SCATTER = 0.3f;
    Vec3 toward = vec3(node.center) - receiver.position, half = vec3(node.half_size);
    Vec3 axis = vec3(node.axis);
    float squared = multiply_add(length_squared(half), SCATTER, length_squared(toward) + 1e-24f);
    float inverse = rough_inverse_root(squared);
    float received =
        positive_mean(dot(receiver.normal, toward), dot(absolute(receiver.normal), half));
    float farthest = multiply_add(squared, inverse, sum_of(half));
    float emitted = positive_mean(-dot(axis, toward),
                                  multiply_add(node.spread, farthest, dot(absolute(axis), half)));
    return node.power * square(inverse) *
           saturate_unit(multiply_add(received, inverse, receiver.from_any_side)) *
           saturate_unit(emitted * inverse);
}

// The chance of the first of two nodes, or a negative number if neither can light the receiver.
FUNCTION float first_chance(const LightNode* pair, const Receiver& receiver) {
    float first = importance(pair[0], receiver), total = first + importance(pair[1], receiver);
    return total > 0.0f ? first / total : -1.0f;
}

struct LightChoice {
    uint leaf;
    // Zero if there is no light to choose.
    float chance;
    float u;
};

FUNCTION LightChoice choose_light(const Scene& scene, const Receiver& receiver, float u) {
    const LightNode* nodes = array_at<LightNode>(scene, scene.header.light_nodes);
    LightChoice choice = {nodes[0].child, 1.0f, u};
    while (!(choice.leaf & LIGHT_LEAF)) {
        float first = first_chance(nodes + choice.leaf, receiver);
        if (first < 0.0f) return {0, 0.0f, 0.0f};
        bool second = choice.u >= first;
        float chance = second ? 1.0f - first : first;
        choice = {nodes[choice.leaf + second].child, choice.chance * chance,
                  stretch(choice.u, second ? first : 0.0f, chance)};
    }
    return choice;
}

FUNCTION float chance_of_light(const Scene& scene, const Receiver& receiver, uint trail) {
    const LightNode* nodes = array_at<LightNode>(scene, scene.header.light_nodes);
    float chance = 1.0f;
    for (uint child = nodes[0].child; !(child & LIGHT_LEAF); trail >>= 1) {
        float first = first_chance(nodes + child, receiver);
        if (first < 0.0f) return 0.0f;
        chance *= trail & 1 ? 1.0f - first : first;
        child = nodes[child + (trail & 1)].child;
    }
    return chance;
}
