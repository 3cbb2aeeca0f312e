// The path tracer, one bounce at a time. The entry files trace the rays that it asks for.
#pragma once
#include "camera.h"
#include "film.h"
#include "light/lights.h"

struct Path {
    Vec3 origin, direction, throughput;
    // The density with which the material chose `direction`; zero if no light sample competed.
    float pdf;
    // The sample's number, above it the bounces so far, and above those CENTER_RAY.
    uint progress;
    // Which of the lease's pixels it adds to.
    uint pixel;
    uint pixel_seed;
    // What the light tree was told at `origin`.
    uint packed_normal;
    // The absorbing material that it travels in, or NONE.
    uint medium;
};

// Marks a ray through a pixel's centre that only measures depth and object.
constexpr uint CENTER_RAY = 1u << (SAMPLE_BITS + BOUNCE_BITS);

FUNCTION uint sample_of(const Path& path) { return path.progress & ((1u << SAMPLE_BITS) - 1); }
FUNCTION uint bounces_of(const Path& path) { return (path.progress & ~CENTER_RAY) >> SAMPLE_BITS; }

// Adds `radiance` to the pixel unless something lies between `origin` and `origin + reach`.
struct ShadowRay {
    Vec3 origin, reach, radiance;
};

enum Pair : uint { FILTER_PAIR, LENS_PAIR, LIGHT_PAIR, MATERIAL_PAIR, PAIRS_PER_BOUNCE = 2 };

FUNCTION Vec2 random_pair(const Path& path, Pair pair) {
    return sample_pair(path.pixel_seed, sample_of(path),
                       pair + PAIRS_PER_BOUNCE * bounces_of(path));
}

// Path `turn` of the task's pixel `index`.
FUNCTION Path start_path(const Sampling& sampling, const KernelTask& task, uint index, uint turn) {
    uint x = task.x + index % task.width, y = task.y + index / task.width;
    bool is_center = turn == task.sample_count;
    Path path = {};
    path.throughput = splat(1.0f);
    path.progress = is_center ? CENTER_RAY : task.first_sample + turn;
    path.pixel = task.first_pixel + index;
    path.pixel_seed = hash(hash(y << 16 | x) ^ hash(hash(sampling.seed[0]), sampling.seed[1]));
    path.medium = NONE;
    Vec2 offset = {0.0f, 0.0f}, lens = {0.0f, 0.0f};
    if (!is_center) {
        offset = sample_filter(sampling.gaussian_filter, random_pair(path, FILTER_PAIR));
        if (task.view.aperture_radius > 0.0f) lens = sample_disc(random_pair(path, LENS_PAIR));
    }
    Vec2 place = {(float)x + (0.5f + offset.x), (float)y + (0.5f + offset.y)};
    CameraRay ray = camera_ray(task.view, sampling, place, lens);
    path.origin = ray.origin;
    path.direction = ray.direction;
    return path;
}

// Veach's power heuristic for a sample of density `pdf`. A density of zero stands for a technique
// that does not compete. `rival` is the strategy under which the other technique is used alone.
FUNCTION float share_of(const Sampling& sampling, float pdf, float other_pdf, uint rival) {
    if (!(pdf > 0.0f && other_pdf > 0.0f)) return 1.0f;
    if (sampling.strategy != STRATEGY_BOTH) return sampling.strategy == rival ? 0.0f : 1.0f;
    return 1.0f / (1.0f + square(other_pdf / pdf));
}

FUNCTION Vec3 clamped(const Sampling& sampling, Vec3 radiance, uint bounces) {
    bool too_bright = sampling.clamp > 0.0f && bounces > 1 && largest(radiance) > sampling.clamp;
    return too_bright ? radiance * (sampling.clamp / largest(radiance)) : radiance;
}

