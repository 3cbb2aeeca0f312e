// The steps of `geometry/traversal.h` through nodes, for a ray in each lane.
#pragma once
#include "simd/triangles.h"

struct NodeGroups {
    Ints first, bits;
};

struct Packet {
    // Each lane's ray and the node that it visits next. Both are zero in a lane that is not busy.
    Ints rays = {}, next_nodes = {}, is_busy = {};
    // Not zero where that node is a leaf of the tree over the instances.
    Ints is_leaf = {};
    const NodeWords* nodes[SIMD_WIDTH];
    // Every lane's top is first, and its groups move up and down, which needs no gather. Below
    // them the bits are zero, down to two levels past the last that any lane uses.
    NodeGroups stack[MAX_TREE_DEPTH + MAX_INSTANCE_TREE_DEPTH + 3];

    Packet() { stack[0] = stack[1] = stack[2] = NodeGroups{}; }
};

// As `aim_ray`.
FUNCTION void aim(RayQuery& query, Vec3 origin, Vec3 direction, float padding) {
    query.local_origin = origin;
    query.local_direction = direction;
    query.inverse = {safe_inverse(direction.x), safe_inverse(direction.y),
                     safe_inverse(direction.z)};
    query.padding = padding * max_component(absolute(origin));
}

// Gives the idle lanes the rays from `next` on, as far as they last, and starts to fetch the nodes.
FUNCTION void refill(const Scene& scene, Packet& packet, uint& next, uint count) {
    Ints idle_before = (int)lane_bits(~packet.is_busy) & ((1 << lane_numbers()) - 1);
    Ints rays = (int)next + popcount(idle_before), starts = ~packet.is_busy & (rays < (int)count);
    next += popcount(lane_bits(starts));
    packet.rays = starts ? rays : packet.rays;
    packet.is_busy |= starts;
    if (USES(scene, FEATURE_INSTANCES)) {
        NodeGroups& top = packet.stack[0];
        NodeGroup root = root_group(INSTANCE_NODE);
        top = {starts ? (int)root.first : top.first, starts ? (int)root.bits : top.bits};
    }
    const NodeWords* nodes = tree_array<NodeWords>(scene, scene.nodes_start);
    for (uint lane = 0; lane < SIMD_WIDTH; lane++) {
        // That of an instance is put right by `enter_instances`.
        const NodeWords* node = packet.nodes[lane] = nodes + lane_of(packet.next_nodes, lane);
        __builtin_prefetch(&node->head);
        __builtin_prefetch(&node->z);
    }
}

// As `enter_instance_tree`, once the triangles of the rays' last nodes have been tested.
FUNCTION void enter_instances(const Scene& scene, RayQuery* queries, Packet& packet) {
    for (uint lanes = lane_bits(packet.next_nodes < 0); lanes; lanes &= lanes - 1) {
        uint lane = __builtin_ctz(lanes);
        RayQuery& query = queries[lane_of(packet.rays, lane)];
        const NodeWords*& node = packet.nodes[lane];
        node = (const NodeWords*)scene.instance_nodes +
               (lane_of(packet.next_nodes, lane) - INSTANCE_NODE);
        if (lane_of(packet.is_leaf, lane)) {
            const InstanceLeaf& leaf = *(const InstanceLeaf*)node;
            aim(query, point_to_prototype(leaf.to_prototype, query.origin),
                direction_to_prototype(leaf.to_prototype, query.direction), RAY_PADDING);
            query.instance = leaf.instance;
            node = tree_array<NodeWords>(scene, scene.nodes_start) + leaf.root;
        } else if (query.instance != NONE) {
            aim(query, query.origin, query.direction, scene.instance_padding);
            query.instance = NONE;
        }
    }
}

template <uint ROW> FUNCTION Columns node_words(const Packet& packet) {
    return load_columns([&](uint lane) { return (const Words*)packet.nodes[lane] + ROW; });
}

// When each ray is inside each child's box.
struct ChildIntervals {
    Floats enter[8], exit[8];
};

// `offset` is from the ray's origin to the node's.
FUNCTION void clip_to_slabs(Columns planes, Floats offset, Floats step, Floats inverse,
                            Floats padding, ChildIntervals& times) {
    Floats near = multiply_add(absolute(inverse), -padding, offset * inverse);
    Floats far = multiply_add(absolute(inverse), padding, offset * inverse);
    Ints is_backward = inverse < 0.0f;
    Floats nears[] = {is_backward ? planes.z : planes.x, is_backward ? planes.w : planes.y};
    Floats fars[] = {is_backward ? planes.x : planes.z, is_backward ? planes.y : planes.w};
#pragma GCC unroll 8
    for (uint child = 0; child < 8; child++) {
        Floats enter =
            multiply_add(byte_as_float(nears[child / 4], child % 4), step * inverse, near);
        Floats exit = multiply_add(byte_as_float(fars[child / 4], child % 4), step * inverse, far);
        times.enter[child] = maximum(enter, times.enter[child]);
        times.exit[child] = minimum(exit, times.exit[child]);
    }
}

