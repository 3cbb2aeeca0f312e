// Traversal steps for the compressed 8-wide BVH (after Ylitie, Karras and Laine, 2017).
//
// The hit does not depend on the order of the steps or on the box test's rounding. A computed hit
// lies within a few roundings of |vertex| + |origin| of its triangle. The builder pads boxes for
// the first term and a ray pads them for the second, so no box that holds a closer or equally close
// hit is skipped. Ties go to the lower instance, and then to the lower input id.
//
// With INSTANCES, a ray goes through the tree of the scene's own meshes first, and then through the
// tree over the instances. At each leaf of that it is moved into a prototype's tree.
#pragma once
#include "geometry/instance.h"
#include "material/opacity.h"
#include "bsdf/tree.h"

struct Ray {
    Vec3 origin, inverse;
    float padding;
    // A byte for each axis, the ray's longest first: the mask of the children on its near side.
    uint near_child_masks;
    RayShear shear;
    // Zero for a ray that records labels.
    uint alpha_seed;
    // The TRIANGLE_ flags that may let it through, beside alpha.
    uint passes;
};

struct NodeWords {
    Words head, links, x, y, z;
};
static_assert(sizeof(NodeWords) == sizeof(Node), "a node must be five 16-byte loads");

// The children whose boxes the ray hits before `t_max`, as bits of `Node::child_masks`.
// Defined in box_test_cuda.h for the GPU and in box_test_cpu.h for the CPU.
FUNCTION uint intersect_children(const NodeWords& node, const Ray& ray, float t_max);

FUNCTION constexpr uint child_bits(uint child) { return 1u << child | 7u << (8 + 3 * child); }

// Along one axis, the ray reaches quantized plane q at t = q * step + near if it enters a box
// there, and at t = q * step + far if it exits. The two differ by the padding.
struct Slab {
    float step, near, far;
};

FUNCTION Slab make_slab(float node_origin, float step, float origin, float inverse, float padding) {
    float middle = (node_origin - origin) * inverse;
    return {step * inverse, multiply_add(absolute(inverse), -padding, middle),
            multiply_add(absolute(inverse), padding, middle)};
}

struct Slabs {
    Slab x, y, z;
};

FUNCTION Slabs make_slabs(const NodeWords& node, const Ray& ray) {
    Vec3 node_origin = vec3(node.head);
    return {make_slab(node_origin.x, bits_to_float(node.head.w), ray.origin.x, ray.inverse.x,
                      ray.padding),
            make_slab(node_origin.y, bits_to_float(node.head.w << 16), ray.origin.y, ray.inverse.y,
                      ray.padding),
            make_slab(node_origin.z, bits_to_float(node.links.w), ray.origin.z, ray.inverse.z,
                      ray.padding)};
}

FUNCTION float safe_inverse(float x) {
    return absolute(x) > 1e-24f ? approximate_inverse(x) : 1e24f;
}

// Sets the geometry of a ray. `padding` is a share of the origin's largest coordinate.
FUNCTION void aim_ray(Ray& ray, Vec3 origin, Vec3 direction, float padding) {
    ray.origin = origin;
    ray.inverse = {safe_inverse(direction.x), safe_inverse(direction.y), safe_inverse(direction.z)};
    ray.padding = padding * max_component(absolute(origin));
    ray.shear = make_shear(origin, direction);
    uint sides = (ray.inverse.x < 0.0f ? 0xaau : 0x55u) |
                 (ray.inverse.y < 0.0f ? 0xcc00u : 0x3300u) |
                 (ray.inverse.z < 0.0f ? 0xf00000u : 0x0f0000u);
    uint longest = ray.shear.row_z / 2;
    ray.near_child_masks = sides >> longest | sides << (24 - longest);
}

constexpr float RAY_PADDING = 1.0f / (1 << 19);

FUNCTION Ray make_ray(Vec3 origin, Vec3 direction) {
    Ray ray;
    aim_ray(ray, origin, direction, RAY_PADDING);
    ray.alpha_seed = hash(
        hash(hash(float_to_bits(origin.x), float_to_bits(direction.x)), float_to_bits(direction.y)),
        float_to_bits(origin.y) ^ float_to_bits(origin.z) * 3u ^ float_to_bits(direction.z) * 5u);
    ray.passes = TRIANGLE_CULLED_FOR_ALL;
    return ray;
}

