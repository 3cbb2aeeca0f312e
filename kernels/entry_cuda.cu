// The kernels for the GPU: a wavefront path tracer. Each wave refills the pool with camera rays,
// traces every path's ray, sorts the hits, shades them into a second buffer, and traces the shadow
// rays.
#include "common_cuda.h"
#include "geometry/traversal.h"
#include "guide/learn.h"
#include "page_cache.h"
#include "shading_order.h"
#include "trace_data.h"
#include "box_test_cuda.h"

constexpr bool HAS_INSTANCES = SCENE_FEATURES & FEATURE_INSTANCES;
constexpr bool HAS_LIFTS = SCENE_FEATURES & FEATURE_NORMALS;
constexpr bool HAS_DATA = SCENE_FEATURES & DATA_FEATURES;
// Tuned on an H200: see docs/performance.md. Instances need the 64 registers of 8 blocks.
constexpr uint TRACE_BLOCKS_PER_SM = HAS_INSTANCES ? 8 : 9, SHADE_BLOCKS_PER_SM = 2;
// A warp fetches new rays when this many lanes are idle.
constexpr uint REFILL_LANES = 8;
// A warp keeps testing triangles while this many lanes have some pending. A lane with pending
// triangles visits no node: letting it do so gains 4% or less.
constexpr uint TRIANGLE_LANES = 10;
// A warp reserves this many rays at once.
constexpr uint RAYS_PER_FETCH = 64;
// This many samples of a pixel are adjacent in the pool, so that a warp's camera rays are coherent.
// With thousands, the whole GPU would contend for the atomic sums of a few pixels.
constexpr uint SAMPLE_RUN = 64;

FUNCTION Vec3 vec3(float4 v) { return {v.x, v.y, v.z}; }
FUNCTION float4 pack_float4(Vec3 v, float w) { return make_float4(v.x, v.y, v.z, w); }

// A ray that is lifted has the sign bit set in the number beside its direction, which is not
// negative.
constexpr uint LIFTED = 1u << 31;

FUNCTION float4 pack_direction(Vec3 direction, float number, bool is_lifted) {
    if (HAS_LIFTS)
        number = bits_to_float(float_to_bits(number) & ~LIFTED | (is_lifted ? LIFTED : 0));
    return pack_float4(direction, number);
}

// `word` is kept beside the origin.
FUNCTION void store_start(float4* origins, Vec3* bases, uint index, const RayStart& start,
                          uint word) {
    __stcs(origins + index, pack_float4(start.origin, bits_to_float(word)));
    if (HAS_LIFTS && start.is_lifted) bases[index] = start.base;
}

FUNCTION uint path_count(const Wave& wave) {
    return wave.last_counters ? wave.last_counters->surviving_paths : wave.path_count;
}

FUNCTION Film wave_film(const Wave& wave) {
    return {wave.sums, wave.sampling.channels, &wave.counters->non_finite, wave.training.vertices};
}

// The pool uses streaming loads and stores, which leave the caches to the BVH.
FUNCTION void store_path(const Wave& wave, const Paths& paths, uint index, const Path& path) {
    store_start(paths.origins, wave.path_bases, index, path.start, path.sample_and_bounce);
    __stcs(paths.directions + index,
           pack_direction(path.direction, path.pdf, path.start.is_lifted));
    __stcs(paths.throughputs + index, pack_float4(path.throughput, bits_to_float(path.pixel)));
    __stcs(paths.contexts + index, make_uint2(path.pixel_seed, path.packed_normal));
    if (USES(wave.scene, FEATURE_ABSORPTION | FEATURE_MEDIA))
        __stcs(paths.media + index, path.medium);
}

FUNCTION Path load_path(const Wave& wave, uint index) {
    const Paths& paths = wave.paths;
    float4 origin = __ldcs(paths.origins + index), direction = __ldcs(paths.directions + index);
    float4 throughput = __ldcs(paths.throughputs + index);
    uint2 packed = __ldcs(paths.contexts + index);
    uint medium =
        USES(wave.scene, FEATURE_ABSORPTION | FEATURE_MEDIA) ? __ldcs(paths.media + index) : NONE;
    return {start_at(vec3(origin)),
            vec3(direction),
            vec3(throughput),
            absolute(direction.w),
            float_to_bits(origin.w),
            float_to_bits(throughput.w),
            packed.x,
            packed.y,
            medium};
}

