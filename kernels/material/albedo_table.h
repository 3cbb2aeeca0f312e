// How much light one bounce on rough facets returns. What is missing would have bounced again, and
// is put back by scaling (Turquin, "Practical Multiple Scattering Compensation", 2019).
//
// A table holds pairs, by roughness and then by the square root of the view's cosine. Table 0 is
// for reflection: the weights of the head-on and of the grazing reflectance. Each further table is
// for glass of one index: the albedo from outside and from inside.
#pragma once
#include "material/glass.h"
#include "scene.h"

FUNCTION Vec2 mix(Vec2 a, Vec2 b, float t) { return {mix(a.x, b.x, t), mix(a.y, b.y, t)}; }

FUNCTION Vec2 look_up_albedo(const Scene& scene, uint table, float roughness, float cosine) {
    constexpr float LAST = (TABLE_SIZE - 1) * BELOW_ONE;
    float row = roughness * LAST, column = square_root(saturate_unit(cosine)) * LAST;
    const Vec2* cell = array_at<Vec2>(scene, scene.header.albedo_tables) +
                       (table * TABLE_SIZE + (uint)row) * TABLE_SIZE + (uint)column;
    float across = column - round_down(column);
    return mix(mix(cell[0], cell[1], across), mix(cell[TABLE_SIZE], cell[TABLE_SIZE + 1], across),
               row - round_down(row));
}

FUNCTION Vec2 reflection_albedo(const Scene& scene, float roughness, float cosine) {
    if (alpha_of(roughness) > 0.0f) return look_up_albedo(scene, 0, roughness, cosine);
    return {1.0f - schlick_weight(cosine), schlick_weight(cosine)};
}

// The share of the light that leaves along `wi` unshadowed, if that is on the side expected.
FUNCTION float escaping(Vec3 wo, Vec3 wi, bool below, float alpha) {
    Vec3 normal = {0.0f, 0.0f, 1.0f};
    float cos_i = below ? -wi.z : wi.z;
    return cos_i > 0.0f ? visibility(normal, normal, wo.z, cos_i, alpha).unshadowed : 0.0f;
}

FUNCTION float escaping_glass(Vec3 wo, Vec3 facet, float alpha, float eta) {
    float reflectance = fresnel(maximum(dot(wo, facet), 0.0f), eta).reflectance;
    Bend bent = sample_bend(facet, wo, eta, BELOW_ONE);
    return mix(escaping(wo, bent.direction, bent.refracted, alpha),
               escaping(wo, reflect(wo, facet), false, alpha), reflectance);
}

// One cell of a table. An `ior` of zero asks for the table of reflection.
FUNCTION Vec2 integrate_albedo(uint row, uint column, float ior) {
    constexpr uint SAMPLES = 512;
    float alpha = maximum(square((float)row / (TABLE_SIZE - 1)), SMOOTH_ALPHA);
    float cosine = maximum(square((float)column / (TABLE_SIZE - 1)), 1e-4f);
    Vec3 wo = {safe_root(1.0f - square(cosine)), 0.0f, cosine};
    Vec2 sum = {0.0f, 0.0f};
    for (uint i = 0; i < SAMPLES; i++) {
        Vec3 facet =
            sample_visible_facet(frame_around({0.0f, 0.0f, 1.0f}), wo, alpha, sample_pair(0, i, 0));
        if (ior > 0.0f) {
            sum.x += escaping_glass(wo, facet, alpha, ior);
            sum.y += escaping_glass(wo, facet, alpha, 1.0f / ior);
        } else {
            float escaped = escaping(wo, reflect(wo, facet), false, alpha);
            sum.x += escaped * (1.0f - schlick_weight(dot(wo, facet)));
            sum.y += escaped * schlick_weight(dot(wo, facet));
        }
    }
    return {sum.x / SAMPLES, sum.y / SAMPLES};
}