// The opacity above which a surface stops the ray. For labels it is fixed, so that they have no
// holes.
FUNCTION float alpha_threshold(const Ray& ray, uint random_bits) {
    constexpr float LABELLED_OPACITY = 0.1f;
    return ray.alpha_seed ? unit_float(random_bits) : LABELLED_OPACITY;
}

// Children of one node that are still to be visited.
struct alignas(8) NodeGroup {
    uint first;
    // Byte 0 is the mask of children still to visit, and byte 1 the mask of all inner children.
    // Over instances, byte 2 is the mask of those among them that are leaves.
    uint bits;
};

FUNCTION NodeGroup root_group(uint root) { return {root, 0x0101u}; }

struct TraversalStack {
    NodeGroup
        groups[MAX_TREE_DEPTH + (SCENE_FEATURES & FEATURE_INSTANCES ? MAX_INSTANCE_TREE_DEPTH : 0)];
    // The ray in the scene's space. It is seldom read, and here it takes none of a GPU's registers.
    Vec3 origin, direction;
};

struct Traversal {
    NodeGroup group;
    uint stack_size;
    uint first_triangle, all_triangles, pending_triangles;
    float distance;
    // Until a shadow ray has hit anything, the instance has a bit for each of red, green and blue
    // that a pane has stopped.
    Hit hit;
    // The one whose space the ray is in, or NONE in the tree over them.
    uint instance;
};

template <bool INSTANCES>
FUNCTION Traversal start_traversal(Vec3 origin, Vec3 direction, float t_max,
                                   TraversalStack& stack) {
    if (INSTANCES) stack.groups[0] = root_group(INSTANCE_NODE);
    if (INSTANCES || SCENE_FEATURES & FEATURE_PANES) {
        stack.origin = origin;
        stack.direction = direction;
    }
    return {root_group(0), INSTANCES, 0, 0, 0, t_max, {NONE, 0}, 0};
}

FUNCTION bool has_nodes(const Traversal& traversal) {
    return (traversal.group.bits & 0xffu) | traversal.stack_size;
}

// Narrows `candidates` to those in `preferred`, unless none would remain.
FUNCTION uint prefer(uint candidates, uint preferred) {
    return candidates & preferred ? candidates & preferred : candidates;
}

FUNCTION uint nearest_child(uint children, const Ray& ray) {
    uint masks = ray.near_child_masks;
    return prefer(prefer(prefer(children, masks), masks >> 8), masks >> 16);
}

// Moves the ray into the space of an entry of the tree over the instances. Returns the node to
// intersect: that entry, or for a leaf the root of its prototype.
FUNCTION const NodeWords* enter_instance_tree(const Scene& scene, uint index, bool is_leaf,
                                              Ray& ray, Traversal& traversal,
                                              const TraversalStack& stack) {
    const NodeWords* node = (const NodeWords*)scene.instance_nodes + (index - INSTANCE_NODE);
    if (!is_leaf && traversal.instance == NONE) return node;
    Vec3 origin = stack.origin, direction = stack.direction;
    traversal.instance = NONE;
    if (is_leaf) {
        const InstanceLeaf& leaf = load_struct((const InstanceLeaf*)node);
        origin = point_to_prototype(leaf.to_prototype, origin);
        direction = direction_to_prototype(leaf.to_prototype, direction);
        traversal.instance = leaf.instance;
        node = &paged(scene, tree_array<NodeWords>(scene, scene.nodes_start) + leaf.root);
    }
    aim_ray(ray, origin, direction, is_leaf ? RAY_PADDING : scene.instance_padding);
    return node;
}

// Intersects the next node's children. Requires `has_nodes` and no pending triangles. `node_at`
// gets its index, and whether it is a leaf of the tree over the instances. Without NEAR_FIRST, the
// children are taken as they are stored, which costs a shadow ray less than the choice does.
template <bool INSTANCES, bool NEAR_FIRST = true, typename NodeAt>
FUNCTION void visit_next_node(const Ray& ray, Traversal& traversal, TraversalStack& stack,
                              NodeAt node_at) {
    NodeGroup group = traversal.group;
    if (!(group.bits & 0xffu)) group = stack.groups[--traversal.stack_size];
    uint child = NEAR_FIRST ? nearest_child(group.bits & 0xffu, ray) : group.bits & -group.bits;
    uint index = group.first + popcount(group.bits >> 8 & (child - 1));
    const NodeWords& node = load_struct(node_at(index, group.bits >> 16 & child));
    group.bits ^= child;
    if (group.bits & 0xffu) stack.groups[traversal.stack_size++] = group;

    uint child_masks = node.links.z,
         hits = intersect_children(node, ray, traversal.distance) & child_masks;
    traversal.group = {node.links.x, (hits & 0xffu) | child_masks << 8};
    traversal.first_triangle = node.links.y;
    traversal.all_triangles = child_masks >> 8;
    traversal.pending_triangles = INSTANCES && traversal.instance == NONE ? 0 : hits >> 8;
}

