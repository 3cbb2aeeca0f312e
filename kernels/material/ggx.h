// The GGX microfacet distribution, with Smith's height-correlated shadowing.
//
// Here and in the other lobes, directions are in scene space, `wo` and `wi` point away from the
// surface, and the normal is on the side of `wo`. Values include the cosine of `wi`, since a
// clearcoat has its own normal. Densities are per solid angle.
#pragma once
#include "sampler.h"

// Below this alpha a lobe is a perfect mirror or window.
constexpr float SMOOTH_ALPHA = 1e-3f;

FUNCTION float alpha_of(float roughness) {
    return square(roughness) < SMOOTH_ALPHA ? 0.0f : square(roughness);
}

FUNCTION float facet_density(Vec3 normal, Vec3 facet, float alpha) {
    // The cross product keeps the sine's precision near the peak.
    float spread = multiply_add(square(alpha), square(dot(normal, facet)),
                                length_squared(cross(normal, facet)));
    return square(alpha / spread) * INVERSE_PI;
}

// cosine (1 + 2 Lambda)
FUNCTION float smith_term(float cosine, float alpha) {
    return square_root(mix(square(cosine), 1.0f, square(alpha)));
}

struct Visibility {
    // The density of visible facets over the cosine between `wo` and the facet.
    float density;
    // The share of the facets seen from `wo` that `wi` sees too.
    float unshadowed;
};

FUNCTION Visibility visibility(Vec3 normal, Vec3 facet, float cos_o, float cos_i, float alpha) {
    float smith_o = smith_term(cos_o, alpha), smith_i = smith_term(cos_i, alpha);
    return {2.0f * facet_density(normal, facet, alpha) / (cos_o + smith_o),
            cos_i * (cos_o + smith_o) / multiply_add(cos_i, smith_o, cos_o * smith_i)};
}

// Dupuy and Benyoub, "Sampling Visible GGX Normals with Spherical Caps", 2023.
FUNCTION Vec3 sample_visible_facet(const Frame& frame, Vec3 wo, float alpha, Vec2 u) {
    Vec3 stretching = {alpha, alpha, 1.0f};
    Vec3 view = normalize(to_local(frame, wo) * stretching);
    Vec3 facet = (sample_cap(u, 1.0f + view.z) + view) * stretching;
    return to_world(frame, normalize_or(facet, {0.0f, 0.0f, 1.0f}));
}

// The weight of the grazing reflectance in Schlick's approximation.
FUNCTION float schlick_weight(float cosine) {
    float x = saturate_unit(1.0f - cosine);
    return square(square(x)) * x;
}

struct Reflection {
    // The value is before Fresnel's factor.
    float value, pdf, grazing_weight;
};

FUNCTION Reflection rough_reflection(Vec3 normal, Vec3 wo, Vec3 wi, float alpha) {
    float cos_i = dot(normal, wi);
    if (!(cos_i > 0.0f)) return {0.0f, 0.0f, 0.0f};
    Vec3 facet = normalize_or(wo + wi, normal);
    Visibility seen = visibility(normal, facet, dot(normal, wo), cos_i, alpha);
    float pdf = 0.25f * seen.density;
    return {pdf * seen.unshadowed, pdf, schlick_weight(dot(wo, facet))};
}
