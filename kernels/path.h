// The path tracer, one bounce at a time. The entry files trace the rays that it asks for.
#pragma once
#include "camera_path.h"
#include "film.h"
#include "guide/guidance.h"
#include "labels.h"
#include "light/lights.h"
#include "path_state.h"
#include "scatterer.h"
#include "shadow_catcher.h"

// Veach's power heuristic. A pdf of zero means that only one technique can produce the sample,
// which then has weight 1. `other_only` is the strategy that uses the other technique alone.
FUNCTION float mis_weight(const Sampling& sampling, float pdf, float other_pdf, uint other_only) {
    if (!(pdf > 0.0f && other_pdf > 0.0f)) return 1.0f;
    if (sampling.strategy != STRATEGY_BOTH) return sampling.strategy == other_only ? 0.0f : 1.0f;
    return reciprocal(1.0f + square(other_pdf * reciprocal(pdf)));
}

FUNCTION Vec3 clamp_indirect(const Sampling& sampling, Vec3 radiance, uint bounces) {
    bool too_bright =
        sampling.clamp > 0.0f && bounces > 1 && max_component(radiance) > sampling.clamp;
    return too_bright ? radiance * (sampling.clamp / max_component(radiance)) : radiance;
}

// The MIS-weighted radiance of the environment and the suns along a ray that leaves the scene.
FUNCTION Vec3 escaped_radiance(const Scene& scene, const Sampling& sampling, const Path& path) {
    EnvironmentEval environment = evaluate_environment(scene, path.direction);
    float environment_pdf = environment.pdf * scene.environment.chance;
    Vec3 radiance =
        environment.radiance * mis_weight(sampling, path.pdf, environment_pdf, STRATEGY_LIGHTS);
    for (uint i = 0; USES(scene, FEATURE_SUNS) && i < scene.sun_count; i++) {
        const Sun& sun = scene.suns[i];
        if (!sun_contains(sun, path.direction)) continue;
        float weight = mis_weight(sampling, path.pdf, sun_pdf(sun) * sun.chance, STRATEGY_LIGHTS);
        radiance = multiply_add(sun_weight(sun), sun_pdf(sun) * weight, radiance);
    }
    return radiance * transmittance(scene, path.medium, MAX_SCENE_DISTANCE);
}

FUNCTION Vec3 emitted_radiance(const Scene& scene, const Sampling& sampling, const Path& path,
                               const SurfaceInteraction& surface, const Material& material,
                               uint emitter) {
    if (!surface.is_front && !(material.flags & MATERIAL_EMITS_BOTH_SIDES)) return splat(0.0f);
    float light_pdf = 0.0f;
    if (path.pdf > 0.0f && !(USES(scene, FEATURE_PANES) && path.packed_normal == PASSED_PANE))
        light_pdf =
            light_pdf_at_hit(scene, light_sample_context(path.start.origin, path.packed_normal),
                             path.direction, surface, emitter);
    return emission_at(scene, material, surface.hit.triangle, surface.barycentrics) *
           mis_weight(sampling, path.pdf, light_pdf, STRATEGY_LIGHTS);
}

// No light sample goes to a sphere or a tube, so its emission has the full weight.
FUNCTION Vec3 shape_emission(const Scene& scene, const SurfaceInteraction& surface,
                             const Material& material) {
    if (!surface.is_front && !(material.flags & MATERIAL_EMITS_BOTH_SIDES)) return splat(0.0f);
    return vec3(material.emission) *
           color_texture(scene, material, SLOT_EMISSION, surface.texture_point);
}

// Here and below, `AnyBsdf` is `Bsdf` or `TaggedBsdf`.
template <typename AnyBsdf>
FUNCTION void record_layers(const Sampling& sampling, u64* sums, const AnyBsdf& bsdf) {
    if (sampling.alpha_channel != NONE) add_to_layer(sums + sampling.alpha_channel, 1.0f);
    if (sampling.albedo_channel != NONE) add_to_layer(sums + sampling.albedo_channel, bsdf.albedo);
    if (sampling.normal_channel != NONE) add_to_layer(sums + sampling.normal_channel, bsdf.normal);
}

