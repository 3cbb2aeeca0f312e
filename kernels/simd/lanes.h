// Vectors of 8 lanes with AVX2 and of 16 with AVX-512. A comparison gives all bits or none.
#pragma once
#include "compat.h"

#ifdef __AVX512BW__
constexpr uint SIMD_WIDTH = 16;
#define SIMD(name) _mm512_##name
#else
constexpr uint SIMD_WIDTH = 8;
#define SIMD(name) _mm256_##name
#endif

typedef float Floats __attribute__((vector_size(4 * SIMD_WIDTH)));
typedef int Ints __attribute__((vector_size(4 * SIMD_WIDTH)));
// As intrinsics take them.
typedef long long Longs __attribute__((vector_size(4 * SIMD_WIDTH)));

#ifdef __AVX512BW__

// A bit for each lane that is not zero.
FUNCTION uint lane_bits(Ints v) { return _mm512_test_epi32_mask((Longs)v, (Longs)v); }

// Moves the `lanes` to the front.
FUNCTION Ints compress(Ints v, uint lanes) {
    return (Ints)_mm512_mask_compress_epi32((Longs)v, lanes, (Longs)v);
}

// Four words from every fourth lane's address, starting with the lane `first`.
template <typename AddressOf> FUNCTION Floats load_rows(AddressOf address_of, uint first) {
    auto row = [&](uint lane) { return _mm_loadu_ps((const float*)address_of(first + lane)); };
    Floats rows = _mm512_mask_broadcast_f32x4(_mm512_castps128_ps512(row(0)), 0x00f0, row(4));
    return _mm512_mask_broadcast_f32x4(_mm512_mask_broadcast_f32x4(rows, 0x0f00, row(8)), 0xf000,
                                       row(12));
}

#else

FUNCTION uint lane_bits(Ints v) { return _mm256_movemask_ps((Floats)(v == 0)) ^ 0xff; }

struct CompressionTable {
    unsigned char members[256][8];
    constexpr CompressionTable() : members() {
        for (uint set = 0; set < 256; set++)
            for (uint lane = 0, rank = 0; lane < 8; rank += set >> lane++ & 1)
                members[set][rank] = lane;
    }
};
constexpr CompressionTable COMPRESSION;

FUNCTION Ints compress(Ints v, uint lanes) {
    __m128i members = _mm_loadl_epi64((const __m128i*)COMPRESSION.members[lanes]);
    return (Ints)_mm256_permutevar8x32_epi32((Longs)v, _mm256_cvtepu8_epi32(members));
}

template <typename AddressOf> FUNCTION Floats load_rows(AddressOf address_of, uint first) {
    return _mm256_loadu2_m128((const float*)address_of(first + 4), (const float*)address_of(first));
}

#endif

FUNCTION Floats multiply_add(Floats a, Floats b, Floats c) { return SIMD(fmadd_ps)(a, b, c); }
FUNCTION Floats minimum(Floats a, Floats b) { return SIMD(min_ps)(a, b); }
FUNCTION Floats maximum(Floats a, Floats b) { return SIMD(max_ps)(a, b); }
FUNCTION Floats absolute(Floats x) { return (Floats)((Ints)x & 0x7fffffff); }

FUNCTION Ints lane_numbers() {
    Ints numbers;
    for (uint lane = 0; lane < SIMD_WIDTH; lane++) numbers[lane] = lane;
    return numbers;
}

// Through memory, which is faster than taking a register apart.
FUNCTION uint lane_of(const Ints& v, uint lane) { return ((const volatile uint*)&v)[lane]; }

FUNCTION Floats byte_as_float(Floats words, int byte) {
    // A pick with its top bit set gives zero.
    Ints picks = lane_numbers() % 4 * 4 + (byte - 256);
    return SIMD(cvtepi32_ps)(SIMD(shuffle_epi8)((Longs)words, (Longs)picks));
}

// Of the low 24 bits.
FUNCTION Ints popcount(Ints x) {
    x -= x >> 1 & 0x555555;
    x = (x & 0x333333) + (x >> 2 & 0x333333);
    x = (x + (x >> 4)) & 0x0f0f0f;
    return (x + (x >> 8) + (x >> 16)) & 0xff;
}

// Four adjacent words of each lane.
struct Columns {
    Floats x, y, z, w;
};

// Faster than four gathers.
template <typename AddressOf> FUNCTION Columns load_columns(AddressOf address_of) {
    Floats a = load_rows(address_of, 0), b = load_rows(address_of, 1);
    Floats c = load_rows(address_of, 2), d = load_rows(address_of, 3);
    Floats low_ab = SIMD(unpacklo_ps)(a, b), low_cd = SIMD(unpacklo_ps)(c, d);
    Floats high_ab = SIMD(unpackhi_ps)(a, b), high_cd = SIMD(unpackhi_ps)(c, d);
    return {SIMD(shuffle_ps)(low_ab, low_cd, 0x44), SIMD(shuffle_ps)(low_ab, low_cd, 0xee),
            SIMD(shuffle_ps)(high_ab, high_cd, 0x44), SIMD(shuffle_ps)(high_ab, high_cd, 0xee)};
}

FUNCTION Floats difference_of_products(Floats a, Floats b, Floats c, Floats d) {
    Floats product = c * d;
    return multiply_add(a, b, -product) + multiply_add(-c, d, product);
}

FUNCTION Ints load_ints(const uint* from) {
    Ints v;
    __builtin_memcpy(&v, from, sizeof v);
    return v;
}

// It overwrites a whole vector's width.
FUNCTION void store_compressed(uint* to, Ints v, uint lanes) {
    v = compress(v, lanes);
    __builtin_memcpy(to, &v, sizeof v);
}
