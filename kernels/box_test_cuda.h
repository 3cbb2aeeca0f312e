// The GPU's test of a ray against a node's eight boxes.
#pragma once
#include "geometry/traversal.h"

// Bits 0 to 2: near planes of x, y, z; bits 3 to 5: far planes. Set: converted; clear: permuted.
#ifndef CONVERTED_PLANES
#define CONVERTED_PLANES 0x09
#endif
#ifndef DOT_PLANES
#define DOT_PLANES 0
#endif

// A byte placed in the mantissa of this float adds itself to it.
constexpr float PLANE_BIAS = 32768.0f;

// One side of the eight boxes along one axis.
template <uint SIDE> struct Planes {
    uint words[2];
    float step, start;

    static constexpr bool CONVERTED = CONVERTED_PLANES >> SIDE & 1;
    static constexpr bool DOT = DOT_PLANES >> SIDE & 1;

    __device__ Planes(Words planes, Slab slab, float inverse) {
        bool high = (inverse < 0.0f) == (SIDE < 3);
        words[0] = high ? planes.z : planes.x;
        words[1] = high ? planes.w : planes.y;
        step = slab.step;
        start = SIDE < 3 ? slab.near : slab.far;
        if (DOT)
            start = multiply_add(step, -2 * PLANE_BIAS, start);
        else if (!CONVERTED)
            start = multiply_add(step, -PLANE_BIAS, start);
    }

    // As an integer, which orders distances that are not negative.
    __device__ int distance(uint child) const {
        uint word = words[child / 4], byte = child % 4;
        float grid;
        if (DOT) {
            uint bits;
            asm("dp4a.u32.u32 %0, %1, %2, %3;"
                : "=r"(bits)
                : "r"(word), "r"(128u << 8 * byte), "r"(bits_of(2 * PLANE_BIAS)));
            grid = float_of(bits);
        } else
            grid = CONVERTED ? (float)(word >> 8 * byte & 0xffu)
                             : float_of(__byte_perm(word, bits_of(PLANE_BIAS), 0x7604 | byte << 4));
        return (int)bits_of(multiply_add(grid, step, start));
    }
};

FUNCTION uint test_boxes(const NodeWords& node, const Ray& ray, float limit) {
    Slabs slabs = slabs_of(node, ray);
    Planes<0> near_x(node.x, slabs.x, ray.inverse.x);
    Planes<1> near_y(node.y, slabs.y, ray.inverse.y);
    Planes<2> near_z(node.z, slabs.z, ray.inverse.z);
    Planes<3> far_x(node.x, slabs.x, ray.inverse.x);
    Planes<4> far_y(node.y, slabs.y, ray.inverse.y);
    Planes<5> far_z(node.z, slabs.z, ray.inverse.z);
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
