// The boundary of a solid dielectric (Walter et al., "Microfacet Models for Refraction", 2007).
// `eta` is the index beyond the surface over the index on the side of `wo`.
#pragma once
#include "material/ggx.h"

struct Fresnel {
    float reflectance, cos_refracted;
};

FUNCTION Fresnel fresnel(float cosine, float eta) {
    // eta times the refracted cosine, squared
    float squared = multiply_add(cosine, cosine, multiply_add(eta, eta, -1.0f));
    if (!(squared > 0.0f)) return {1.0f, 0.0f};
    float g = square_root(squared), scaled = square(eta) * cosine;
    return {0.5f * (square((cosine - g) / (cosine + g)) + square((scaled - g) / (scaled + g))),
            g / eta};
}

struct Bend {
    Vec3 direction;
    bool refracted;
};

// Reflects or refracts at one facet, in proportion to Fresnel's reflectance.
FUNCTION Bend sample_bend(Vec3 facet, Vec3 wo, float eta, float u) {
    float cosine = maximum(dot(wo, facet), 0.0f);
    Fresnel split = fresnel(cosine, eta);
    if (u < split.reflectance) return {reflect(wo, facet), false};
    float inverse = 1.0f / eta;
    return {multiply_add(facet, multiply_add(cosine, inverse, -split.cos_refracted), wo * -inverse),
            true};
}

struct GlassValue {
    // The value is of power; radiance that is refracted is also divided by eta squared.
    float value, pdf;
};

FUNCTION GlassValue rough_glass(Vec3 normal, Vec3 wo, Vec3 wi, float alpha, float eta) {
    float cos_i = dot(normal, wi);
    bool reflected = cos_i > 0.0f;
    Vec3 facet = normalize_or(multiply_add(wi, reflected ? 1.0f : eta, wo), normal);
    if (dot(facet, normal) < 0.0f) facet = -facet;
    float facet_o = dot(wo, facet), facet_i = dot(wi, facet);
    if (!(facet_o > 0.0f && facet_i * cos_i > 0.0f)) return {0.0f, 0.0f};
    Visibility seen = visibility(normal, facet, dot(normal, wo), absolute(cos_i), alpha);
    float reflectance = fresnel(facet_o, eta).reflectance;
    float pdf = reflected ? 0.25f * seen.density * reflectance
                          : seen.density * (1.0f - reflectance) * facet_o * -facet_i *
                                square(eta / multiply_add(facet_i, eta, facet_o));
    return {pdf * seen.unshadowed, pdf};
}
