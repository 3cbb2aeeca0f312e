// The GPU's test of a ray against a node's eight boxes.
#pragma once
#include "geometry/traversal.h"

// 128 times a byte, added to the bits of this float, adds the byte to its value. One integer dot
// product does that, on a less busy pipeline than a conversion or a permutation takes.
constexpr float PLANE_BIAS = 65536.0f;

// One side of the eight boxes along one axis.
struct Planes {
    uint words[2];
    float step, start;

    // As an integer, which orders distances that are not negative.
    __device__ int distance(uint child) const {
        uint grid;
        asm("dp4a.u32.u32 %0, %1, %2, %3;"
            : "=r"(grid)
            : "r"(words[child / 4]), "r"(128u << 8 * (child % 4)), "r"(bits_of(PLANE_BIAS)));
        return (int)bits_of(multiply_add(float_of(grid), step, start));
    }
};

FUNCTION Planes planes_of(Words axis, bool high, float step, float start) {
    return {{high ? axis.z : axis.x, high ? axis.w : axis.y},
            step,
            multiply_add(step, -PLANE_BIAS, start)};
}

FUNCTION uint test_boxes(const NodeWords& node, const Ray& ray, float limit) {
    Slabs slabs = slabs_of(node, ray);
    bool back_x = ray.inverse.x < 0.0f, back_y = ray.inverse.y < 0.0f,
         back_z = ray.inverse.z < 0.0f;
    Planes near_x = planes_of(node.x, back_x, slabs.x.step, slabs.x.near);
    Planes near_y = planes_of(node.y, back_y, slabs.y.step, slabs.y.near);
    Planes near_z = planes_of(node.z, back_z, slabs.z.step, slabs.z.near);
    Planes far_x = planes_of(node.x, !back_x, slabs.x.step, slabs.x.far);
    Planes far_y = planes_of(node.y, !back_y, slabs.y.step, slabs.y.far);
    Planes far_z = planes_of(node.z, !back_z, slabs.z.step, slabs.z.far);
    uint hits = 0;
#pragma unroll
    for (uint child = 0; child < 8; child++) {
        int enter = max(
            max(max(near_x.distance(child), near_y.distance(child)), near_z.distance(child)), 0);
        int leave = min(min(far_x.distance(child), far_y.distance(child)), far_z.distance(child));
        if ((enter <= leave) & (enter <= (int)bits_of(limit))) hits |= child_bits(child);
    }
    return hits;
}
