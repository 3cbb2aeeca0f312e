// A cell's directions: a mixture of spherical Cauchy distributions (Kato and McCullagh, 2020). Each
// is the uniform distribution under a Möbius map, so it takes no exponential, and its tails are
// heavy. Its parameter is a pole inside the unit ball, which nears the sphere as it narrows.
#pragma once
#include "sampler.h"
#include "scene.h"

FUNCTION uint integer_chance(const GuideLobe& lobe) {
    return lobe.radius_and_chance & ((1u << LOBE_CHANCE_BITS) - 1);
}

FUNCTION float lobe_chance(const GuideLobe& lobe) {
    return (float)integer_chance(lobe) * (1.0f / (1u << LOBE_CHANCE_BITS));
}

// Any pole inside the ball makes a distribution, so this need not be exact.
FUNCTION Vec3 lobe_pole(const GuideLobe& lobe, Vec3 from) {
    constexpr float LONGEST_POLE = 0.998f;
    Vec3 to_center = vec3(lobe.center) - from;
    float radius = bits_to_float(lobe.radius_and_chance - integer_chance(lobe));
    float squared = multiply_add(radius, radius, length_squared(to_center));
    return to_center * (LONGEST_POLE * fast_inverse_sqrt(squared));
}

// Takes uniform directions to the lobe's. The opposite pole takes them back.
FUNCTION Vec3 moebius_map(Vec3 pole, Vec3 direction) {
    Vec3 sum = pole + direction;
    return multiply_add(sum, (1.0f - length_squared(pole)) * reciprocal(length_squared(sum)), pole);
}

// With the lobe's chance.
FUNCTION float lobe_pdf(const GuideLobe& lobe, Vec3 pole, Vec3 direction) {
    return square((1.0f - length_squared(pole)) * reciprocal(length_squared(direction - pole))) *
           (lobe_chance(lobe) * (0.25f * INVERSE_PI));
}

FUNCTION float lobes_pdf(const GuideCell& cell, Vec3 from, Vec3 direction) {
    float sum = 0.0f;
    for (uint i = 0; i < GUIDE_LOBES; i++) {
        const GuideLobe& lobe = load_struct(cell.lobes + i);
        sum += lobe_pdf(lobe, lobe_pole(lobe, from), direction);
    }
    return sum;
}

FUNCTION Vec3 sample_lobes(const GuideCell& cell, Vec3 from, Vec2 u) {
    GuideLobe lobe = load_struct(cell.lobes);
    float start = 0.0f;
    for (uint i = 1; i < GUIDE_LOBES; i++) {
        GuideLobe next = load_struct(cell.lobes + i);
        if (u.x >= start + lobe_chance(lobe)) start += lobe_chance(lobe), lobe = next;
    }
    Vec3 uniform = sample_spherical_cap({remap_sample(u.x, start, lobe_chance(lobe)), u.y}, 2.0f);
    return normalize(moebius_map(lobe_pole(lobe, from), uniform));
}
