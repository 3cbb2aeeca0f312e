// Random numbers as a function of seed, pixel, sample and dimension.
//
// Each pair of dimensions is the first two of Sobol's sequence, with its own Owen scrambling and
// its own order (Burley, "Practical Hash-based Owen Scrambling", 2020). Every prefix whose length
// is a power of two is stratified, so nothing depends on how many samples will be taken.
#pragma once
#include "vector.h"

FUNCTION uint hash(uint x) {
    x = (x ^ x >> 16) * 0x21f0aaadu;
    x = (x ^ x >> 15) * 0x735a2d97u;
    return x ^ x >> 15;
}

FUNCTION uint hash(uint a, uint b) { return hash(a + b * 0x9e3779b9u); }
FUNCTION float unit_float(uint bits) { return (float)(bits >> 8) * (1.0f / 16777216); }

// A permutation in which each bit depends on the lower ones alone: Owen's scrambling, mirrored.
FUNCTION uint scramble_upward(uint x, uint seed) {
    x ^= x * 0x3d20adeau;
    x = (x + seed) * (seed >> 16 | 1u);
    x ^= x * 0x05526c56u;
    return x ^ x * 0x53a22864u;
}

// Sobol's second dimension is Pascal's triangle modulo 2. Takes and returns reversed bits.
FUNCTION uint times_pascal_matrix(uint x) {
    x ^= x >> 16;
    x ^= x >> 8 & 0x00ff00ffu;
    x ^= x >> 4 & 0x0f0f0f0fu;
    x ^= x >> 2 & 0x33333333u;
    return x ^ (x >> 1 & 0x55555555u);
}

FUNCTION Vec2 sample_pair(uint pixel_seed, uint sample, uint pair) {
    uint seed = hash(pixel_seed, pair);
    uint index = reverse_bits(scramble_upward(reverse_bits(sample), seed));
    uint x = scramble_upward(index, hash(seed + 1));
    uint y = scramble_upward(times_pascal_matrix(index), hash(seed + 2));
    return {unit_float(reverse_bits(x)), unit_float(reverse_bits(y))};
}

// Stretches a number that fell in [start, start + width) back over [0, 1), so that one stratified
// number serves a choice and what follows it.
FUNCTION float stretch(float u, float start, float width) {
    return minimum((u - start) / width, BELOW_ONE);
}

// A uniform point on the unit disc, by Shirley and Chiu's map, which keeps strata compact.
FUNCTION Vec2 sample_disc(Vec2 u) {
    float a = multiply_add(u.x, 2.0f, -1.0f), b = multiply_add(u.y, 2.0f, -1.0f);
    bool wide = absolute(a) > absolute(b);
    float radius = wide ? a : b;
    if (radius == 0.0f) return {0.0f, 0.0f};
    float turns = 0.125f * (wide ? b : a) / radius;
    Angle angle = angle_of_turns(wide ? turns : 0.25f - turns);
    return {radius * angle.cosine, radius * angle.sine};
}

// A uniform direction among those with z above 1 - height.
FUNCTION Vec3 sample_cap(Vec2 u, float height) {
    Vec2 disc = sample_disc(u);
    float drop = height * multiply_add(disc.x, disc.x, disc.y * disc.y);
    float scale = safe_root(height * (2.0f - drop));
    return {disc.x * scale, disc.y * scale, 1.0f - drop};
}