// The start and the medium of a ray that leaves a surface.
struct SpawnedRay {
    RayStart start;
    uint medium;
};

template <typename AnyBsdf>
FUNCTION SpawnedRay spawn_ray(const Scene& scene, const Path& path,
                              const SurfaceInteraction& surface, const AnyBsdf& bsdf,
                              Vec3 direction) {
    bool transmitted =
        transmits(scene, bsdf) && dot(parting_normal(bsdf, surface), direction) < 0.0f;
    SpawnedRay spawned = {spawn_origin(scene, surface, direction, transmitted), path.medium};
    if (USES(scene, FEATURE_ABSORPTION) && transmitted && has_glass(scene, bsdf)) {
        uint index = material_index(scene, surface.hit);
        bool absorbs = material_at(scene, index).flags & MATERIAL_ABSORBS;
        spawned.medium = surface.is_front && absorbs ? index : NONE;
    }
    if (USES(scene, FEATURE_MEDIA)) {
        const Material& material = material_at(scene, material_index(scene, surface.hit));
        if (material.flags & MATERIAL_BOUNDS_MEDIA)
            spawned.medium = material.media[surface.is_front != transmitted];
    }
    return spawned;
}

// Its pdf stays that of `sample_lights`, for MIS.
FUNCTION LightSample sample_guided_light(const Scene& scene, const Film& film, const Path& path,
                                         const Guidance& guidance,
                                         const LightSampleContext& context, Vec3 surface_point) {
    WarpedNumbers numbers = light_numbers(film, path, guidance);
    if (numbers.pdf == 0.0f) return no_light_sample();
    LightSample light = sample_lights(scene, context, surface_point, numbers.u);
    if (guidance.cell) light.weight = light.weight / numbers.pdf;
    return light;
}

// Next-event estimation. Returns whether there is a shadow ray to trace.
template <typename AnyBsdf>
FUNCTION bool sample_direct_light(const Scene& scene, const Sampling& sampling, const Film& film,
                                  const Path& path, const SurfaceInteraction& surface,
                                  const AnyBsdf& bsdf, const Guidance& guidance,
                                  ShadowRay& shadow) {
    LightSampleContext context = light_sample_context(offset_position(surface), path.packed_normal);
    LightSample light = sample_guided_light(scene, film, path, guidance, context, surface.position);
    if (max_component(light.weight) == 0.0f) return false;
    BsdfEval eval = evaluate_bsdf(scene, bsdf, light.direction);
    float weight = mis_weight(sampling, light.pdf, eval.pdf, STRATEGY_MATERIALS);
    SpawnedRay spawned = spawn_ray(scene, path, surface, bsdf, light.direction);
    Vec3 radiance = path.throughput * eval.value * light.weight * weight;
    if (USES(scene, FEATURE_ABSORPTION))
        radiance = radiance * transmittance(scene, spawned.medium, length(light.to_light));
    shadow = {spawned.start, light.to_light + (context.position - spawned.start.origin),
              clamp_indirect(sampling, radiance, bounce_count(path) + 1),
              shadow_flags(scene, light, guidance.is_recorded), spawned.medium};
    return max_component(radiance) != 0.0f;
}

// Russian roulette. Without a guide, a survival chance proportional to the square root of the
// throughput keeps the added variance small against the time saved.
template <typename AnyBsdf>
FUNCTION float survival_chance(const Sampling& sampling, const Path& path, const AnyBsdf& bsdf,
                               const Guidance& guidance) {
    // Paths above this throughput always survive. Variance times ray count is flat from 0.3 to 0.4.
    constexpr float ROULETTE_THRESHOLD = 0.35f;
    // A path's last ray only gathers emission. From a diffuse surface, light sampling finds most of
    // that already.
    constexpr float LAST_BOUNCE_WEIGHT = 1.0f / 16;
    constexpr uint LONG_PATH_BOUNCES = 4;
    float max_throughput = max_component(path.throughput * bsdf.albedo);
    if (guidance.cell && max_throughput > 0.0f) return guidance.survival;
    if (bounce_count(path) + 1 == sampling.max_bounces &&
        sampling.max_bounces >= LONG_PATH_BOUNCES && is_mostly_diffuse(bsdf))
        max_throughput *= LAST_BOUNCE_WEIGHT;
    if (bounce_count(path) == 0 || has_been_guided(path))
        return max_throughput > 0.0f ? 1.0f : 0.0f;
    return minimum(square_root(max_throughput * (1.0f / ROULETTE_THRESHOLD)), 1.0f);
}

