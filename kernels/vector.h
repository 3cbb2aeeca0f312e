// Vectors, which also serve as linear RGB colours.
#pragma once
#include "scalar.h"

struct Vec2 {
    float x, y;
};

struct Vec3 {
    float x, y, z;
};

FUNCTION Vec3 splat(float x) { return {x, x, x}; }
FUNCTION Vec3 vec3(const float* v) { return {v[0], v[1], v[2]}; }
FUNCTION Vec3 vec3(Words w) { return {bits_to_float(w.x), bits_to_float(w.y), bits_to_float(w.z)}; }
FUNCTION void store_vec3(float* to, Vec3 v) { to[0] = v.x, to[1] = v.y, to[2] = v.z; }
FUNCTION Vec3 operator-(Vec3 a) { return {-a.x, -a.y, -a.z}; }
FUNCTION Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
FUNCTION Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
FUNCTION Vec3 operator*(Vec3 a, Vec3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
FUNCTION Vec3 operator*(Vec3 a, float s) { return {a.x * s, a.y * s, a.z * s}; }
FUNCTION Vec3 operator/(Vec3 a, float s) { return a * reciprocal(s); }
FUNCTION Vec3 absolute(Vec3 a) { return {absolute(a.x), absolute(a.y), absolute(a.z)}; }
FUNCTION Vec3 exp_negative(Vec3 x) {
    return {exp_negative(x.x), exp_negative(x.y), exp_negative(x.z)};
}
FUNCTION float max_component(Vec3 a) { return maximum(maximum(a.x, a.y), a.z); }
FUNCTION float min_component(Vec3 a) { return minimum(minimum(a.x, a.y), a.z); }
FUNCTION float component_sum(Vec3 a) { return a.x + a.y + a.z; }
FUNCTION float average(Vec3 a) { return component_sum(a) * (1.0f / 3); }
FUNCTION bool is_finite(Vec3 a) { return is_finite(component_sum(a)); }

FUNCTION Vec3 minimum(Vec3 a, float b) {
    return {minimum(a.x, b), minimum(a.y, b), minimum(a.z, b)};
}

// a s + b
FUNCTION Vec3 multiply_add(Vec3 a, float s, Vec3 b) {
    return {multiply_add(a.x, s, b.x), multiply_add(a.y, s, b.y), multiply_add(a.z, s, b.z)};
}

FUNCTION Vec3 mix(Vec3 a, Vec3 b, float t) { return multiply_add(b - a, t, a); }

FUNCTION Vec3 weighted_sum(Vec3 a, Vec3 b, Vec3 c, Vec3 weights) {
    return multiply_add(a, weights.x, multiply_add(b, weights.y, c * weights.z));
}

FUNCTION float dot(Vec3 a, Vec3 b) {
    return multiply_add(a.x, b.x, multiply_add(a.y, b.y, a.z * b.z));
}

FUNCTION Vec3 cross(Vec3 a, Vec3 b) {
    return {difference_of_products(a.y, b.z, a.z, b.y), difference_of_products(a.z, b.x, a.x, b.z),
            difference_of_products(a.x, b.y, a.y, b.x)};
}

FUNCTION float length_squared(Vec3 a) { return dot(a, a); }
FUNCTION float length(Vec3 a) { return square_root(dot(a, a)); }
FUNCTION Vec3 normalize(Vec3 a) { return a / length(a); }

FUNCTION Vec3 normalize_or(Vec3 a, Vec3 fallback) {
    float squared = dot(a, a);
    return squared > 1e-36f && squared < LARGE_FLOAT ? a / square_root(squared) : fallback;
}

// The mirror reflection of `w` about `axis`. Both `w` and the result point away from the surface.
FUNCTION Vec3 reflect(Vec3 w, Vec3 axis) { return multiply_add(axis, 2.0f * dot(w, axis), -w); }

struct Frame {
    Vec3 x, y, z;
};

// Duff et al., "Building an Orthonormal Basis, Revisited", 2017.
FUNCTION Frame frame_from_z(Vec3 z) {
    float sign = z.z < 0.0f ? -1.0f : 1.0f;
    float a = -reciprocal(sign + z.z), b = z.x * z.y * a;
    return {{multiply_add(sign * z.x * z.x, a, 1.0f), sign * b, -sign * z.x},
            {b, multiply_add(z.y * z.y, a, sign), -z.y},
            z};
}

FUNCTION Vec3 to_world(const Frame& f, Vec3 local) { return weighted_sum(f.x, f.y, f.z, local); }
FUNCTION Vec3 to_local(const Frame& f, Vec3 w) { return {dot(f.x, w), dot(f.y, w), dot(f.z, w)}; }

// Octahedral encoding of a direction, 16 bits a coordinate. The result is never zero.
FUNCTION uint pack_octahedral(Vec3 d) {
    Vec3 p = d / component_sum(absolute(d));
    float x = p.z >= 0.0f ? p.x : (1.0f - absolute(p.y)) * (p.x < 0.0f ? -1.0f : 1.0f);
    float y = p.z >= 0.0f ? p.y : (1.0f - absolute(p.x)) * (p.y < 0.0f ? -1.0f : 1.0f);
    return (uint)multiply_add(x, 32767.0f, 32768.5f) | (uint)multiply_add(y, 32767.0f, 32768.5f)
                                                           << 16;
}

// The result is not normalized.
FUNCTION Vec3 unpack_octahedral(uint packed) {
    float x = (float)(packed & 0xffffu) - 32768.0f, y = (float)(packed >> 16) - 32768.0f;
    float z = 32767.0f - absolute(x) - absolute(y), fold = maximum(-z, 0.0f);
    return {x < 0.0f ? x + fold : x - fold, y < 0.0f ? y + fold : y - fold, z};
}
