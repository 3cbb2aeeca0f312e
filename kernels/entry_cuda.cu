// The kernels for the GPU: a wavefront. Each wave tops the pool up with camera rays, traces every
// path's ray, shades the hits into the other half of the pool, and traces the shadow rays.
#include "geometry/traversal.h"
#include "path.h"
#include "box_test_cuda.h"

constexpr uint WARP = 32, ALL_LANES = 0xffffffffu;
// Mirrored in src/device/cuda/wavefront.rs.
constexpr uint BLOCK = 128;

// Tuned on an H200: see docs/performance.md.
constexpr uint TRACE_BLOCKS_PER_SM = 9, SHADE_BLOCKS_PER_SM = 7;
// A warp fetches new rays when this many lanes are idle.
constexpr uint REFILL_LANES = 8;
// A warp keeps testing triangles while this many lanes have some.
constexpr uint TRIANGLE_LANES = 10;
// A warp reserves this many rays at once.
constexpr uint RAY_BATCH = 64;
// This many samples of a pixel lie side by side, so that a warp's camera rays take the same way.
// With thousands, the whole GPU would queue to add to the sums of a few pixels.
constexpr uint SAMPLE_RUN = 64;

// Paths by field, so that a warp reads and writes whole lines.
struct Paths {
    float4* origins;
    float4* directions;
    float4* throughputs;
    uint2* contexts;
    uint* media;
};

struct ShadowRays {
    float4* origins;
    float4* reaches;
    float2* radiances;
};

// Mirrored by `Wave` in src/device/cuda/wavefront.rs.
struct Wave {
    Paths paths, survivors;
    ShadowRays shadows;
    uint* hits;
    u64* sums;
    // For each pixel; null if nobody asked.
    u64* ray_counts;
    const KernelTask* tasks;
    WaveCounters* counters;
    uint task_count;
    // The pool holds `path_count` paths. The last `new_paths` start here, from `first_new_path` on.
    uint path_count, new_paths, first_new_path;
    Scene scene;
    Sampling sampling;
};

FUNCTION Vec3 vec3(float4 v) { return {v.x, v.y, v.z}; }
FUNCTION float4 with(Vec3 v, float w) { return make_float4(v.x, v.y, v.z, w); }
FUNCTION uint lanes_below(uint lanes) {
    return count_bits(lanes & ((1u << threadIdx.x % WARP) - 1));
}

FUNCTION Film film_of(const Wave& wave) {
    return {wave.sums, wave.sampling.channels, &wave.counters->non_finite};
}

// The pool is streamed past the caches, which are better spent on the tree.
FUNCTION void store_path(const Paths& paths, uint index, const Path& path) {
    __stcs(paths.origins + index, with(path.origin, float_of(path.progress)));
    __stcs(paths.directions + index, with(path.direction, path.pdf));
    __stcs(paths.throughputs + index, with(path.throughput, float_of(path.pixel)));
    __stcs(paths.contexts + index, make_uint2(path.pixel_seed, path.packed_normal));
    if (USES(, FEATURE_ABSORPTION)) __stcs(paths.media + index, path.medium);
}

FUNCTION Path load_path(const Paths& paths, uint index) {
    float4 origin = __ldcs(paths.origins + index), direction = __ldcs(paths.directions + index);
    float4 throughput = __ldcs(paths.throughputs + index);
    uint2 context = __ldcs(paths.contexts + index);
    uint medium = USES(, FEATURE_ABSORPTION) ? __ldcs(paths.media + index) : NONE;
    return {vec3(origin), vec3(direction),   vec3(throughput),
            direction.w,  bits_of(origin.w), bits_of(throughput.w),
            context.x,    context.y,         medium};
}

// A task's paths go in rounds, each with one run of samples for every pixel.
extern "C" __global__ void __launch_bounds__(BLOCK) generate(const __grid_constant__ Wave wave) {
    uint index = blockIdx.x * BLOCK + threadIdx.x;
    if (index >= wave.new_paths) return;
    uint number = wave.first_new_path + index, low = 0, high = wave.task_count;
    while (high - low > 1) {
        uint middle = (low + high) / 2;
        if (wave.tasks[middle].first_path <= number)
            low = middle;
        else
            high = middle;
    }
    const KernelTask& task = wave.tasks[low];
    number -= task.first_path;
    uint first_turn = number / (task.pixel_count * SAMPLE_RUN) * SAMPLE_RUN;
    uint run = min(SAMPLE_RUN, task.paths_per_pixel - first_turn);
    number -= first_turn * task.pixel_count;
    Path path = start_path(wave.sampling, task, number / run, first_turn + number % run);
    store_path(wave.paths, wave.path_count - wave.new_paths + index, path);
}

