// What differs between the GPU and the CPU. Every operation here gives the same bits on both,
// except `approximate_inverse`. Only box tests use that, and their padding covers its error.
#pragma once

typedef unsigned int uint;
typedef unsigned long long u64;

#ifdef __CUDACC__

#define FUNCTION static __device__ __forceinline__
// For code that seldom runs but has many call sites.
#define NOINLINE_FUNCTION static __device__ __noinline__
// For code that few scenes use. The GPU compiles it out of the others, and the CPU calls it.
#define OPTIONAL_FUNCTION FUNCTION
// NVRTC has no <stddef.h>.
#define OFFSET_OF(type, field) __INTADDR__(&((type*)0)->field)
// The GPU's kernels are compiled for one scene's features, so these tests cost nothing. Only the
// general kernels, which serve any scene, look at its features.
#define FIXED_FEATURES (SCENE_FEATURES & FEATURE_GENERAL ? ~SHADING_FEATURES : ~0ull)
#define USES(scene, feature)                                                                       \
    ((SCENE_FEATURES & (feature) & (FIXED_FEATURES | (scene).features)) != 0)

typedef float4 Float4;
typedef float2 Float2;
typedef uint2 Uint2;
typedef uint4 Words;
FUNCTION u64 load_word(const u64* address) { return __ldg(address); }
FUNCTION Words load_words(const void* address) { return __ldg((const uint4*)address); }
template <typename T> FUNCTION T load_struct(const T* address) {
    T value;
    for (uint i = 0; i < sizeof(T) / 16; i++)
        ((Words*)&value)[i] = load_words((const Words*)address + i);
    return value;
}
FUNCTION uint float_to_bits(float x) { return __float_as_uint(x); }
FUNCTION float bits_to_float(uint bits) { return __uint_as_float(bits); }
FUNCTION float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
FUNCTION float absolute(float x) { return fabsf(x); }
FUNCTION float round_down(float x) { return floorf(x); }
FUNCTION float approximate_inverse(float x) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
    return inverse;
}
// 1 / x, with subnormal numbers flushed to zero. The compiler's division and square root branch to
// a call for rare arguments, which would slow shading by a sixth. In these two, a step of Newton's
// method rounds the hardware's estimate correctly.
FUNCTION float reciprocal(float x) {
    float estimate = approximate_inverse(x), error;
    asm("fma.rn.ftz.f32 %0, %1, %2, 0f3f800000;" : "=f"(error) : "f"(-x), "f"(estimate));
    // The error is NaN for zero and infinity.
    return fmaf(estimate, fminf(error, 1.0f), estimate);
}
FUNCTION float square_root(float x) {
    // The error of so small a number would underflow.
    bool is_tiny = x < 0x1p-100f;
    if (is_tiny) x *= 0x1p64f;
    float inverse;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
    float estimate = x * inverse, error = fmaf(-estimate, estimate, x);
    float root = fmaf(error, 0.5f * inverse, estimate);
    if (error != error) asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(x));
    return is_tiny ? root * 0x1p-32f : root;
}
FUNCTION uint popcount(uint x) { return __popc(x); }
FUNCTION uint reverse_bits(uint x) { return __brev(x); }
FUNCTION void accumulate(u64* sum, u64 amount) { atomicAdd(sum, amount); }
// Leaves `sum` at `limit` or above once it has reached that. Small amounts do not wait for the
// atomic's answer: a task has at most 2^25 for one sum, which cannot wrap it. Large ones can wrap
// it for a moment, but the thread that does so sets it back.
FUNCTION void accumulate_up_to(u64* sum, u64 amount, u64 limit) {
    constexpr u64 SMALL = 1ull << 36;
    // A second `atomicAdd` would be merged with the one below, and wait like it.
    if (amount < SMALL)
        asm volatile("red.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(sum)),
                     "l"(amount));
    else if (atomicAdd(sum, amount) >= limit - amount)
        atomicExch(sum, limit);
}
FUNCTION void raise_to(u64* value, u64 other) { atomicMax(value, other); }
FUNCTION void increment(uint* counter) { atomicAdd(counter, 1u); }
// Each of these returns the old value.
FUNCTION uint fetch_add(uint* counter, uint amount) { return atomicAdd(counter, amount); }
FUNCTION uint fetch_minimum(uint* value, uint other) { return atomicMin(value, other); }
FUNCTION uint compare_and_swap(uint* value, uint expected, uint replacement) {
    return atomicCAS(value, expected, replacement);
}
FUNCTION uint thread_in_block() { return threadIdx.x; }

