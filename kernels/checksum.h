// A checksum of 64-bit words whose terms may be added in any order, so that a GPU can sum it.
#pragma once
#include "compat.h"

// One-to-one in `word`, so a change within one word always changes the sum. Changes in several
// cancel only by chance.
FUNCTION u64 checksum_term(u64 word, u64 index) {
    constexpr u64 GOLDEN_RATIO = 0x9e3779b97f4a7c15ull, ODD_MULTIPLIER = 0xd6e8feb86659fd93ull;
    u64 mixed = ((word ^ word >> 32) + (index + 1) * GOLDEN_RATIO) * ODD_MULTIPLIER;
    return mixed ^ mixed >> 29;
}