// A task's paths are ordered by run of samples, then pixel, then sample.
FUNCTION Path generate_task_path(const Wave& wave, uint number) {
    auto first_path = [&](uint task) { return wave.tasks[task].first_path; };
    const KernelTask& task = wave.tasks[binary_search(wave.task_count, number, first_path)];
    number -= task.first_path;
    uint first_in_run = number / (task.pixel_count * SAMPLE_RUN) * SAMPLE_RUN;
    uint run = min(SAMPLE_RUN, task.paths_per_pixel - first_in_run);
    number -= first_in_run * task.pixel_count;
    return generate_camera_path(wave.scene, wave.sampling, task, number / run,
                                first_in_run + number % run);
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    generate(const __grid_constant__ Wave wave) {
    uint index = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (index >= wave.new_paths) return;
    uint number = wave.first_new_path + index;
    Path path = wave.training.vertices
                    ? generate_training_path(wave.scene, wave.sampling, wave.training, number)
                    : generate_task_path(wave, number);
    store_path(wave, wave.paths, wave.path_count - wave.new_paths + index, path);
}

FUNCTION void store_hit(const Wave& wave, uint index, Hit hit) {
    if (HAS_INSTANCES || HAS_DATA)
        __stcs((uint2*)wave.hits + index, make_uint2(hit.triangle, hit.instance));
    else
        __stcs(wave.hits + index, hit.triangle);
}

FUNCTION Hit load_hit(const Wave& wave, uint index) {
    if (!HAS_INSTANCES && !HAS_DATA) return {__ldcs(wave.hits + index), 0};
    uint2 hit = __ldcs((uint2*)wave.hits + index);
    return {hit.x, hit.y};
}

FUNCTION Vec3 load_shadow_radiance(const Wave& wave, uint index) {
    float2 green_blue = __ldcs(wave.shadows.radiances + index);
    return {absolute(__ldcs(&wave.shadows.to_lights[index].w)), green_blue.x, green_blue.y};
}

FUNCTION void store_shadow_radiance(const Wave& wave, uint index, Vec3 to_light, Vec3 radiance,
                                    bool is_lifted) {
    __stcs(wave.shadows.to_lights + index, pack_direction(to_light, radiance.x, is_lifted));
    __stcs(wave.shadows.radiances + index, make_float2(radiance.y, radiance.z));
}

template <bool SHADOWS> FUNCTION void finish_ray(const Wave& wave, uint index, Hit hit) {
    if (!SHADOWS) {
        store_hit(wave, index, hit);
    } else if (hit.triangle == NONE) {
        Vec3 radiance = load_shadow_radiance(wave, index);
        uint word = float_to_bits(__ldcs(&wave.shadows.origins[index].w));
        add_unshadowed(wave.scene, wave.sampling, wave_film(wave), word & ~SHADOW_FLAGS, word,
                       radiance, hit);
    }
}

// Set in a ray's index while its lane traces the lift, from the base to the origin.
constexpr uint TRACING_LIFT = 1u << 31;

// Starts the ray at `index`, or first its lift. `after_lift` says that `traversal` was of that.
template <bool SHADOWS, bool LIFTS>
FUNCTION void start_ray(const Wave& wave, bool after_lift, uint& index, Ray& ray,
                        Traversal& traversal, TraversalStack& stack) {
    float4* origins = SHADOWS ? wave.shadows.origins : wave.paths.origins;
    float4 packed_origin = __ldcs(origins + index);
    float4 packed_direction =
        __ldcs((SHADOWS ? wave.shadows.to_lights : wave.paths.directions) + index);
    Vec3 origin = vec3(packed_origin), direction = vec3(packed_direction);
    uint word = float_to_bits(packed_origin.w);
    float t_max = SHADOWS ? 1.0f : LARGE_FLOAT;
    if (LIFTS && (float_to_bits(packed_direction.w) & LIFTED) &&
        (!after_lift || traversal.hit.triangle != NONE)) {
        Vec3 base = (SHADOWS ? wave.shadows.bases : wave.path_bases)[index];
        Vec3 lift = origin - base;
        origin = base;
        if (!after_lift) {
            index |= TRACING_LIFT;
            direction = lift;
            t_max = 1.0f;
            // A lifted path is no camera ray, so only a shadow ray has flags to drop.
            if (SHADOWS) word = 0;
        } else if (SHADOWS) {
            direction = direction + lift;
        } else {
            __stcs(origins + index, pack_float4(origin, packed_origin.w));
        }
    }
    ray =
        SHADOWS ? make_shadow_ray(origin, direction, word) : make_path_ray(origin, direction, word);
    traversal = start_traversal<HAS_INSTANCES>(origin, direction, t_max, stack);
}

// Persistent warps: lanes whose rays are done fetch new ones while the others keep traversing.
// A PILOT traces only a sample of the paths.
template <bool SHADOWS, bool PILOT = false> FUNCTION void trace(const Wave& wave) {
    TraversalStack stack;
    // Among instances, a shadow ray that begins at the far end would enter many in vain.
    constexpr bool NEAR_FIRST = !SHADOWS || HAS_INSTANCES;
    constexpr bool LIFTS = HAS_LIFTS && !PILOT;
    uint* cursor = SHADOWS ? &wave.counters->next_shadow_ray : &wave.counters->next_path;
    constexpr uint stride = PILOT ? PILOT_STRIDE : 1;
    uint count = SHADOWS ? wave.counters->shadow_rays : path_count(wave) / stride;

    Ray ray;
    Traversal traversal = {};
    uint index = NONE, next = 0;
    while (true) {
        bool is_idle = !has_nodes(traversal) && !traversal.pending_triangles;
        bool after_lift = LIFTS && index != NONE && (index & TRACING_LIFT);
        if (is_idle && !after_lift && index != NONE)
            finish_ray<SHADOWS>(wave, index, traversal.hit);
        uint idle_lanes = __ballot_sync(ALL_LANES, is_idle && !after_lift);
        // The warp owns the rays from `next` to the end of its last fetch.
        uint remaining = -next % RAYS_PER_FETCH, needed = popcount(idle_lanes),
             rank = lane_rank(idle_lanes);
        uint ray_index = next + rank;
        next += needed;
        if (needed > remaining) {
            uint fetched = threadIdx.x % WARP_SIZE == 0 ? atomicAdd(cursor, RAYS_PER_FETCH) : 0;
            fetched = __shfl_sync(ALL_LANES, fetched, 0) - remaining;
            if (rank >= remaining) ray_index = fetched + rank;
            next = fetched + needed;
        }
        if (is_idle) {
            index = after_lift          ? index ^ TRACING_LIFT
                    : ray_index < count ? ray_index * stride
                                        : NONE;
            if (index != NONE)
                start_ray<SHADOWS, LIFTS>(wave, after_lift, index, ray, traversal, stack);
        }
        if (__all_sync(ALL_LANES, index == NONE)) return;

        uint refill_threshold = next < count ? WARP_SIZE - REFILL_LANES : 0;
        do {
            if (!traversal.pending_triangles && has_nodes(traversal))
                visit_node<HAS_INSTANCES, NEAR_FIRST>(wave.scene, ray, traversal, stack);
            do {
                if (traversal.pending_triangles)
                    visit_triangle<SHADOWS, HAS_INSTANCES>(wave.scene, ray, traversal, stack);
            } while (popcount(__ballot_sync(ALL_LANES, traversal.pending_triangles)) >=
                     TRIANGLE_LANES);
        } while (popcount(__ballot_sync(ALL_LANES,
                                        has_nodes(traversal) || traversal.pending_triangles)) >
                 refill_threshold);
    }
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, TRACE_BLOCKS_PER_SM)
    trace_paths(const __grid_constant__ Wave wave) {
    trace<false>(wave);
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, TRACE_BLOCKS_PER_SM)
    trace_shadows(const __grid_constant__ Wave wave) {
    trace<true>(wave);
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    trace_pilot(const __grid_constant__ Wave wave) {
    if (USES(wave.scene, FEATURE_PAGE_COUNTS)) trace<false, true>(wave);
}

// Runs after `trace_paths`, in a scene with shapes, volumes or media.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    trace_data(const __grid_constant__ Wave wave) {
    uint index = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (!HAS_DATA || index >= path_count(wave)) return;
    Path path = load_path(wave, index);
    store_hit(wave, index, nearest_with_data(wave.scene, path, load_hit(wave, index)));
    if (!USES(wave.scene, FEATURE_MEDIA)) return;
    __stcs(wave.paths.throughputs + index, pack_float4(path.throughput, bits_to_float(path.pixel)));
    __stcs(wave.paths.media + index, path.medium);
}

// Runs before `trace_shadows`, in such a scene.
extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    dim_shadows(const __grid_constant__ Wave wave) {
    uint index = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (!HAS_DATA || index >= wave.counters->shadow_rays) return;
    Vec3 origin = vec3(__ldcs(wave.shadows.origins + index));
    float4 to_light = __ldcs(wave.shadows.to_lights + index);
    uint medium = USES(wave.scene, FEATURE_MEDIA) ? __ldcs(wave.shadows.media + index) : NONE;
    Vec3 visibility = visibility_through_data(wave.scene, origin, vec3(to_light), medium);
    store_shadow_radiance(wave, index, vec3(to_light),
                          load_shadow_radiance(wave, index) * visibility,
                          float_to_bits(to_light.w) & LIFTED);
}

extern "C" __global__ void __launch_bounds__(SHADE_THREADS)
    sort_hits(const __grid_constant__ Wave wave) {
    sort_by_shading(wave.scene, path_count(wave), wave.shading_order,
                    [&](uint index) { return load_hit(wave, index); });
}

template <bool GUIDED> FUNCTION void shade_wave(const Wave& wave) {
    uint place = blockIdx.x * SHADE_THREADS + threadIdx.x, count = path_count(wave);
    if (place - place % WARP_SIZE >= count) return;
    Path path;
    ShadowRay shadow;
    ShadeResult result = {};
    if (place < count) {
        uint index = __ldcs(wave.shading_order + place);
        path = load_path(wave, index);
        Hit hit = load_hit(wave, index);
        Tasks tasks = {wave.tasks, wave.task_count};
        Film film = wave_film(wave);
        Guide guide = GUIDED ? guide_of(wave.guides, path) : Guide{};
        if (!GUIDED) film.vertices = nullptr;
        if (GUIDED && bounce_count(path) > 0)
            path.importance = __ldcs(wave.paths.importances + index);
        result = shade_path(wave.scene, wave.sampling, guide, film, tasks, path, hit, shadow);
        if (wave.ray_counts) accumulate(wave.ray_counts + path.pixel, 1 + result.casts_shadow);
    }

    // One atomic for each warp reserves room in both queues, whose counters are adjacent.
    // One for each block would gain 4% or less.
    uint continuing_lanes = __ballot_sync(ALL_LANES, result.continues);
    uint shadow_lanes = __ballot_sync(ALL_LANES, result.casts_shadow);
    u64 queue_offsets = 0;
    if (threadIdx.x % WARP_SIZE == 0)
        queue_offsets = atomicAdd((u64*)wave.counters,
                                  (u64)popcount(shadow_lanes) << 32 | popcount(continuing_lanes));
    queue_offsets = __shfl_sync(ALL_LANES, queue_offsets, 0);
    if (result.continues) {
        uint slot = (uint)queue_offsets + lane_rank(continuing_lanes);
        store_path(wave, wave.survivors, slot, path);
        if (GUIDED) __stcs(wave.survivors.importances + slot, path.importance);
    }
    if (result.casts_shadow) {
        uint slot = (uint)(queue_offsets >> 32) + lane_rank(shadow_lanes);
        store_start(wave.shadows.origins, wave.shadows.bases, slot, shadow.start,
                    path.pixel | shadow.flags);
        store_shadow_radiance(wave, slot, shadow.to_light, shadow.radiance, shadow.start.is_lifted);
        if (USES(wave.scene, FEATURE_MEDIA)) __stcs(wave.shadows.media + slot, shadow.medium);
    }
}

// For waves without guides, which it makes 3% faster than `shade_guided` does.
extern "C" __global__ void __launch_bounds__(SHADE_THREADS, SHADE_BLOCKS_PER_SM)
    shade(const __grid_constant__ Wave wave) {
#ifndef SHADES_ONLY_GUIDED
    shade_wave<false>(wave);
#endif
}

extern "C" __global__ void __launch_bounds__(SHADE_THREADS, SHADE_BLOCKS_PER_SM)
    shade_guided(const __grid_constant__ Wave wave) {
    shade_wave<true>(wave);
}

DEFINE_KERNELS(RenderKernels);