template <bool SHADOWS> FUNCTION void finish_ray(const Wave& wave, uint index, uint triangle) {
    if (!SHADOWS) {
        __stcs(wave.hits + index, triangle);
    } else if (triangle == NONE) {
        float2 rest = __ldcs(wave.shadows.radiances + index);
        Vec3 radiance = {__ldcs(&wave.shadows.reaches[index].w), rest.x, rest.y};
        uint pixel = bits_of(__ldcs(&wave.shadows.origins[index].w));
        add_radiance(wave.scene, film_of(wave), pixel, radiance);
    }
}

// Persistent warps: lanes whose rays are done take new ones while the others walk on.
template <bool SHADOWS> FUNCTION void trace(const Wave& wave) {
    Siblings stack[MAX_TREE_DEPTH];
    const float4* origins = SHADOWS ? wave.shadows.origins : wave.paths.origins;
    const float4* directions = SHADOWS ? wave.shadows.reaches : wave.paths.directions;
    uint* cursor = SHADOWS ? &wave.counters->next_shadow_ray : &wave.counters->next_path;
    uint count = SHADOWS ? wave.counters->shadow_rays : wave.path_count;

    Ray ray;
    Walk walk = {};
    uint index = NONE, next = 0;
    while (true) {
        bool is_idle = !has_nodes(walk) && !walk.pending_triangles;
        if (is_idle && index != NONE) finish_ray<SHADOWS>(wave, index, walk.triangle);
        uint idle = __ballot_sync(ALL_LANES, is_idle);
        // The warp owns the rays from `next` to the end of that batch.
        uint left = -next % RAY_BATCH, wanted = count_bits(idle), rank = lanes_below(idle);
        uint mine = next + rank;
        next += wanted;
        if (wanted > left) {
            uint batch = threadIdx.x % WARP == 0 ? atomicAdd(cursor, RAY_BATCH) : 0;
            batch = __shfl_sync(ALL_LANES, batch, 0) - left;
            if (rank >= left) mine = batch + rank;
            next = batch + wanted;
        }
        if (is_idle) {
            index = mine < count ? mine : NONE;
            if (index != NONE) {
                ray = ray_from(vec3(__ldcs(origins + index)), vec3(__ldcs(directions + index)));
                walk = start_walk(SHADOWS ? 1.0f : FAR_AWAY);
            }
        }
        if (__all_sync(ALL_LANES, index == NONE)) return;

        uint enough = next < count ? WARP - REFILL_LANES : 0;
        do {
            if (!walk.pending_triangles && has_nodes(walk))
                visit_node(wave.scene, ray, walk, stack);
            do {
                if (walk.pending_triangles) visit_triangle<SHADOWS>(wave.scene, ray, walk);
            } while (count_bits(__ballot_sync(ALL_LANES, walk.pending_triangles)) >=
                     TRIANGLE_LANES);
        } while (count_bits(__ballot_sync(ALL_LANES, has_nodes(walk) || walk.pending_triangles)) >
                 enough);
    }
}

extern "C" __global__ void __launch_bounds__(BLOCK, TRACE_BLOCKS_PER_SM)
    trace_paths(const __grid_constant__ Wave wave) {
    trace<false>(wave);
}

extern "C" __global__ void __launch_bounds__(BLOCK, TRACE_BLOCKS_PER_SM)
    trace_shadows(const __grid_constant__ Wave wave) {
    trace<true>(wave);
}

extern "C" __global__ void __launch_bounds__(BLOCK, SHADE_BLOCKS_PER_SM)
    shade(const __grid_constant__ Wave wave) {
    uint index = blockIdx.x * BLOCK + threadIdx.x;
    Path path;
    ShadowRay shadow;
    Outcome outcome = {};
    if (index < wave.path_count) {
        path = load_path(wave.paths, index);
        uint hit = __ldcs(wave.hits + index);
        outcome = advance(wave.scene, wave.sampling, film_of(wave), path, hit, shadow);
        if (wave.ray_counts) add_to(wave.ray_counts + path.pixel, 1 + outcome.casts_shadow);
    }

    // One atomic for each warp reserves room in both queues, whose counters are adjacent.
    uint going_on = __ballot_sync(ALL_LANES, outcome.goes_on);
    uint casting = __ballot_sync(ALL_LANES, outcome.casts_shadow);
    u64 starts = 0;
    if (threadIdx.x % WARP == 0)
        starts =
            atomicAdd((u64*)wave.counters, (u64)count_bits(casting) << 32 | count_bits(going_on));
    starts = __shfl_sync(ALL_LANES, starts, 0);
    if (outcome.goes_on) store_path(wave.survivors, (uint)starts + lanes_below(going_on), path);
    if (outcome.casts_shadow) {
        uint slot = (uint)(starts >> 32) + lanes_below(casting);
        __stcs(wave.shadows.origins + slot, with(shadow.origin, float_of(path.pixel)));
        __stcs(wave.shadows.reaches + slot, with(shadow.reach, shadow.radiance.x));
        __stcs(wave.shadows.radiances + slot, make_float2(shadow.radiance.y, shadow.radiance.z));
    }
}