// The light that a ray which leaves the scene finds.
FUNCTION Vec3 distant_light(const Scene& scene, const Sampling& sampling, const Path& path) {
    SkyLight sky = sky_toward(scene, path.direction);
    float sky_pdf = sky.pdf * scene.header.environment.chance;
    Vec3 radiance = sky.radiance * share_of(sampling, path.pdf, sky_pdf, STRATEGY_LIGHTS);
    for (uint i = 0; USES(scene, FEATURE_SUNS) && i < scene.header.suns.count; i++) {
        const Sun& sun = array_at<Sun>(scene, scene.header.suns)[i];
        if (!sun_covers(sun, path.direction)) continue;
        float share = share_of(sampling, path.pdf, sun_pdf(sun) * sun.chance, STRATEGY_LIGHTS);
        radiance = multiply_add(sun_weight(sun), sun_pdf(sun) * share, radiance);
    }
    return radiance * transmittance(scene, path.medium, BEYOND_THE_SCENE);
}

FUNCTION Vec3 emitted_light(const Scene& scene, const Sampling& sampling, const Path& path,
                            const Surface& surface, const Material& material, uint emitter) {
    if (!surface.is_front && !(material.flags & MATERIAL_EMITS_BOTH_SIDES)) return splat(0.0f);
    float light_pdf = 0.0f;
    if (path.pdf > 0.0f)
        light_pdf = pdf_of_hit(scene, receiver_at(path.origin, path.packed_normal), path.direction,
                               surface, emitter);
    return emission_at(scene, material, surface.triangle, surface.weights) *
           share_of(sampling, path.pdf, light_pdf, STRATEGY_LIGHTS);
}

FUNCTION void record_layers(const Sampling& sampling, u64* sums, const Bsdf& bsdf) {
    if (sampling.alpha_channel != NONE) add_to_layer(sums + sampling.alpha_channel, 1.0f);
    if (sampling.albedo_channel != NONE) add_to_layer(sums + sampling.albedo_channel, bsdf.albedo);
    if (sampling.normal_channel != NONE) add_to_layer(sums + sampling.normal_channel, bsdf.normal);
}

// The two sides of a surface: where rays start, and what they travel in.
struct Side {
    Vec3 origin;
    uint medium;
};

FUNCTION Side side_toward(const Scene& scene, const Path& path, const Surface& surface,
                          const Bsdf& bsdf, Vec3 direction) {
    bool through = transmits(scene, bsdf) && dot(bsdf.normal, direction) < 0.0f;
    Side side = {departure(scene, surface, direction, through), path.medium};
    if (USES(scene, FEATURE_ABSORPTION) && through && has_glass(scene, bsdf)) {
        uint index = triangle_at(scene, surface.triangle).material;
        bool absorbs = material_at(scene, index).flags & MATERIAL_ABSORBS;
        side.medium = surface.is_front && absorbs ? index : NONE;
    }
    return side;
}

// Next-event estimation. Returns whether there is a shadow ray to trace.
FUNCTION bool connect_to_light(const Scene& scene, const Sampling& sampling, const Path& path,
                               const Surface& surface, const Bsdf& bsdf, ShadowRay& shadow) {
    Receiver receiver = receiver_at(just_above(surface), path.packed_normal);
    LightSample light = sample_lights(scene, receiver, random_pair(path, LIGHT_PAIR));
    if (largest(light.weight) == 0.0f) return false;
    Scattering scattering = evaluate_bsdf(scene, bsdf, light.direction);
    float share = share_of(sampling, light.pdf, scattering.pdf, STRATEGY_MATERIALS);
    Side side = side_toward(scene, path, surface, bsdf, light.direction);
    Vec3 radiance = path.throughput * scattering.value * light.weight * share;
    if (USES(scene, FEATURE_ABSORPTION))
        radiance = radiance * transmittance(scene, side.medium, length_of(light.reach));
    shadow = {side.origin, light.reach + (receiver.position - side.origin),
              clamped(sampling, radiance, bounces_of(path) + 1)};
    return largest(radiance) != 0.0f;
}

// Russian roulette. Ending a path in proportion to the square root of what it still carries keeps
// the added variance small against the time saved.
FUNCTION float survival_chance(const Sampling& sampling, const Path& path, const Bsdf& bsdf) {
    // Noise times rays is flat from 0.3 to 0.4.
    constexpr float SURE_THROUGHPUT = 0.35f;
    // The last ray of a long path can only find a light, which is mostly the shadow ray's to find.
    constexpr float WORTH_OF_LAST_RAY = 1.0f / 16;
    constexpr uint LONG_PATH = 4;
    float carried = largest(path.throughput * bsdf.albedo);
    if (bounces_of(path) + 1 == sampling.max_bounces && sampling.max_bounces >= LONG_PATH &&
        bsdf.chances[DIFFUSE] > 0.5f)
        carried *= WORTH_OF_LAST_RAY;
    if (bounces_of(path) == 0) return carried > 0.0f ? 1.0f : 0.0f;
    return minimum(square_root(carried * (1.0f / SURE_THROUGHPUT)), 1.0f);
}

