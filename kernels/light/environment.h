// Light from infinitely far away: a constant, or an equirectangular map sampled by its brightness.
#pragma once
#include "light/light_sample.h"
#include "material/texture.h"
#include "sampler.h"

FUNCTION Frame environment_frame(const Scene& scene) {
    const Environment& environment = scene.header.environment;
    return {vec3(environment.x_axis), vec3(environment.y_axis), vec3(environment.z_axis)};
}

// The interval of a running sum with `count` + 1 entries that holds `u`.
FUNCTION uint find_interval(const float* sums, uint count, float u) {
    uint low = 0, high = count;
    while (high - low > 1) {
        uint middle = (low + high) / 2;
        if (sums[middle] <= u)
            low = middle;
        else
            high = middle;
    }
    return low;
}

struct MapSums {
    const float* rows;
    uint width, height;
};

FUNCTION MapSums map_sums(const Scene& scene) {
    const Texture& texture = texture_at(scene, scene.header.environment.texture);
    return {array_at<float>(scene, scene.header.environment_sums), texture.width, texture.height};
}

FUNCTION const float* sums_in_row(const MapSums& map, uint y) {
    return map.rows + (map.height + 1) + (u64)y * (map.width + 1);
}

struct SkyLight {
    Vec3 radiance;
    float pdf;
};

FUNCTION SkyLight map_at(const Scene& scene, Vec2 place, uint x, uint y, float sine) {
    const Environment& environment = scene.header.environment;
    MapSums map = map_sums(scene);
    const float* row = sums_in_row(map, y);
    float density = (map.rows[y + 1] - map.rows[y]) * (float)map.height * (row[x + 1] - row[x]) *
                    (float)map.width;
    Vec3 texel = filter_rare_texels(scene, texture_at(scene, environment.texture), place).rgb;
    return {texel * vec3(environment.scale), density / (2.0f * PI * PI * maximum(sine, 1e-8f))};
}

// A constant sky has no density: sampling the material finds it as well as anything can.
FUNCTION SkyLight sky_toward(const Scene& scene, Vec3 direction) {
    if (!USES(scene, FEATURE_ENVIRONMENT_MAP)) return {vec3(scene.header.environment.scale), 0.0f};
    Vec3 d = to_local(environment_frame(scene), direction);
    float sine = square_root(multiply_add(d.x, d.x, d.z * d.z));
    float turns = arc_tangent(d.x, -d.z) * (0.5f * INVERSE_PI);
    Vec2 place = {saturate_unit(turns - round_down(turns)),
                  saturate_unit(arc_tangent(sine, d.y) * INVERSE_PI)};
    MapSums map = map_sums(scene);
    uint x = (uint)(place.x * (float)map.width), y = (uint)(place.y * (float)map.height);
    return map_at(scene, place, x - (x == map.width), y - (y == map.height), sine);
}

FUNCTION LightSample sample_environment(const Scene& scene, Vec2 u) {
    MapSums map = map_sums(scene);
    uint y = find_interval(map.rows, map.height, u.y);
    const float* row = sums_in_row(map, y);
    uint x = find_interval(row, map.width, u.x);
    Vec2 place = {((float)x + stretch(u.x, row[x], row[x + 1] - row[x])) / (float)map.width,
                  ((float)y + stretch(u.y, map.rows[y], map.rows[y + 1] - map.rows[y])) /
                      (float)map.height};
    Angle around = angle_of_turns(place.x), down = angle_of_turns(0.5f * place.y);
    Vec3 direction = to_world(environment_frame(scene),
                              {down.sine * around.sine, down.cosine, -down.sine * around.cosine});
    SkyLight sky = map_at(scene, place, x, y, down.sine);
    if (!(sky.pdf > 1e-20f)) return no_light();
    return {direction, direction * BEYOND_THE_SCENE, sky.radiance / sky.pdf, sky.pdf};
}