// Samples the BSDF or the guide for the path's next ray. Returns whether the path continues.
template <typename AnyBsdf>
FUNCTION bool scatter(const Scene& scene, const Sampling& sampling, const Film& film, Path& path,
                      const SurfaceInteraction& surface, const AnyBsdf& bsdf,
                      const Guidance& guidance) {
    Vec2 u = sample_2d(path, DIMENSION_BSDF);
    float survival = survival_chance(sampling, path, bsdf, guidance);
    if (!(u.y < survival)) return false;
    float u_fresnel = unit_float(hash(path.pixel_seed, path.sample_and_bounce));
    BsdfSample sample = sample_guided(
        film, path, guidance, surface.position, {u.x, remap_sample(u.y, 0.0f, survival)},
        [&](Vec2 u) { return sample_bsdf(scene, bsdf, u, u_fresnel); },
        [&](Vec3 direction) { return evaluate_bsdf(scene, bsdf, direction); });
    SpawnedRay spawned = spawn_ray(scene, path, surface, bsdf, sample.direction);
    // Divide by the survival chance, or roulette would darken long paths.
    path.throughput = path.throughput * sample.weight / survival;
    path.start = spawned.start;
    path.direction = sample.direction;
    // A shadow ray from the last bounce passes the pane too, so MIS still needs that bounce's pdf.
    if (USES(scene, FEATURE_PANES) && sample.passes_pane && !is_shape_hit(scene, surface.hit))
        path.packed_normal = PASSED_PANE;
    else
        path.pdf = sample.pdf;
    path.medium = spawned.medium;
    path.sample_and_bounce += 1u << SAMPLE_BITS;
    if (is_finite(path.throughput + path.direction)) return max_component(path.throughput) > 0.0f;
    increment(film.non_finite);
    return false;
}

struct ShadeResult {
    bool continues, casts_shadow;
};

// Samples a light and the BSDF.
template <typename AnyBsdf>
FUNCTION ShadeResult shade_surface(const Scene& scene, const Sampling& sampling, const Guide& guide,
                                   const Film& film, Path& path, const SurfaceInteraction& surface,
                                   const AnyBsdf& bsdf, ShadowRay& shadow) {
    if (bounce_count(path) == 0) record_layers(sampling, pixel_sums(film, path.pixel), bsdf);
    if (sampling.max_bounces == 0) return {};
    ShadeResult result = {};
    Guidance guidance = {};
    bool is_rough = has_rough_lobes(scene, bsdf);
    record_next_surface(film, path, diffuse_share(bsdf));
    if (guide.cells && is_rough)
        guidance = guidance_at(guide, sampling, film, path,
                               {surface.position, bsdf.normal, bsdf.albedo, diffuse_share(bsdf)});
    if (USES(scene, LOCAL_LIGHTS | DISTANT_LIGHTS) && is_rough) {
        bool one_sided = !transmits(scene, bsdf) && !has_coat(scene, bsdf);
        if (USES(scene, LOCAL_LIGHTS))
            path.packed_normal = one_sided ? pack_octahedral(bsdf.normal) : 0;
        result.casts_shadow =
            sample_direct_light(scene, sampling, film, path, surface, bsdf, guidance, shadow);
    }
    result.continues = scatter(scene, sampling, film, path, surface, bsdf, guidance);
    return result;
}

OPTIONAL_FUNCTION ShadeResult shade_tagged(const Scene& scene, const Sampling& sampling,
                                           const Guide& guide, const Film& film, Path& path,
                                           const SurfaceInteraction& surface,
                                           const Material& material, ShadowRay& shadow) {
    uint seed = hash(~path.pixel_seed, hash(path.sample_and_bounce));
    TaggedBsdf bsdf = tagged_bsdf_at(scene, surface, material, -path.direction, seed);
    return shade_surface(scene, sampling, guide, film, path, surface, bsdf, shadow);
}

