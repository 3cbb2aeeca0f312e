// The watertight ray-triangle test of Woop, Benthin and Wald (2013).
#pragma once
#include "scene.h"

// Maps a ray onto the z axis. A vertex lands on the same point whichever triangle it belongs to.
struct Shear {
    // Byte offsets of the triangle's rows. The ray's longest axis comes last.
    uint row_x, row_y, row_z;
    Vec3 origin, slope;
};

FUNCTION Shear shear_of(Vec3 origin, Vec3 direction) {
    Vec3 size = absolute(direction), o = origin, d = direction;
    Shear shear = {0, 16, 32, {}, {}};
    if (size.x > size.y && size.x > size.z) {
        shear = {16, 32, 0, {}, {}};
        o = {o.y, o.z, o.x};
        d = {d.y, d.z, d.x};
    } else if (size.y > size.z) {
        shear = {32, 0, 16, {}, {}};
        o = {o.z, o.x, o.y};
        d = {d.z, d.x, d.y};
    }
    float inverse = 1.0f / d.z;
    shear.origin = o;
    shear.slope = {-d.x * inverse, -d.y * inverse, inverse};
    return shear;
}

struct Crossing {
    // Barycentric coordinates times a common factor, which may be negative.
    Vec3 areas;
    Vec3 depths;
};

FUNCTION Crossing cross_triangle(const Shear& shear, const Triangle& triangle) {
    const char* rows = (const char*)&triangle;
    Vec3 x = vec3(load_words(rows + shear.row_x)) - splat(shear.origin.x);
    Vec3 y = vec3(load_words(rows + shear.row_y)) - splat(shear.origin.y);
    Vec3 z = vec3(load_words(rows + shear.row_z)) - splat(shear.origin.z);
    // The signs of these are exact, so a ray cannot slip between neighbours.
    return {cross(multiply_add(z, shear.slope.x, x), multiply_add(z, shear.slope.y, y)), z};
}

FUNCTION bool is_inside(const Crossing& crossing) {
    Vec3 a = crossing.areas;
    return ((a.x >= 0.0f) & (a.y >= 0.0f) & (a.z >= 0.0f)) !=
           ((a.x <= 0.0f) & (a.y <= 0.0f) & (a.z <= 0.0f));
}

// In lengths of the ray's direction.
FUNCTION float distance_of(const Shear& shear, const Crossing& crossing) {
    return dot(crossing.areas, crossing.depths) * shear.slope.z / sum_of(crossing.areas);
}

FUNCTION Vec3 weights_of(const Crossing& crossing) {
    return crossing.areas / sum_of(crossing.areas);
}

struct Corners {
    Vec3 a, b, c;
};

FUNCTION Corners corners_of(const Triangle& triangle) {
    Vec3 x = vec3(load_words(triangle.x)), y = vec3(load_words(triangle.y));
    Vec3 z = vec3(load_words(triangle.z));
    return {{x.x, y.x, z.x}, {x.y, y.y, z.y}, {x.z, y.z, z.z}};
}

// Points to the front, and is as long as twice the area.
FUNCTION Vec3 area_normal(const Corners& t) { return cross(t.b - t.a, t.c - t.a); }

FUNCTION Vec3 point_on(const Corners& t, Vec3 weights) {
    return multiply_add(t.b - t.a, weights.y, multiply_add(t.c - t.a, weights.z, t.a));
}

// How far off the plane a ray must start or end so that rounding cannot make it hit the triangle:
// a few roundings of its coordinates along the normal, and of its size.
FUNCTION float clearance(const Corners& t, Vec3 normal) {
    constexpr float ROUNDINGS = 6.0f / 16777216;
    float size = largest(absolute(t.b - t.a) + absolute(t.c - t.a));
    return ROUNDINGS * (dot(absolute(normal), absolute(t.a)) + size);
}
