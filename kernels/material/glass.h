// The boundary of a solid dielectric (Walter et al., "Microfacet Models for Refraction", 2007).
// `eta` is the relative IOR: that of the far side divided by that of the side of `wo`.
#pragma once
#include "material/ggx.h"

struct Fresnel {
    float reflectance, cos_refracted;
};

FUNCTION Fresnel fresnel_dielectric(float cosine, float eta) {
    // eta times the refracted cosine, squared
    float squared = multiply_add(cosine, cosine, multiply_add(eta, eta, -1.0f));
    if (!(squared > 0.0f)) return {1.0f, 0.0f};
    float g = square_root(squared), scaled = square(eta) * cosine;
    return {0.5f * (square((cosine - g) / (cosine + g)) + square((scaled - g) / (scaled + g))),
            g / eta};
}

struct DielectricSample {
    Vec3 direction;
    bool refracted;
};

// Reflects or refracts at one microfacet, in proportion to the Fresnel reflectance.
FUNCTION DielectricSample sample_dielectric(Vec3 wm, Vec3 wo, float eta, float u) {
    float cosine = maximum(dot(wo, wm), 0.0f);
    Fresnel fresnel = fresnel_dielectric(cosine, eta);
    if (u < fresnel.reflectance) return {reflect(wo, wm), false};
    float inverse = 1.0f / eta;
    return {multiply_add(wm, multiply_add(cosine, inverse, -fresnel.cos_refracted), wo * -inverse),
            true};
}

struct DielectricEval {
    // `value` omits the factor 1 / eta^2 for refracted radiance, which is in `Bsdf::glass_tint`.
    float value, pdf;
};

FUNCTION DielectricEval evaluate_rough_dielectric(Vec3 normal, Vec3 wo, Vec3 wi, float alpha,
                                                  float eta) {
    float cos_i = dot(normal, wi);
    bool reflected = cos_i > 0.0f;
    Vec3 wm = normalize_or(multiply_add(wi, reflected ? 1.0f : eta, wo), normal);
    if (dot(wm, normal) < 0.0f) wm = -wm;
    float wo_dot_wm = dot(wo, wm), wi_dot_wm = dot(wi, wm);
    if (!(wo_dot_wm > 0.0f && wi_dot_wm * cos_i > 0.0f)) return {0.0f, 0.0f};
    MicrofacetTerms terms = microfacet_terms(normal, wm, dot(normal, wo), absolute(cos_i), alpha);
    float reflectance = fresnel_dielectric(wo_dot_wm, eta).reflectance;
    float pdf = reflected ? 0.25f * terms.visible_pdf * reflectance
                          : terms.visible_pdf * (1.0f - reflectance) * wo_dot_wm * -wi_dot_wm *
                                square(eta / multiply_add(wi_dot_wm, eta, wo_dot_wm));
    return {pdf * terms.unshadowed, pdf};
}