// As `shade_path`, at a real collision in a volume or a medium.
FUNCTION ShadeResult shade_collision(const Scene& scene, const Sampling& sampling,
                                     const Guide& guide, const Film& film, const Tasks& tasks,
                                     Path& path, Hit hit, ShadowRay& shadow) {
    uint bounces = bounce_count(path);
    u64* sums = pixel_sums(film, path.pixel);
    float distance = bits_to_float(hit.triangle);
    if (path.sample_and_bounce & CENTER_RAY) {
        const View& view = view_of_pixel(tasks, path.pixel);
        record_labels(scene, sampling, view, path.direction, hit, distance, -path.direction, sums);
        return {};
    }
    Vec3 point = multiply_add(path.direction, distance, path.start.origin);
    Scatterer scatterer = scatterer_at(scene, path.medium, hit, point);
    path.throughput = path.throughput * transmittance(scene, path.medium, distance);
    add_radiance(sampling, film, path.pixel,
                 clamp_indirect(sampling, path.throughput * scatterer.emitted, bounces));
    // Layers and roulette treat it as a matte surface that faces the ray.
    Bsdf matte = lambert_bsdf(scatterer.albedo, -path.direction, -path.direction);
    if (bounces == 0) record_layers(sampling, sums, matte);
    if (bounces == sampling.max_bounces) return {};

    Guidance guidance = {};
    if (guide.cells)
        guidance =
            guidance_at(guide, sampling, film, path,
                        {point, splat(0.0f), matte.albedo, 1.0f - absolute(scatterer.asymmetry)});
    float survival = survival_chance(sampling, path, matte, guidance);
    path.start = start_at(point);
    path.throughput = path.throughput * matte.albedo;
    path.packed_normal = 0;
    ShadeResult result = {};
    if (USES(scene, LOCAL_LIGHTS | DISTANT_LIGHTS)) {
        LightSample light =
            sample_guided_light(scene, film, path, guidance, light_sample_context(point, 0), point);
        float phase = evaluate_phase(scatterer.asymmetry, path.direction, light.direction);
        float weight = phase * mis_weight(sampling, light.pdf, phase, STRATEGY_MATERIALS);
        Vec3 radiance = path.throughput * light.weight * weight *
                        transmittance(scene, path.medium, length(light.to_light));
        shadow = {path.start, light.to_light, clamp_indirect(sampling, radiance, bounces + 1),
                  shadow_flags(scene, light, guidance.is_recorded), path.medium};
        result.casts_shadow = max_component(radiance) != 0.0f;
    }
    Vec2 u = sample_2d(path, DIMENSION_BSDF);
    result.continues = u.y < survival;
    if (!result.continues) return result;
    auto evaluate = [&](Vec3 direction) {
        float phase = evaluate_phase(scatterer.asymmetry, path.direction, direction);
        return BsdfEval{splat(phase), phase};
    };
    auto sample = [&](Vec2 u) {
        Vec3 direction = sample_phase(scatterer.asymmetry, path.direction, u);
        return BsdfSample{direction, splat(1.0f), evaluate(direction).pdf};
    };
    BsdfSample next = sample_guided(film, path, guidance, point,
                                    {u.x, remap_sample(u.y, 0.0f, survival)}, sample, evaluate);
    path.throughput = path.throughput * next.weight / survival;
    path.pdf = next.pdf;
    path.direction = next.direction;
    path.sample_and_bounce += 1u << SAMPLE_BITS;
    return result;
}

