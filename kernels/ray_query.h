// A ray that the CPU traces among many others.
#pragma once
#include "path_state.h"

struct alignas(16) RayQuery {
    // `simd/` works in these three rows of four words. They are in the space of `instance`.
    Vec3 local_origin;
    // To the nearest hit so far. Negative once a shadow ray is stopped.
    float distance;
    Vec3 inverse;
    float padding;
    Vec3 local_direction;
    uint instance;

    Vec3 origin, direction;
    // A path's `sample_and_bounce`, or a shadow ray's flags.
    uint word;
    Hit hit;
};

FUNCTION void set_ray(RayQuery& query, Vec3 origin, Vec3 direction, uint word) {
    query.origin = origin;
    query.direction = direction;
    query.word = word;
}

template <bool SHADOWS> FUNCTION Ray ray_of(const RayQuery& query) {
    return SHADOWS ? make_shadow_ray(query.origin, query.direction, query.word)
                   : make_path_ray(query.origin, query.direction, query.word);
}
