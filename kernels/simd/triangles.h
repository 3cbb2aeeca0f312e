// Tests pairs of a ray and a triangle, one in each lane.
#pragma once
#include "ray_query.h"
#include "simd/lanes.h"

// Rays that visit a node each before their triangles are tested.
constexpr uint FLIGHT_RAYS = 64;

// As in `Traversal`, for the rays that have triangles pending.
struct PendingTriangles {
    static constexpr uint ROOM = FLIGHT_RAYS + SIMD_WIDTH;
    uint rays[ROOM], first[ROOM], all[ROOM], pending[ROOM];
    uint count = 0;
};

FUNCTION void add_pending(PendingTriangles& list, Ints rays, Ints first, Ints all, Ints pending) {
    uint lanes = lane_bits(pending), count = list.count;
    store_compressed(list.rays + count, rays, lanes);
    store_compressed(list.first + count, first, lanes);
    store_compressed(list.all + count, all, lanes);
    store_compressed(list.pending + count, pending, lanes);
    list.count = count + popcount(lanes);
}

struct TrianglePairs {
    // A node has up to 24 triangles.
    static constexpr uint ROOM = 24 * FLIGHT_RAYS + SIMD_WIDTH;
    uint rays[ROOM], triangles[ROOM], distances[ROOM];
    uint count = 0;
};

// Empties `list` into `pairs`, and starts to fetch their triangles.
FUNCTION void list_pairs(const Scene& scene, PendingTriangles& list, TrianglePairs& pairs) {
    uint listed = 0;
    while (int count = list.count) {
        list.count = 0;
        for (int i = 0; i < count; i += SIMD_WIDTH) {
            Ints rays = load_ints(list.rays + i), first = load_ints(list.first + i);
            Ints all = load_ints(list.all + i);
            Ints pending = lane_numbers() < count - i ? load_ints(list.pending + i) : 0;
            // As `next_triangle`, for as many as one child can have.
            for (uint taken = 0; taken < 3; taken++) {
                Ints lower = pending - 1, triangles = first + popcount(all & lower & ~pending);
                uint lanes = lane_bits(pending);
                store_compressed(pairs.rays + listed, rays, lanes);
                store_compressed(pairs.triangles + listed, triangles, lanes);
                listed += popcount(lanes);
                pending &= lower;
            }
            add_pending(list, rays, first, all, pending);
        }
    }
    // The last vector's other lanes must have something to read.
    store_compressed(pairs.rays + listed, Ints{}, 0);
    store_compressed(pairs.triangles + listed, Ints{}, 0);
    pairs.count = listed;
    const Triangle* triangles = tree_array<Triangle>(scene, scene.triangles_start);
    for (uint i = 0; i < listed; i++) {
        __builtin_prefetch(&triangles[pairs.triangles[i]].x);
        __builtin_prefetch(&triangles[pairs.triangles[i]].z);
    }
}

struct LaneVectors {
    Floats x, y, z;
};

