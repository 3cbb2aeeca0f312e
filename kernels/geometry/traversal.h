// Steps of a walk through the compressed 8-wide BVH (after Ylitie, Karras and Laine, 2017).
//
// The hit does not depend on the order of the steps or on the box test's rounding. A computed hit
// lies within a few roundings of |vertex| + |origin| of its triangle. The builder pads boxes for
// the first term and a ray pads them for the second, so no box that holds a closer or equally close
// hit is skipped. Ties go to the lower input id.
#pragma once
#include "geometry/triangle.h"
#include "material/opacity.h"

struct Ray {
    Vec3 origin, inverse;
    float padding;
    // Three bytes, the most important first: which children lie on the near side of an axis.
    uint near_sides;
    Shear shear;
    uint alpha_seed;
};

struct NodeWords {
    Words head, links, x, y, z;
};
static_assert(sizeof(NodeWords) == sizeof(Node), "a node in five loads");

// Which of a node's children the ray meets before `limit`, as bits of `Node::contents`.
// Each processor brings its own.
FUNCTION uint test_boxes(const NodeWords& node, const Ray& ray, float limit);

FUNCTION constexpr uint child_bits(uint child) { return 1u << child | 7u << (8 + 3 * child); }

// Along one axis, plane q of a node's grid is at distance q step + near, or + far, from the origin.
struct Slab {
    float step, near, far;
};

FUNCTION Slab slab_of(float corner, float step, float origin, float inverse, float padding) {
    float middle = (corner - origin) * inverse;
    return {step * inverse, multiply_add(absolute(inverse), -padding, middle),
            multiply_add(absolute(inverse), padding, middle)};
}

struct Slabs {
    Slab x, y, z;
};

FUNCTION Slabs slabs_of(const NodeWords& node, const Ray& ray) {
    Vec3 corner = vec3(node.head);
    return {
        slab_of(corner.x, float_of(node.head.w), ray.origin.x, ray.inverse.x, ray.padding),
        slab_of(corner.y, float_of(node.head.w << 16), ray.origin.y, ray.inverse.y, ray.padding),
        slab_of(corner.z, float_of(node.links.w), ray.origin.z, ray.inverse.z, ray.padding)};
}

FUNCTION float finite_inverse(float x) {
    return absolute(x) > 1e-24f ? inverse_for_boxes(x) : 1e24f;
}

FUNCTION Ray ray_from(Vec3 origin, Vec3 direction) {
    constexpr float PADDING = 1.0f / (1 << 19);
    Ray ray;
    ray.origin = origin;
    ray.inverse = {finite_inverse(direction.x), finite_inverse(direction.y),
                   finite_inverse(direction.z)};
    ray.padding = PADDING * largest(absolute(origin));
    ray.shear = shear_of(origin, direction);
    uint sides = (ray.inverse.x < 0.0f ? 0xaau : 0x55u) |
                 (ray.inverse.y < 0.0f ? 0xcc00u : 0x3300u) |
                 (ray.inverse.z < 0.0f ? 0xf00000u : 0x0f0000u);
    uint longest = ray.shear.row_z / 2;
    ray.near_sides = sides >> longest | sides << (24 - longest);
    ray.alpha_seed = hash(hash(hash(bits_of(origin.x), bits_of(direction.x)), bits_of(direction.y)),
                          bits_of(origin.y) ^ bits_of(origin.z) * 3u ^ bits_of(direction.z) * 5u);
    return ray;
}

// Children of one node that are still to be visited.
struct alignas(8) Siblings {
    uint first;
    // The low byte marks those to visit, and the next byte all that are nodes.
    uint bits;
};

struct Walk {
    Siblings siblings;
    uint stack_size;
    uint first_triangle, all_triangles, pending_triangles;
    float distance;
    uint triangle;
};

FUNCTION Walk start_walk(float limit) { return {{0, 0x0101u}, 0, 0, 0, 0, limit, NONE}; }

FUNCTION bool has_nodes(const Walk& walk) { return (walk.siblings.bits & 0xffu) | walk.stack_size; }

FUNCTION uint prefer(uint candidates, uint preferred) {
    return candidates & preferred ? candidates & preferred : candidates;
}

// Needs `has_nodes`, and no triangles pending.
FUNCTION void visit_node(const Scene& scene, const Ray& ray, Walk& walk, Siblings* stack) {
    Siblings siblings = walk.siblings;
    if (!(siblings.bits & 0xffu)) siblings = stack[--walk.stack_size];
    uint nearest = prefer(siblings.bits & 0xffu, ray.near_sides);
    nearest = prefer(prefer(nearest, ray.near_sides >> 8), ray.near_sides >> 16);
    uint index = siblings.first + count_bits(siblings.bits >> 8 & (nearest - 1));
    const NodeWords& node = load_whole(array_at<NodeWords>(scene, scene.header.nodes) + index);
    siblings.bits ^= nearest;
    if (siblings.bits & 0xffu) stack[walk.stack_size++] = siblings;

    uint contents = node.links.z, hits = test_boxes(node, ray, walk.distance) & contents;
    walk.siblings = {node.links.x, (hits & 0xffu) | contents << 8};
    walk.first_triangle = node.links.y;
    walk.all_triangles = contents >> 8;
    walk.pending_triangles = hits >> 8;
}

// Tests one pending triangle. With ANY_HIT, the walk ends at the first one that is hit.
template <bool ANY_HIT>
FUNCTION void visit_triangle(const Scene& scene, const Ray& ray, Walk& walk) {
    uint lower = walk.pending_triangles - 1;
    uint index =
        walk.first_triangle + count_bits(walk.all_triangles & lower & ~walk.pending_triangles);
    walk.pending_triangles &= lower;
    const Triangle& triangle = triangle_at(scene, index);
    Crossing crossing = cross_triangle(ray.shear, triangle);
    if (!is_inside(crossing)) return;
    float distance = distance_of(ray.shear, crossing);
    if (!(distance > 0.0f && distance <= walk.distance)) return;
    if (!ANY_HIT && distance == walk.distance && walk.triangle != NONE &&
        triangle.id >= triangle_at(scene, walk.triangle).id)
        return;
    if (USES(scene, FEATURE_ALPHA) && (triangle.material & TRIANGLE_HAS_ALPHA) &&
        unit_float(hash(ray.alpha_seed, triangle.id)) >=
            opacity(scene, index, weights_of(crossing)))
        return;
    walk.distance = distance;
    walk.triangle = index;
    if (ANY_HIT) walk.siblings.bits = walk.stack_size = walk.pending_triangles = 0;
}
