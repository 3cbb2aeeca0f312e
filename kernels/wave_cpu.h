// The CPU's wavefront: a thread's paths take each step together, so that their rays fill vectors.
//
// Shading is scalar, and takes over half of the time. A large gain there needs several paths in the
// lanes of one vector, and so shared source that is generic over its number type.
#pragma once
#include "trace_cpu.h"
#include "trace_data.h"

// With twice as many it is 2% faster, and with half as many 2% slower.
constexpr uint CPU_WAVE_PATHS = 1024;

// It takes 240 KB of a thread's stack.
struct CpuWave {
    Path paths[CPU_WAVE_PATHS];
    // The union spares them their constructors.
    union {
        ShadowRay shadows[CPU_WAVE_PATHS];
    };
    uint shadow_pixels[CPU_WAVE_PATHS];
    RayQuery queries[CPU_WAVE_PATHS];
    bool is_lift_blocked[CPU_WAVE_PATHS];
    uint path_count = 0, shadow_count = 0;

    CpuWave() {}
};

// `rays` are the wave's paths or its shadow rays.
template <typename AnyRay>
FUNCTION void trace_lifts(const Scene& scene, const Sampling& sampling, CpuWave& wave,
                          const AnyRay* rays, uint count) {
    uint lifted[CPU_WAVE_PATHS], lifted_count = 0;
    for (uint i = 0; i < count; i++) {
        wave.is_lift_blocked[i] = false;
        lifted[lifted_count] = i;
        lifted_count += rays[i].start.is_lifted;
    }
    if (sampling.ignores_blocked_lifts) return;
    for (uint i = 0; i < lifted_count; i++) {
        const RayStart& start = rays[lifted[i]].start;
        set_ray(wave.queries[i], start.base, start.origin - start.base, 0);
    }
    trace<true>(scene, wave.queries, lifted_count);
    for (uint i = 0; i < lifted_count; i++)
        wave.is_lift_blocked[lifted[i]] = wave.queries[i].hit.triangle != NONE;
}

NOINLINE_FUNCTION void trace_paths(const Scene& scene, const Sampling& sampling, CpuWave& wave) {
    trace_lifts(scene, sampling, wave, wave.paths, wave.path_count);
    for (uint i = 0; i < wave.path_count; i++) {
        Path& path = wave.paths[i];
        if (wave.is_lift_blocked[i]) path.start.origin = path.start.base;
        set_ray(wave.queries[i], path.start.origin, path.direction, path.sample_and_bounce);
    }
    trace<false>(scene, wave.queries, wave.path_count);
    for (uint i = 0; USES(scene, DATA_FEATURES) && i < wave.path_count; i++)
        wave.queries[i].hit = nearest_with_data(scene, wave.paths[i], wave.queries[i].hit);
}

// A prefetch cannot fault, so the hit need not be of a triangle.
FUNCTION void prefetch_surface(const Scene& scene, Hit hit) {
    const Triangle* triangle = tree_array<Triangle>(scene, scene.triangles_start) + hit.triangle;
    __builtin_prefetch(triangle->x);
    __builtin_prefetch(triangle->z);
    if (USES(scene, FEATURE_NORMALS)) __builtin_prefetch(scene.normals + hit.triangle);
    if (USES(scene, FEATURE_TEXTURES)) __builtin_prefetch(scene.uvs + hit.triangle);
}

NOINLINE_FUNCTION void shade_paths(const Scene& scene, const Sampling& sampling,
                                   const Guides& guides, const Film& film, const Tasks& tasks,
                                   CpuWave& wave) {
    constexpr uint PREFETCH_DISTANCE = 2;
    uint survivors = 0, shadows = 0;
    for (uint i = 0; i < wave.path_count; i++) {
        if (i + PREFETCH_DISTANCE < wave.path_count)
            prefetch_surface(scene, wave.queries[i + PREFETCH_DISTANCE].hit);
        Path path = wave.paths[i];
        ShadeResult result = shade_path(scene, sampling, guide_of(guides, path), film, tasks, path,
                                        wave.queries[i].hit, wave.shadows[shadows]);
        wave.paths[survivors] = path;
        wave.shadow_pixels[shadows] = path.pixel;
        survivors += result.continues;
        shadows += result.casts_shadow;
    }
    wave.path_count = survivors;
    wave.shadow_count = shadows;
}

NOINLINE_FUNCTION void trace_shadows(const Scene& scene, const Sampling& sampling, const Film& film,
                                     CpuWave& wave) {
    trace_lifts(scene, sampling, wave, wave.shadows, wave.shadow_count);
    for (uint i = 0; i < wave.shadow_count; i++) {
        const ShadowRay& shadow = wave.shadows[i];
        const RayStart& start = shadow.start;
        if (wave.is_lift_blocked[i])
            set_ray(wave.queries[i], start.base, shadow.to_light + (start.origin - start.base),
                    shadow.flags);
        else
            set_ray(wave.queries[i], start.origin, shadow.to_light, shadow.flags);
    }
    trace<true>(scene, wave.queries, wave.shadow_count);
    for (uint i = 0; i < wave.shadow_count; i++) {
        if (wave.queries[i].hit.triangle != NONE) continue;
        const ShadowRay& shadow = wave.shadows[i];
        Vec3 radiance = shadow.radiance;
        if (USES(scene, DATA_FEATURES))
            radiance = radiance * visibility_through_data(scene, shadow.start.origin,
                                                          shadow.to_light, shadow.medium);
        add_unshadowed(scene, sampling, film, wave.shadow_pixels[i], shadow.flags, radiance,
                       wave.queries[i].hit);
    }
}

// Follows `count` paths from `generate` to their ends. Returns how many rays it traced.
template <typename Generate>
FUNCTION u64 follow_paths(const Scene& scene, const Sampling& sampling, const Guides& guides,
                          const Film& film, const Tasks& tasks, uint count, Generate generate) {
    CpuWave wave;
    u64 rays = 0;
    while (count || wave.path_count) {
        for (; count && wave.path_count < CPU_WAVE_PATHS; count--)
            wave.paths[wave.path_count++] = generate();
        rays += wave.path_count;
        trace_paths(scene, sampling, wave);
        shade_paths(scene, sampling, guides, film, tasks, wave);
        rays += wave.shadow_count;
        trace_shadows(scene, sampling, film, wave);
    }
    return rays;
}
