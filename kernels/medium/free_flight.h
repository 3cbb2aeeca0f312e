// Distances and transmittances in media whose extinction differs by colour. Each decision is drawn
// for one colour, in proportion to the throughput, and weighed for all by the balance heuristic
// (Kutz et al., "Spectral and Decomposition Tracking", 2017). That keeps the throughput's sum.
#pragma once
#include "medium/boundaries.h"
#include "volume/tracking.h"

// For an event whose density or chance is `likelihood` in each colour.
FUNCTION Vec3 weighted_by(Vec3 throughput, Vec3 likelihood) {
    Vec3 product = throughput * likelihood;
    float sum = component_sum(product);
    return sum > 1e-30f ? product * (component_sum(throughput) / sum) : splat(0.0f);
}

// Calls `collide` at each tentative collision in a grid, with the real shares of the majorant.
// That returns as for `track`. Returns the time of the stop, or `exit`.
template <typename Collide>
FUNCTION float track_grid(const Scene& scene, const Medium& medium, Vec3 origin, Vec3 direction,
                          float enter, float exit, float depth, Collide collide) {
    // The host refuses a deeper cell.
    constexpr float MOST_DEPTH = 65536.0f, CELLS = MAJORANT_CELLS;
    const Coefficient& grid = medium.extinction;
    Vec3 start = to_unit_cube(grid, origin), heading = to_local(frame(grid.rows), direction);
    GridAxis x = grid_axis(start.x * CELLS, heading.x * CELLS, MAJORANT_CELLS / BLOCK_BRICKS);
    GridAxis y = grid_axis(start.y * CELLS, heading.y * CELLS, MAJORANT_CELLS / BLOCK_BRICKS);
    GridAxis z = grid_axis(start.z * CELLS, heading.z * CELLS, MAJORANT_CELLS / BLOCK_BRICKS);
    float t = enter, last = exit, speed = length(direction);
    auto clip = [&](const GridAxis& axis) { clip_to_planes(axis, 0.0f, CELLS, t, last); };
    clip(x), clip(y), clip(z);
    if (!(t < last)) return exit;
    auto begin = [&](GridAxis& axis) { move_to(axis, t, 0, axis.last_brick); };
    begin(x), begin(y), begin(z);
    while (true) {
        Vec3 exits = {exit_time(x, 1), exit_time(y, 1), exit_time(z, 1)};
        float leave = min_component(exits), end = maximum(minimum(leave, last), t);
        uint cell = (z.brick * MAJORANT_CELLS + y.brick) * MAJORANT_CELLS + x.brick;
        float majorant = scene.media.samples[medium.first_majorant + cell], rate = majorant * speed;
        float total = minimum(rate * (end - t), MOST_DEPTH), used = 0.0f;
        while (depth < total - used) {
            used += depth;
            float time = t + used / rate;
            Vec3 extinction = interpolate_grid(scene, grid, multiply_add(heading, time, start));
            depth = collide(minimum(extinction / majorant, 1.0f));
            if (depth == STOP_TRACKING) return minimum(time, exit);
        }
        depth -= total - used;
        t = end;
        bool by_x = exits.x == leave, by_y = !by_x && exits.y == leave;
        if (!(t < last) || !advance(x, 1, t, by_x) || !advance(y, 1, t, by_y) ||
            !advance(z, 1, t, !by_x && !by_y))
            return exit;
    }
}

// Returns the distance of a collision, or `exit`. `throughput` then holds its weight, with the
// extinction there. `u` decides the first step, and `seed` the others. `direction` is a unit
// vector.
FUNCTION float sample_free_flight(const Scene& scene, const Medium& medium, Vec3 origin,
                                  Vec3 direction, float enter, float exit, Vec2 u, uint& seed,
                                  Vec3& throughput) {
    if (medium.extinction.channels == 0) {
        Vec3 extinction = vec3(medium.extinction.factor);
        float pick = u.y * component_sum(throughput);
        float chosen = pick < throughput.x                  ? extinction.x
                       : pick < throughput.x + throughput.y ? extinction.y
                                                            : extinction.z;
        float depth = sample_depth(u.x), flight = exit - enter;
        bool collides = depth < chosen * flight && enter + depth / chosen < exit;
        if (collides) flight = depth / chosen;
        Vec3 passing = exp_negative(extinction * flight);
        throughput = weighted_by(throughput, collides ? passing * (extinction / chosen) : passing);
        return collides ? enter + flight : exit;
    }
    auto collide = [&](Vec3 real_shares) {
        bool is_real = u.y * component_sum(throughput) < dot(throughput, real_shares);
        throughput = weighted_by(throughput, is_real ? real_shares : splat(1.0f) - real_shares);
        if (is_real) return STOP_TRACKING;
        u.y = next_random(seed);
        return sample_depth(next_random(seed));
    };
    return track_grid(scene, medium, origin, direction, enter, exit, sample_depth(u.x), collide);
}

// Multiplies `left` by the transmittance. In a grid that is ratio tracking, with roulette.
FUNCTION void attenuate(const Scene& scene, const Medium& medium, Vec3 origin, Vec3 direction,
                        float enter, float exit, uint& seed, Vec3& left) {
    constexpr float ROULETTE_THRESHOLD = 0.1f;
    if (medium.extinction.channels == 0) {
        float distance = (exit - enter) * length(direction);
        left = left * exp_negative(vec3(medium.extinction.factor) * distance);
        return;
    }
    auto collide = [&](Vec3 real_shares) {
        left = left * (splat(1.0f) - real_shares);
        float survival = max_component(left) * (1.0f / ROULETTE_THRESHOLD);
        if (survival < 1.0f) left = next_random(seed) < survival ? left / survival : splat(0.0f);
        return max_component(left) > 0.0f ? sample_depth(next_random(seed)) : STOP_TRACKING;
    };
    float depth = sample_depth(next_random(seed));
    track_grid(scene, medium, origin, direction, enter, exit, depth, collide);
}