FUNCTION Ints prefer(Ints candidates, Ints preferred) {
    return (candidates & preferred) != 0 ? candidates & preferred : candidates;
}

// The bit of the child that lies first along the ray's longest axis, and then along the others.
FUNCTION Ints nearest_child(Ints children, const Columns& inverse) {
    Ints x = inverse.x < 0.0f ? 0xaa : 0x55, y = inverse.y < 0.0f ? 0xcc : 0x33;
    Ints z = inverse.z < 0.0f ? 0xf0 : 0x0f;
    Ints is_x_longest = absolute(inverse.x) < minimum(absolute(inverse.y), absolute(inverse.z));
    Ints longest = is_x_longest ? x : absolute(inverse.y) < absolute(inverse.z) ? y : z;
    return prefer(prefer(prefer(prefer(children, longest), x), y), z);
}

// Each lane takes its next node from its `children`, or else from its stack.
FUNCTION void choose_next_nodes(Packet& packet, NodeGroups children, Ints is_going,
                                const Columns& inverse) {
    NodeGroups* stack = packet.stack;
    Ints descends = (children.bits & 0xff) != 0;
    NodeGroups group = {descends ? children.first : stack->first,
                        (descends ? children.bits : stack->bits) & is_going};
    Ints nearest = nearest_child(group.bits & 0xff, inverse), is_busy = nearest != 0;
    packet.is_busy = is_busy;
    packet.rays &= is_busy;
    packet.next_nodes = (group.first + popcount(group.bits >> 8 & (nearest - 1))) & is_busy;
    packet.is_leaf = group.bits >> 16 & nearest;

    group.bits ^= nearest;
    Ints has_more = (group.bits & 0xff) != 0;
    Ints pushes = descends & has_more, pops = ~(descends | has_more);
    NodeGroups above = group, here = {stack->first, descends ? stack->bits : group.bits};
    for (;; stack++) {
        NodeGroups below = stack[1];
        stack->first = pushes ? above.first : pops ? below.first : here.first;
        stack->bits = (pushes ? above.bits : pops ? below.bits : here.bits) & is_busy;
        if (!lane_bits(here.bits | below.bits)) break;
        above = here;
        here = below;
    }
    stack[2] = NodeGroups{};
}

// Intersects the children of each lane's node. A shadow ray that has been stopped ends here.
FUNCTION void visit_nodes(const RayQuery* queries, Packet& packet, PendingTriangles& pending) {
    auto query = [&](uint lane) { return queries + lane_of(packet.rays, lane); };
    Columns origin = load_columns([&](uint lane) { return &query(lane)->local_origin; });
    Columns inverse = load_columns([&](uint lane) { return &query(lane)->inverse; });
    Columns head = node_words<0>(packet), links = node_words<1>(packet);
    Floats distance = origin.w, padding = inverse.w, step_y = (Floats)((Ints)head.w << 16);
    ChildIntervals times = {};
#pragma GCC unroll 8
    for (Floats& exit : times.exit) exit = distance;
    clip_to_slabs(node_words<2>(packet), head.x - origin.x, head.w, inverse.x, padding, times);
    clip_to_slabs(node_words<3>(packet), head.y - origin.y, step_y, inverse.y, padding, times);
    clip_to_slabs(node_words<4>(packet), head.z - origin.z, links.w, inverse.z, padding, times);
    Ints hits = {}, masks = (Ints)links.z;
#pragma GCC unroll 8
    for (uint child = 0; child < 8; child++)
        hits = times.enter[child] <= times.exit[child] ? hits | (int)child_bits(child) : hits;
    hits &= masks & packet.is_busy;

    static_assert(INSTANCE_NODE == 1u << 31, "the index of such a node must read as negative");
    Ints is_over_instances = (packet.next_nodes < 0) & (packet.is_leaf == 0);
    add_pending(pending, packet.rays, (Ints)links.y, masks >> 8 & 0xffffff,
                hits >> 8 & 0xffffff & ~is_over_instances);
    choose_next_nodes(packet, {(Ints)links.x, (hits & 0xff) | masks << 8}, distance >= 0.0f,
                      inverse);
}
