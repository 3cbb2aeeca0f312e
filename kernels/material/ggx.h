// The GGX microfacet distribution, with Smith's height-correlated shadowing.
//
// Here and in the other lobes, directions are in scene space, `wo` and `wi` point away from the
// surface, the normal is on the side of `wo`, and `wm` is the microfacet normal. Values include the
// cosine of `wi`, since a clearcoat has its own normal. Pdfs are per solid angle.
#pragma once
#include "sampler.h"

// Below this alpha a lobe is perfectly smooth: a delta distribution.
constexpr float SMOOTH_ALPHA = 1e-3f;

FUNCTION float roughness_to_alpha(float roughness) {
    return square(roughness) < SMOOTH_ALPHA ? 0.0f : square(roughness);
}

FUNCTION float ggx_distribution(Vec3 normal, Vec3 wm, float alpha) {
    // The cross product keeps the sine's precision near the peak.
    float denominator =
        multiply_add(square(alpha), square(dot(normal, wm)), length_squared(cross(normal, wm)));
    return square(alpha * reciprocal(denominator)) * INVERSE_PI;
}

// cosine (1 + 2 Lambda)
FUNCTION float smith_term(float cosine, float alpha) {
    return square_root(mix(square(cosine), 1.0f, square(alpha)));
}

struct MicrofacetTerms {
    // The pdf of visible normals, divided by dot(wo, wm).
    float visible_pdf;
    // G2 / G1: the fraction of the microfacets visible from `wo` that are also visible from `wi`.
    float unshadowed;
};

FUNCTION MicrofacetTerms combine_terms(float distribution, float cos_o, float cos_i, float smith_o,
                                       float smith_i) {
    return {2.0f * distribution * reciprocal(cos_o + smith_o),
            cos_i * (cos_o + smith_o) * reciprocal(multiply_add(cos_i, smith_o, cos_o * smith_i))};
}

FUNCTION MicrofacetTerms microfacet_terms(Vec3 normal, Vec3 wm, float cos_o, float cos_i,
                                          float alpha) {
    return combine_terms(ggx_distribution(normal, wm, alpha), cos_o, cos_i,
                         smith_term(cos_o, alpha), smith_term(cos_i, alpha));
}

// Dupuy and Benyoub, "Sampling Visible GGX Normals with Spherical Caps", 2023.
// `alpha` is along the frame's x and y.
FUNCTION Vec3 sample_visible_normal(const Frame& frame, Vec3 wo, Vec2 alpha, Vec2 u) {
    Vec3 alpha_scale = {alpha.x, alpha.y, 1.0f};
    Vec3 view = normalize(to_local(frame, wo) * alpha_scale);
    Vec3 wm = (sample_spherical_cap(u, 1.0f + view.z) + view) * alpha_scale;
    return to_world(frame, normalize_or(wm, {0.0f, 0.0f, 1.0f}));
}

// The weight of F90 in Schlick's approximation.
FUNCTION float schlick_weight(float cosine) {
    float x = clamp01(1.0f - cosine);
    return square(square(x)) * x;
}

struct ReflectionEval {
    // `value` excludes the Fresnel term.
    float value, pdf, f90_weight;
};

FUNCTION ReflectionEval reflection_eval(MicrofacetTerms terms, float wo_dot_wm) {
    float pdf = 0.25f * terms.visible_pdf;
    return {pdf * terms.unshadowed, pdf, schlick_weight(wo_dot_wm)};
}

FUNCTION ReflectionEval evaluate_rough_reflection(Vec3 normal, Vec3 wo, Vec3 wi, float alpha) {
    float cos_i = dot(normal, wi);
    if (!(cos_i > 0.0f)) return {0.0f, 0.0f, 0.0f};
    Vec3 wm = normalize_or(wo + wi, normal);
    return reflection_eval(microfacet_terms(normal, wm, dot(normal, wo), cos_i, alpha),
                           dot(wo, wm));
}
