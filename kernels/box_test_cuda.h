// The GPU's test of a ray against a node's eight boxes, in single precision: half is slower.
#pragma once
#include "geometry/traversal.h"

// Adding 128 times a byte to the bits of this float adds the byte to its value. So one dp4a
// extracts a byte and converts it to float, on a less busy pipeline than cvt or prmt would use.
constexpr float PLANE_BIAS = 65536.0f;

// The low or the high planes of the eight boxes along one axis.
struct Planes {
    uint words[2];
    float step, start;

    // Returns the bits of a float from 0 to 1, which compare as the distances do.
    __device__ int distance(uint child) const {
        uint quantized;
        asm("dp4a.u32.u32 %0, %1, %2, %3;"
            : "=r"(quantized)
            : "r"(words[child / 4]), "r"(128u << 8 * (child % 4)), "r"(float_to_bits(PLANE_BIAS)));
        return (int)float_to_bits(__saturatef(multiply_add(bits_to_float(quantized), step, start)));
    }
};

FUNCTION Planes make_planes(Words axis, bool high, float step, float start) {
    return {{high ? axis.z : axis.x, high ? axis.w : axis.y},
            step,
            multiply_add(step, -PLANE_BIAS, start)};
}

// Distances count in units of a little over `t_max`. A multiply-add clamps them from 0 to 1 at no
// cost, which leaves no interval for a box that is behind the ray or beyond its end.
FUNCTION uint intersect_children(const NodeWords& node, const Ray& unscaled, float t_max) {
    // These keep the scaled inverse from overflowing and from underflowing.
    constexpr float LEAST_UNIT = 1e-6f, MOST_UNIT = 1e18f;
    float unit = multiply_add(minimum(t_max, MOST_UNIT), 1.00001f, LEAST_UNIT);
    Ray ray = unscaled;
    ray.inverse = ray.inverse * approximate_inverse(unit);
    Slabs slabs = make_slabs(node, ray);
    bool negative_x = ray.inverse.x < 0.0f, negative_y = ray.inverse.y < 0.0f,
         negative_z = ray.inverse.z < 0.0f;
    Planes near_x = make_planes(node.x, negative_x, slabs.x.step, slabs.x.near);
    Planes near_y = make_planes(node.y, negative_y, slabs.y.step, slabs.y.near);
    Planes near_z = make_planes(node.z, negative_z, slabs.z.step, slabs.z.near);
    Planes far_x = make_planes(node.x, !negative_x, slabs.x.step, slabs.x.far);
    Planes far_y = make_planes(node.y, !negative_y, slabs.y.step, slabs.y.far);
    Planes far_z = make_planes(node.z, !negative_z, slabs.z.step, slabs.z.far);
    uint hits = 0;
#pragma unroll
    for (uint child = 0; child < 8; child++) {
        int t_enter =
            max(max(near_x.distance(child), near_y.distance(child)), near_z.distance(child));
        int t_exit = min(min(far_x.distance(child), far_y.distance(child)), far_z.distance(child));
        if (t_enter < t_exit) hits |= child_bits(child);
    }
    return hits;
}
