// What sampling any kind of light returns.
#pragma once
#include "vector.h"

// Longer than any straight line within a scene, in render units.
constexpr float BEYOND_THE_SCENE = 4.0f;

struct LightSample {
    Vec3 direction;
    // Where the shadow ray ends, from the point that asked.
    Vec3 reach;
    // The radiance over the density. Zero if there is no sample.
    Vec3 weight;
    // Per solid angle. Zero for a light that no ray can hit.
    float pdf;
};

FUNCTION LightSample no_light() { return {{0.0f, 0.0f, 1.0f}, splat(0.0f), splat(0.0f), 0.0f}; }

// The sample, given the chance with which its light was chosen.
FUNCTION LightSample chosen_with(float chance, const LightSample& sample) {
    return {sample.direction, sample.reach, sample.weight / chance, sample.pdf * chance};
}