// Sends the path on in a direction that the material chooses. Returns whether it goes on.
FUNCTION bool scatter(const Scene& scene, const Sampling& sampling, const Film& film, Path& path,
                      const Surface& surface, const Bsdf& bsdf) {
    Vec2 u = random_pair(path, MATERIAL_PAIR);
    float survival = survival_chance(sampling, path, bsdf);
    if (!(u.y < survival)) return false;
    float u_bend = unit_float(hash(path.pixel_seed, path.progress));
    BsdfSample sample = sample_bsdf(scene, bsdf, {u.x, stretch(u.y, 0.0f, survival)}, u_bend);
    Side side = side_toward(scene, path, surface, bsdf, sample.direction);
    // Divide by the survival chance, or roulette would darken long paths.
    path.throughput = path.throughput * sample.weight / survival;
    path.origin = side.origin;
    path.direction = sample.direction;
    path.pdf = sample.pdf;
    path.medium = side.medium;
    path.progress += 1u << SAMPLE_BITS;
    if (is_finite(path.throughput + path.direction)) return largest(path.throughput) > 0.0f;
    increment(film.non_finite);
    return false;
}

struct Outcome {
    bool goes_on, casts_shadow;
};

// Takes in what the path's ray found: `hit` is a triangle or NONE.
FUNCTION Outcome advance(const Scene& scene, const Sampling& sampling, const Film& film, Path& path,
                         uint hit, ShadowRay& shadow) {
    uint bounces = bounces_of(path);
    u64* sums = sums_of(film, path.pixel);
    if (hit == NONE) {
        if (path.progress & CENTER_RAY) return {};
        Vec3 radiance = path.throughput * distant_light(scene, sampling, path);
        if (bounces == 0 && sampling.albedo_channel != NONE)
            add_to_layer(sums + sampling.albedo_channel, radiance);
        if (bounces > 0 || sampling.alpha_channel == NONE)
            add_radiance(scene, film, path.pixel, clamped(sampling, radiance, bounces));
        return {};
    }

    const Triangle& triangle = triangle_at(scene, hit);
    Surface surface = surface_at(scene, hit, path.origin, path.direction);
    if (path.progress & CENTER_RAY) {
        add_to(sums + sampling.center_channel,
               bits_of(surface.distance * scene.header.unit_length));
        add_to(sums + sampling.center_channel + 1, object_of(scene, triangle.id));
        return {};
    }
    const Material& material = material_at(scene, triangle.material);
    path.throughput = path.throughput * transmittance(scene, path.medium, surface.distance);
    if (USES(scene, FEATURE_EMITTERS) && triangle.emitter != NONE) {
        Vec3 emitted = emitted_light(scene, sampling, path, surface, material, triangle.emitter);
        add_radiance(scene, film, path.pixel,
                     clamped(sampling, path.throughput * emitted, bounces));
    }
    if (bounces > 0 && bounces == sampling.max_bounces) return {};

    Bsdf bsdf = bsdf_at(scene, surface, material, -path.direction);
    if (bounces == 0) record_layers(sampling, sums, bsdf);
    if (sampling.max_bounces == 0) return {};
    Outcome outcome = {};
    if (USES(scene, NEARBY_LIGHTS | DISTANT_LIGHTS) && has_rough_lobes(scene, bsdf)) {
        bool one_sided = !transmits(scene, bsdf) && !has_coat(scene, bsdf);
        if (USES(scene, NEARBY_LIGHTS))
            path.packed_normal = one_sided ? pack_direction(bsdf.normal) : 0;
        outcome.casts_shadow = connect_to_light(scene, sampling, path, surface, bsdf, shadow);
    }
    outcome.goes_on = scatter(scene, sampling, film, path, surface, bsdf);
    return outcome;
}
