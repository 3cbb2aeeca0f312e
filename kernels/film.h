// Adds to a pixel's sums. Each contribution is rounded to fixed point by itself, so the order in
// which they arrive does not matter.
#pragma once
#include "scene.h"

struct Film {
    u64* sums;
    uint channels;
    uint* non_finite;
};

FUNCTION u64* pixel_sums(const Film& film, uint pixel) {
    return film.sums + (u64)pixel * film.channels;
}

FUNCTION void add_fixed_point(u64* sum, float amount) {
    constexpr float LIMIT = (float)(1ull << CONTRIBUTION_BITS) * ONE_MINUS_EPSILON;
    if (amount >= 0.5f) accumulate(sum, (u64)(long long)minimum(amount + 0.5f, LIMIT));
}

FUNCTION void add_radiance(const Scene& scene, const Film& film, uint pixel, Vec3 radiance) {
    if (!is_finite(radiance)) return increment(film.non_finite);
    u64* sums = pixel_sums(film, pixel);
    add_fixed_point(sums, radiance.x * scene.film_scale);
    add_fixed_point(sums + 1, radiance.y * scene.film_scale);
    add_fixed_point(sums + 2, radiance.z * scene.film_scale);
}

// For values from -1 to 1. Negative sums are stored in two's complement.
FUNCTION void add_to_layer(u64* sum, float value) {
    float bounded = minimum(maximum(value, -1.0f), 1.0f);
    accumulate(sum, (u64)(long long)(bounded * (float)(1u << LAYER_BITS)));
}

FUNCTION void add_to_layer(u64* sums, Vec3 value) {
    add_to_layer(sums, value.x);
    add_to_layer(sums + 1, value.y);
    add_to_layer(sums + 2, value.z);
}
