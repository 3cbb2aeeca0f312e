// Moves a light sample's two random numbers toward those that have brought light to a cell. So it
// learns shadows, windows and textures of any kind of light, and MIS need not know of it.
#pragma once
#include "sampler.h"
#include "scene.h"

struct WarpedNumbers {
    Vec2 u;
    float pdf;
    uint bin;
};

// Draws one of `COUNT` even steps, whose chances start at `start_of` in 256ths.
template <uint COUNT, typename StartOf>
FUNCTION uint warp_number(float& u, float& pdf, StartOf start_of) {
    float scaled = u * 256.0f;
    uint step = 0, start = 0, end = 256;
    for (uint i = 1; i < COUNT; i++) {
        uint next = start_of(i);
        if (next <= (uint)scaled)
            step = i, start = next;
        else if (next < end)
            end = next;
    }
    float width = (float)(end - start);
    u = minimum(((float)step + (scaled - (float)start) * reciprocal(width)) * (1.0f / COUNT),
                ONE_MINUS_EPSILON);
    pdf *= width * (COUNT / 256.0f);
    return step;
}

FUNCTION WarpedNumbers warp_light_numbers(const LightBins& bins, Vec2 u) {
    float pdf = 1.0f;
    uint column =
        warp_number<LIGHT_COLUMNS>(u.x, pdf, [&](uint i) { return bins.columns[i] & 0xff; });
    // Indexing would take the bins out of a GPU's registers.
    uint rows = bins.columns[0];
    for (uint i = 1; i < LIGHT_COLUMNS; i++) rows = i == column ? bins.columns[i] : rows;
    uint row = warp_number<LIGHT_ROWS>(u.y, pdf, [&](uint i) { return rows >> 8 * i & 0xff; });
    return {u, pdf, column * LIGHT_ROWS + row};
}
