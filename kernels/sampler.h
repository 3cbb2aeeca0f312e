// Random numbers as a function of seed, pixel, sample and dimension.
//
// Numbers come in pairs, and `dimension` counts pairs. Each pair is the first two dimensions of
// Sobol's sequence, with its own Owen scrambling and its own shuffled order (Burley, "Practical
// Hash-based Owen Scrambling", 2020). The orders of the first pairs are chosen so that pairs are
// also stratified against each other. Every prefix whose length is a power of two is stratified, so
// nothing depends on how many samples will be taken.
#pragma once
#include "vector.h"

FUNCTION uint hash(uint x) {
    x = (x ^ x >> 16) * 0x21f0aaadu;
    x = (x ^ x >> 15) * 0x735a2d97u;
    return x ^ x >> 15;
}

FUNCTION uint hash(uint a, uint b) { return hash(a + b * 0x9e3779b9u); }
FUNCTION float unit_float(uint bits) { return (float)(bits >> 8) * (1.0f / 16777216); }
FUNCTION float next_random(uint& state) { return unit_float(hash(state += 0x9e3779b9u)); }

// Owen scrambling of a bit-reversed value: each bit is flipped by a hash of the bits below it.
FUNCTION uint owen_scramble_reversed(uint x, uint seed) {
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

// Spreads four bits over four bytes.
FUNCTION uint byte_mask(uint bits) { return ((bits & 15u) * 0x00204081u & 0x01010101u) * 0xffu; }

// The index of a sample's Sobol point. Aligned power-of-two blocks map to aligned blocks, which
// preserves stratification.
FUNCTION uint shuffled_index(uint sample, uint dimension, uint seed) {
    // Triangular matrices of 8 by 8 bits, a column in each byte, from benches/sample_orders.py.
    static const u64 ORDERS[] = {
        0xb95533150a070301, 0xa052301a0e060301, 0xc863301c0e070301, 0xe0403e170a040201,
        0x917e2f1409070301, 0xc07437160f060201, 0xb94b28180b050201, 0xc7753d120a060301,
        0x9f6b37100d050201, 0xd9632b150e070201, 0xc94f33170b040201, 0xa65b3a1008050201,
        0xce6b38180d060201, 0xbd5833110f050201, 0x8b503e110e040301, 0xae5530110a070301};
    if (dimension >= sizeof ORDERS / sizeof ORDERS[0])
        return reverse_bits(owen_scramble_reversed(reverse_bits(sample), seed));
    u64 matrix = ORDERS[dimension];
    uint low = ((uint)matrix & byte_mask(sample)) ^ ((uint)(matrix >> 32) & byte_mask(sample >> 4));
    low ^= low >> 16;
    // Each block of 256 gets its own XOR shift, or every block would pair up the same strata.
    return (sample & ~0xffu) | ((low ^ low >> 8 ^ hash(seed, sample >> 8)) & 0xffu);
}

FUNCTION Vec2 sobol_2d(uint pixel_seed, uint sample, uint dimension) {
    uint seed = hash(pixel_seed, dimension);
    uint index = shuffled_index(sample, dimension, seed);
    uint x = owen_scramble_reversed(index, hash(seed + 1));
    uint y = owen_scramble_reversed(times_pascal_matrix(index), hash(seed + 2));
    return {unit_float(reverse_bits(x)), unit_float(reverse_bits(y))};
}

// Remaps `u` from [start, start + width) to [0, 1), so that a stratified number can be reused after
// a discrete choice.
FUNCTION float remap_sample(float u, float start, float width) {
    return minimum((u - start) * reciprocal(width), ONE_MINUS_EPSILON);
}

// Whether `u` falls within `chance`. It is then stretched over [0, 1) again.
FUNCTION bool choose(float chance, float& u) {
    bool is_chosen = u < chance;
    u = remap_sample(u, is_chosen ? 0.0f : chance, is_chosen ? chance : 1.0f - chance);
    return is_chosen;
}

// A uniform point on the unit disc, by Shirley and Chiu's map, which keeps strata compact.
FUNCTION Vec2 sample_concentric_disc(Vec2 u) {
    float a = multiply_add(u.x, 2.0f, -1.0f), b = multiply_add(u.y, 2.0f, -1.0f);
    bool x_is_major = absolute(a) > absolute(b);
    float radius = x_is_major ? a : b;
    if (radius == 0.0f) return {0.0f, 0.0f};
    float turns = 0.125f * (x_is_major ? b : a) * reciprocal(radius);
    CosSin angle = cos_sin_turns(x_is_major ? turns : 0.25f - turns);
    return {radius * angle.cosine, radius * angle.sine};
}

// A uniform direction among those with z above 1 - height.
FUNCTION Vec3 sample_spherical_cap(Vec2 u, float height) {
    Vec2 disc = sample_concentric_disc(u);
    float one_minus_cos = height * multiply_add(disc.x, disc.x, disc.y * disc.y);
    float scale = safe_sqrt(height * (2.0f - one_minus_cos));
    return {disc.x * scale, disc.y * scale, 1.0f - one_minus_cos};
}

FUNCTION Vec3 sample_cosine_hemisphere(Vec2 u) {
    Vec2 disc = sample_concentric_disc(u);
    return {disc.x, disc.y, square_root(maximum(1.0f - square(disc.x) - square(disc.y), 1e-8f))};
}