// Ends a path that sees the environment. `catcher` is the shadow catcher before it, if any.
FUNCTION ShadeResult shade_miss(const Scene& scene, const Sampling& sampling, const Film& film,
                                const Path& path, const SurfaceInteraction* catcher,
                                ShadowRay& shadow) {
    if (path.sample_and_bounce & CENTER_RAY) return {};
    uint bounces = bounce_count(path);
    Vec3 radiance = path.throughput * escaped_radiance(scene, sampling, path);
    if (bounces == 0 && sampling.albedo_channel != NONE)
        add_to_layer(pixel_sums(film, path.pixel) + sampling.albedo_channel, radiance);
    if (catcher && catch_shadow(scene, sampling, film, path, *catcher, radiance, shadow))
        return {false, true};
    if (bounces > 0 || sampling.alpha_channel == NONE)
        add_radiance(sampling, film, path.pixel, clamp_indirect(sampling, radiance, bounces));
    return {};
}

FUNCTION bool is_past_far_plane(const Scene& scene, const Path& path, float distance) {
    return USES(scene, FEATURE_FAR_PLANE) && bounce_count(path) == 0 && path.packed_normal &&
           distance > bits_to_float(path.packed_normal);
}

// Shades one path vertex: adds emission, samples a light and samples the BSDF.
FUNCTION ShadeResult shade_path(const Scene& scene, const Sampling& sampling, const Guide& guide,
                                const Film& film, const Tasks& tasks, Path& path, Hit hit,
                                ShadowRay& shadow) {
    uint bounces = bounce_count(path);
    u64* sums = pixel_sums(film, path.pixel);
    bool is_collision = is_volume_hit(scene, hit) || is_medium_hit(scene, hit);
    if (hit.triangle == NONE ||
        (is_collision && is_past_far_plane(scene, path, bits_to_float(hit.triangle))))
        return shade_miss(scene, sampling, film, path, nullptr, shadow);
    if (is_collision)
        return shade_collision(scene, sampling, guide, film, tasks, path, hit, shadow);

    bool is_shape = is_shape_hit(scene, hit);
    const Triangle* triangle = is_shape ? nullptr : &triangle_at(scene, hit.triangle);
    SurfaceInteraction surface = surface_interaction(scene, hit, path.start.origin, path.direction);
    const Material& material = material_at(scene, material_index(scene, surface.hit));
    bool is_clipped = is_past_far_plane(scene, path, surface.distance);
    bool is_catcher = USES(scene, FEATURE_SHADOW_CATCHER) && bounces == 0 &&
                      (material.flags & MATERIAL_SHADOW_CATCHER);
    if (is_clipped || is_catcher)
        return shade_miss(scene, sampling, film, path,
                          is_catcher && !is_clipped ? &surface : nullptr, shadow);
    if (path.sample_and_bounce & CENTER_RAY) {
        const View& view = view_of_pixel(tasks, path.pixel);
        record_labels(scene, sampling, view, path.direction, surface.hit, surface.distance,
                      surface.normal, sums);
        return {};
    }
    path.throughput = path.throughput * transmittance(scene, path.medium, surface.distance);
    if (USES(scene, FEATURE_UNLIT) && (material.flags & MATERIAL_UNLIT)) {
        // No light sample goes to it, so it has the full weight.
        Vec3 color = base_color_at(scene, surface, material);
        add_radiance(sampling, film, path.pixel,
                     clamp_indirect(sampling, path.throughput * color, bounces));
        if (bounces == 0)
            record_layers(sampling, sums, lambert_bsdf(color, surface.normal, -path.direction));
        return {};
    }
    if (is_shape || (USES(scene, FEATURE_EMITTERS) && triangle->emitter != NONE)) {
        Vec3 emitted = is_shape ? shape_emission(scene, surface, material)
                                : emitted_radiance(scene, sampling, path, surface, material,
                                                   triangle->emitter);
        add_radiance(sampling, film, path.pixel,
                     clamp_indirect(sampling, path.throughput * emitted, bounces));
    }
    if (bounces > 0 && bounces == sampling.max_bounces) return {};

    if (USES(scene, FEATURE_TAGGED_BSDFS) && material.bsdf != NONE)
        return shade_tagged(scene, sampling, guide, film, path, surface, material, shadow);
    Bsdf bsdf = bsdf_at(scene, surface, material, -path.direction);
    return shade_surface(scene, sampling, guide, film, path, surface, bsdf, shadow);
}