#else

#define FUNCTION static inline __attribute__((always_inline, unused))
#define NOINLINE_FUNCTION static __attribute__((noinline))
#define OPTIONAL_FUNCTION static __attribute__((noinline, unused))
#define OFFSET_OF(type, field) __builtin_offsetof(type, field)
// Only the tests' stand-in for a GPU reads pages on the CPU.
#ifndef SCENE_FEATURES
#define SCENE_FEATURES (~(FEATURE_PAGES | FEATURE_PAGE_COUNTS))
#endif
#define USES(scene, feature) (((scene).features & SCENE_FEATURES & (feature)) != 0)

// Only the GPU's pool of paths has these.
struct Float4;
struct Float2;
struct Uint2;
struct Words {
    uint x, y, z, w;
};
FUNCTION u64 load_word(const u64* address) { return *address; }
FUNCTION Words load_words(const void* address) { return *(const Words*)address; }
template <typename T> FUNCTION const T& load_struct(const T* address) { return *address; }
FUNCTION uint float_to_bits(float x) {
    uint bits;
    __builtin_memcpy(&bits, &x, sizeof bits);
    return bits;
}
FUNCTION float bits_to_float(uint bits) {
    float x;
    __builtin_memcpy(&x, &bits, sizeof x);
    return x;
}
FUNCTION float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
FUNCTION float square_root(float x) { return __builtin_sqrtf(x); }
FUNCTION float absolute(float x) { return __builtin_fabsf(x); }
FUNCTION float round_down(float x) { return __builtin_floorf(x); }
FUNCTION float approximate_inverse(float x) { return 1.0f / x; }
FUNCTION float reciprocal(float x) {
    // Whether it lies outside 2^-126 to 2^126, of either sign.
    bool is_flushed = 2 * (float_to_bits(x) - float_to_bits(0x1p-126f)) > 252u << 24;
    if (__builtin_expect(is_flushed, false)) x *= absolute(x) < 1.0f ? 0.0f : __builtin_inff();
    return 1.0f / x;
}
FUNCTION uint popcount(uint x) { return __builtin_popcount(x); }
FUNCTION uint reverse_bits(uint x) {
    x = (x >> 1 & 0x55555555u) | (x & 0x55555555u) << 1;
    x = (x >> 2 & 0x33333333u) | (x & 0x33333333u) << 2;
    return __builtin_bswap32((x >> 4 & 0x0f0f0f0fu) | (x & 0x0f0f0f0fu) << 4);
}
// No atomics are needed, since only one thread writes to a pixel or to a copy of training sums.
FUNCTION void accumulate(u64* sum, u64 amount) { *sum += amount; }
FUNCTION void accumulate_up_to(u64* sum, u64 amount, u64 limit) {
    *sum = *sum + amount < limit ? *sum + amount : limit;
}
FUNCTION void raise_to(u64* value, u64 other) { *value = other > *value ? other : *value; }
FUNCTION void increment(uint* counter) { ++*counter; }
FUNCTION uint fetch_add(uint* counter, uint amount) { return (*counter += amount) - amount; }
FUNCTION uint compare_and_swap(uint* value, uint expected, uint replacement) {
    uint old = *value;
    if (old == expected) *value = replacement;
    return old;
}
FUNCTION uint fetch_minimum(uint* value, uint other) {
    return compare_and_swap(value, other < *value ? *value : other, other);
}
FUNCTION uint thread_in_block() { return 0; }

#endif
