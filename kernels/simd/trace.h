// The CPU's own traversal: a ray in each lane of a vector, and no branch that depends on one ray.
// A flight of rays visits a node each, and their triangles are then tested in full vectors. Two
// flights take turns, so that the nodes and triangles of one arrive while the other works.
#pragma once
#include "simd/packet.h"

struct Flight {
    Packet packets[FLIGHT_RAYS / SIMD_WIDTH];
    TrianglePairs pairs;
};

template <bool SHADOWS>
FUNCTION void trace_in_lanes(const Scene& scene, RayQuery* queries, uint count) {
    for (RayQuery* query = queries; query < queries + count; query++) {
        aim(*query, query->origin, query->direction, RAY_PADDING);
        query->distance = SHADOWS ? 1.0f : LARGE_FLOAT;
        query->instance = 0;
        query->hit = {NONE, 0};
    }
    Flight flights[2];
    PendingTriangles pending;
    uint next = 0;
    for (bool has_work = true; has_work;) {
        has_work = false;
        for (Flight& flight : flights) {
            test_pairs<SHADOWS>(scene, queries, flight.pairs);
            for (Packet& packet : flight.packets) {
                if (lane_bits(packet.is_busy)) {
                    if (USES(scene, FEATURE_INSTANCES)) enter_instances(scene, queries, packet);
                    visit_nodes(queries, packet, pending);
                } else if (next == count) {
                    continue;
                }
                refill(scene, packet, next, count);
                has_work = true;
            }
            list_pairs(scene, pending, flight.pairs);
        }
    }
}
