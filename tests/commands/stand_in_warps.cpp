// Runs the kernels of `entry_cuda.cu` on the CPU, for the stand-in. The threads of a block are
// coroutines. A warp's take turns from one warp operation to the next, and warps from one barrier to
// the next.
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <algorithm>

#define SCENE_FEATURES (~(FEATURE_PAGES | FEATURE_PAGE_COUNTS))

namespace {

using std::max, std::min;

#include "compat.h"

struct Float4 {
    float x, y, z, w;
};
struct Float2 {
    float x, y;
};
struct Uint2 {
    uint x, y;
};
typedef Float4 float4;
typedef Float2 float2;
typedef Uint2 uint2;
#define make_float4(...) (float4{__VA_ARGS__})
#define make_float2(...) (float2{__VA_ARGS__})
#define make_uint2(...) (uint2{__VA_ARGS__})
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static thread_local
#define __ffs __builtin_ffs
#define __saturatef clamp01
// The box test's only one.
#define asm(...)                                                                                   \
    quantized = float_to_bits(PLANE_BIAS) + 128 * (words[child / 4] >> 8 * (child % 4) & 0xff)

template <typename T> T __ldcs(const T* address) { return *address; }
template <typename T> void __stcs(T* address, T value) { *address = value; }
template <typename T> T atomicAdd(T* sum, T amount) { return (*sum += amount) - amount; }

constexpr uint LANES = 32, STACK_BYTES = 1 << 17;
thread_local struct { uint x; } threadIdx, blockIdx, gridDim;
thread_local ucontext_t scheduler, *threads;
thread_local uint finished_lanes, waiting_lanes;
// What the lanes have given to the last warp operation, and are giving to the next.
thread_local u64 given[LANES], giving[LANES];

const u64* exchange(u64 value) {
    giving[threadIdx.x % LANES] = value;
    swapcontext(&threads[threadIdx.x], &scheduler);
    return given;
}

void __syncthreads() {
    waiting_lanes |= 1u << threadIdx.x % LANES;
    exchange(0);
}

uint lanes_that_gave(const u64* values, u64 wanted) {
    uint mask = 0;
    for (uint lane = 0; lane < LANES; lane++) mask |= (uint)(values[lane] == wanted) << lane;
    return mask;
}

uint __ballot_sync(uint, bool vote) { return lanes_that_gave(exchange(vote), true); }
uint __match_any_sync(uint, uint value) { return lanes_that_gave(exchange(value), value); }
bool __all_sync(uint all, bool vote) { return __ballot_sync(all, vote) == all; }
template <typename T> T __shfl_sync(uint, T value, uint lane) { return exchange(value)[lane]; }
u64 __shfl_down_sync(uint, u64 value, uint by) {
    return exchange(value)[(threadIdx.x + by) % LANES];
}

#include "entry_cuda.cu"

thread_local void (*running)(Wave);
thread_local const Wave* argument;

void run_thread() {
    running(*argument);
    finished_lanes |= 1u << threadIdx.x % LANES;
}

// Runs it to its end, or else to a barrier.
bool finish_warp(uint first_thread) {
    finished_lanes = waiting_lanes = 0;
    for (; !(finished_lanes | waiting_lanes); memcpy(given, giving, sizeof given))
        for (threadIdx.x = first_thread; threadIdx.x < first_thread + LANES; threadIdx.x++)
            swapcontext(&scheduler, &threads[threadIdx.x]);
    // A GPU would hang on a warp operation that some lanes have left.
    if (finished_lanes != ALL_LANES && waiting_lanes != ALL_LANES) abort();
    return finished_lanes;
}

void run_block(uint thread_count, char* stacks) {
    for (uint thread = 0; thread < thread_count; thread++) {
        getcontext(&threads[thread]);
        threads[thread].uc_stack = {stacks + thread * STACK_BYTES, 0, STACK_BYTES};
        threads[thread].uc_link = &scheduler;
        makecontext(&threads[thread], run_thread, 0);
    }
    uint finished = 0;
    while (!finished)
        for (uint first = 0; first < thread_count; first += LANES)
            finished += LANES * finish_warp(first);
    // Or on a barrier that some warps have.
    if (finished != thread_count) abort();
}

} // namespace

// Returns whether there is a kernel of this name.
bool launch_in_warps(const char* name, unsigned blocks, unsigned thread_count, const void* wave) {
    running = nullptr;
#define FIND(kernel)                                                                               \
    if (!strcmp(name, #kernel)) running = kernel;
    FIND(generate)
    FIND(trace_paths) FIND(trace_data) FIND(sort_hits) FIND(shade) FIND(shade_guided)
        FIND(dim_shadows) FIND(trace_shadows) if (!running) return false;
    argument = (const Wave*)wave;
    char* stacks = (char*)malloc(thread_count * STACK_BYTES);
    threads = (ucontext_t*)malloc(thread_count * sizeof *threads);
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) run_block(thread_count, stacks);
    free(threads);
    free(stacks);
    return true;
}
