// What both of the GPU's programs have.
#pragma once
#include "checksum.h"
#include "scene.h"

constexpr uint WARP_SIZE = 32, ALL_LANES = 0xffffffffu;

// How many of the lanes in the mask `lanes` come before this one.
FUNCTION uint lane_rank(uint lanes) {
    return popcount(lanes & ((1u << threadIdx.x % WARP_SIZE) - 1));
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)
    checksum(const __grid_constant__ ChecksumRanges all) {
    for (uint slot = 0; slot < all.range_count; slot++) {
        WordRange range = all.ranges[slot];
        u64 sum = 0, stride = (u64)gridDim.x * BLOCK_THREADS;
#pragma unroll 4
        for (u64 i = blockIdx.x * BLOCK_THREADS + threadIdx.x; i < range.count; i += stride)
            sum += checksum_term(__ldcs(range.words + i), range.first_index + i);
        for (uint lanes = WARP_SIZE / 2; lanes > 0; lanes /= 2)
            sum += __shfl_down_sync(ALL_LANES, sum, lanes);
        if (threadIdx.x % WARP_SIZE == 0 && sum) atomicAdd(all.sums + slot, sum);
    }
}

// The kernel NAME, which calls NAME_at for each index below its argument's count. Such functions
// use no barriers or warp operations, so the tests run them on the CPU.
#define DEFINE_INDEX_KERNEL(name, Argument)                                                        \
    extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)                                    \
        name(const __grid_constant__ Argument argument) {                                          \
        uint index = blockIdx.x * BLOCK_THREADS + threadIdx.x;                                     \
        if (index < argument.count) name##_at(argument, index);                                    \
    }

// Fails to compile unless a kernel that the host launches exists and takes the right argument.
template <typename Argument> __device__ char kernel_takes(void (*)(Argument));
#define CHECK_KERNEL(name, Argument) static_assert(sizeof(kernel_takes<Argument>(name)));

#define DEFINE_KERNELS(table) LIST_##table(CHECK_KERNEL, DEFINE_INDEX_KERNEL) static_assert(true)