// The arithmetic of `make_shear`, `test_triangle` and `hit_distance`, to the bit. Zero for a miss,
// and for a hit beyond the ray's nearest.
FUNCTION Floats hit_distances(const Scene& scene, const RayQuery* queries, const uint* rays,
                              const uint* indices) {
    const Triangle* triangles = tree_array<Triangle>(scene, scene.triangles_start);
    Columns start = load_columns([&](uint lane) { return &queries[rays[lane]].local_origin; });
    Columns along = load_columns([&](uint lane) { return &queries[rays[lane]].local_direction; });
    Ints is_x_longest = absolute(along.x) > maximum(absolute(along.y), absolute(along.z));
    Ints is_y_longer = absolute(along.y) > absolute(along.z);
    auto longest_last = [&](Floats x, Floats y, Floats z) {
        return LaneVectors{is_x_longest  ? y
                           : is_y_longer ? z
                                         : x,
                           is_x_longest  ? z
                           : is_y_longer ? x
                                         : y,
                           is_x_longest  ? x
                           : is_y_longer ? y
                                         : z};
    };
    LaneVectors direction = longest_last(along.x, along.y, along.z);
    Floats inverse = 1.0f / direction.z;
    Floats slope_x = -direction.x * inverse, slope_y = -direction.y * inverse;
    auto shear = [&](Floats x, Floats y, Floats z) {
        LaneVectors v = longest_last(x - start.x, y - start.y, z - start.z);
        return LaneVectors{multiply_add(v.z, slope_x, v.x), multiply_add(v.z, slope_y, v.y), v.z};
    };
    Columns x = load_columns([&](uint lane) { return triangles[indices[lane]].x; });
    Columns y = load_columns([&](uint lane) { return triangles[indices[lane]].y; });
    Columns z = load_columns([&](uint lane) { return triangles[indices[lane]].z; });
    LaneVectors a = shear(x.x, y.x, z.x), b = shear(x.y, y.y, z.y), c = shear(x.z, y.z, z.z);
    Floats u = difference_of_products(b.x, c.y, c.x, b.y);
    Floats v = difference_of_products(c.x, a.y, a.x, c.y);
    Floats w = difference_of_products(a.x, b.y, b.x, a.y);
    Floats distance = multiply_add(u, a.z, multiply_add(v, b.z, w * c.z)) * inverse / (u + v + w);
    // Where all three are zero or one is NaN, so is the distance.
    Ints is_inside = (minimum(minimum(u, v), w) >= 0.0f) | (maximum(maximum(u, v), w) <= 0.0f);
    Ints is_hit = is_inside & (distance > 0.0f) & (distance <= start.w);
    return is_hit ? distance : 0.0f;
}

// Leaves ties, and triangles that may let a ray through, to the GPU's step.
template <bool SHADOWS>
NOINLINE_FUNCTION void visit_doubtful_hit(const Scene& scene, RayQuery& query, uint triangle) {
    Ray ray = ray_of<SHADOWS>(query);
    ray.shear = make_shear(query.local_origin, query.local_direction);
    TraversalStack stack;
    stack.origin = query.origin;
    stack.direction = query.direction;
    Traversal traversal = {{}, 0, triangle, 1, 1, query.distance, query.hit, query.instance};
    visit_triangle<SHADOWS, true>(scene, ray, traversal, stack);
    query.hit = traversal.hit;
    query.distance = SHADOWS && query.hit.triangle != NONE ? -1.0f : traversal.distance;
}

// Gives each ray the nearest of its hits among `pairs`.
template <bool SHADOWS>
FUNCTION void test_pairs(const Scene& scene, RayQuery* queries, TrianglePairs& pairs) {
    uint found = 0;
    for (int i = 0, count = pairs.count; i < count; i += SIMD_WIDTH) {
        Ints distances = (Ints)hit_distances(scene, queries, pairs.rays + i, pairs.triangles + i);
        uint lanes = lane_bits(lane_numbers() < count - i ? distances : 0);
        store_compressed(pairs.rays + found, load_ints(pairs.rays + i), lanes);
        store_compressed(pairs.triangles + found, load_ints(pairs.triangles + i), lanes);
        store_compressed(pairs.distances + found, distances, lanes);
        found += popcount(lanes);
    }
    for (uint i = 0; i < found; i++) {
        RayQuery& query = queries[pairs.rays[i]];
        uint triangle = pairs.triangles[i];
        float distance = bits_to_float(pairs.distances[i]);
        if (distance > query.distance) continue;
        if (distance == query.distance ||
            triangle_at(scene, triangle).material > MATERIAL_INDEX_MASK) {
            visit_doubtful_hit<SHADOWS>(scene, query, triangle);
        } else {
            query.hit = {triangle, query.instance};
            query.distance = SHADOWS ? -1.0f : distance;
        }
    }
}