// The same in the triangles' trees.
template <bool INSTANCES, bool NEAR_FIRST = true>
FUNCTION void visit_node(const Scene& scene, Ray& ray, Traversal& traversal,
                         TraversalStack& stack) {
    visit_next_node<INSTANCES, NEAR_FIRST>(ray, traversal, stack, [&](uint index, bool is_leaf) {
        const NodeWords* nodes = tree_array<NodeWords>(scene, scene.nodes_start);
        return INSTANCES && index >= INSTANCE_NODE
                   ? enter_instance_tree(scene, index, is_leaf, ray, traversal, stack)
                   : &paged(scene, nodes + index);
    });
}

// Takes one of the pending triangles, and returns its index.
FUNCTION uint next_triangle(Traversal& traversal) {
    uint lower = traversal.pending_triangles - 1;
    uint index = traversal.first_triangle +
                 popcount(traversal.all_triangles & lower & ~traversal.pending_triangles);
    traversal.pending_triangles &= lower;
    return index;
}

constexpr uint ALL_CHANNELS = 7;

// The channels whose transmittance is too low for a ray with this random number.
FUNCTION uint stopped_channels(Vec3 transmittance, float u) {
    return (u < transmittance.x ? 0 : 1) | (u < transmittance.y ? 0 : 2) |
           (u < transmittance.z ? 0 : 4);
}

// Tests one pending triangle. With ANY_HIT, traversal ends at the first hit.
template <bool ANY_HIT, bool INSTANCES>
FUNCTION void visit_triangle(const Scene& scene, const Ray& ray, Traversal& traversal,
                             const TraversalStack& stack) {
    uint index = next_triangle(traversal);
    const Triangle& triangle = triangle_at(scene, index);
    TriangleTest test = test_triangle(ray.shear, triangle);
    if (!is_inside(test)) return;
    float distance = hit_distance(ray.shear, test);
    if (!(distance > 0.0f && distance <= traversal.distance)) return;
    Hit hit = {index, INSTANCES ? traversal.instance : 0};
    if (!ANY_HIT && distance == traversal.distance && traversal.hit.triangle != NONE &&
        (INSTANCES && hit.instance != traversal.hit.instance
             ? hit.instance > traversal.hit.instance
             : triangle.id >= triangle_at(scene, traversal.hit.triangle).id))
        return;
    if (USES(scene, FEATURE_CULLING) && (triangle.material & ray.passes & ~TRIANGLE_IS_PANE) &&
        is_from_behind(ray.shear, test))
        return;
    if (USES(scene, FEATURE_ALPHA) && (triangle.material & TRIANGLE_HAS_ALPHA)) {
        uint seed = hit.instance ? hash(ray.alpha_seed, hit.instance) : ray.alpha_seed;
        float threshold = alpha_threshold(ray, hash(seed, triangle.id));
        float stopping = opacity(scene, hit, hit_barycentrics(test));
        if (is_sheet(scene, hit) && ray.alpha_seed)
            stopping *= 1.0f - passing_chance(sheet_at(scene, hit, stack.origin, stack.direction));
        if (threshold >= stopping) return;
    }
    if (ANY_HIT && USES(scene, FEATURE_PANES) &&
        (triangle.material & ray.passes & TRIANGLE_IS_PANE)) {
        // By distance, so that a duplicate counts once, as it does for a path.
        float u = unit_float(hash(~ray.alpha_seed, float_to_bits(distance)));
        Vec3 passing =
            is_sheet(scene, hit)
                ? without_passing_rays(sheet_at(scene, hit, stack.origin, stack.direction))
                      .transmitted
                : pane_transmittance(scene, hit, stack.origin, stack.direction);
        traversal.hit.instance |= stopped_channels(passing, u);
        if (traversal.hit.instance != ALL_CHANNELS) return;
    }
    traversal.distance = distance;
    traversal.hit = hit;
    if (ANY_HIT) traversal.group.bits = traversal.stack_size = traversal.pending_triangles = 0;
}
