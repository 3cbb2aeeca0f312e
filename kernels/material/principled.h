// The principled BSDF, after glTF 2.0, as a sum of lobes for a given `wo`.
//
// A clearcoat lies over a sheen, and that over a mix of metal, solid glass, and a specular layer
// that covers a diffuse or thinly transmitting base. Each layer transmits what it does not reflect,
// which conserves energy.
#pragma once
#include "material/albedo_table.h"
#include "material/thin_film.h"

// A material's parameters at one point, with its textures applied.
struct MaterialParams {
    Vec3 base_color, specular_color;
    float metallic, roughness, specular, ior, transmission, clearcoat, clearcoat_roughness;
    uint flags, glass_table;
    bool is_front;
    Vec3 normal, coat_normal;
    Vec3 sheen_color, diffuse_transmission_color;
    float sheen_roughness, diffuse_transmission, anisotropy, iridescence;
    uint sheen_table, anisotropy_table;
    // The direction of anisotropy, square to `normal`.
    Vec3 tangent;
    ThinFilm film;
};

// DIFFUSE also samples the sheen and diffuse transmission.
enum Lobe { DIFFUSE, SPECULAR, THIN, GLASS, COAT, LOBE_COUNT };

struct Bsdf {
    Vec3 wo, normal, coat_normal;
    float alpha, coat_alpha, eta;
    // The lobes' weights. The specular lobe has one at normal and one at grazing incidence.
    Vec3 diffuse, specular_f0, specular_f90, thin, glass_tint;
    float glass, coat;
    // The chance of sampling each lobe.
    float chances[LOBE_COUNT];
    // The approximate directional albedo of all lobes together.
    Vec3 albedo;
    bool is_glossy;
    // Of the specular and the thin lobe.
    float anisotropy;
    Vec3 tangent;
    Vec3 sheen, diffuse_transmission;
    float sheen_roughness;
    // The shares of the diffuse lobe's samples that go through the surface, and to the sheen.
    float transmitted_share, sheen_share;
};

constexpr float COAT_F0 = 0.04f;

FUNCTION Bsdf lambert_bsdf(Vec3 color, Vec3 normal, Vec3 wo) {
    Bsdf bsdf = {};
    bsdf.wo = wo;
    bsdf.normal = bsdf.coat_normal = normal;
    bsdf.diffuse = bsdf.albedo = color;
    bsdf.chances[DIFFUSE] = 1.0f;
    return bsdf;
}

// Returns the fraction of the light that reaches the layers below.
FUNCTION float add_coat(const Scene& scene, const MaterialParams& params, Bsdf& bsdf) {
    if (!USES(scene, FEATURE_CLEARCOAT) || !(params.clearcoat > 0.0f)) return 1.0f;
    Vec2 schlick_albedo =
        reflection_albedo(scene, params.clearcoat_roughness, dot(params.coat_normal, bsdf.wo));
    bsdf.coat = params.clearcoat;
    bsdf.coat_normal = params.coat_normal;
    bsdf.coat_alpha = roughness_to_alpha(params.clearcoat_roughness);
    bsdf.chances[COAT] = bsdf.coat * multiply_add(COAT_F0, schlick_albedo.x, schlick_albedo.y);
    return 1.0f - bsdf.chances[COAT];
}

FUNCTION void add_glass(const Scene& scene, const MaterialParams& params, float weight,
                        Bsdf& bsdf) {
    bsdf.eta = params.is_front ? params.ior : 1.0f / params.ior;
    bsdf.glass = bsdf.chances[GLASS] = weight;
    if (bsdf.alpha > 0.0f) {
        Vec2 glass_albedo =
            lookup_albedo(scene, params.glass_table, params.roughness, dot(bsdf.normal, bsdf.wo));
        bsdf.glass /= params.is_front ? glass_albedo.x : glass_albedo.y;
    }
    // Light is tinted on its way in and again on its way out.
    Vec3 color = params.base_color;
    bsdf.glass_tint =
        Vec3{safe_sqrt(color.x), safe_sqrt(color.y), safe_sqrt(color.z)} / square(bsdf.eta);
}

// Takes the sheen's part of the light that is `left`, and returns its albedo.
FUNCTION Vec3 add_sheen(const Scene& scene, const MaterialParams& params, float& left, Bsdf& bsdf) {
    if (!USES(scene, FEATURE_CLOTH) || !(max_component(params.sheen_color) > 0.0f))
        return splat(0.0f);
    bsdf.sheen_roughness = maximum(params.sheen_roughness, LEAST_SHEEN_ROUGHNESS);
    float albedo =
        lookup_albedo(scene, params.sheen_table, bsdf.sheen_roughness, dot(bsdf.normal, bsdf.wo)).x;
    // At grazing angles the model would return more light than it gets.
    bsdf.sheen = params.sheen_color * (left / maximum(albedo, 1.0f));
    left = maximum(left - max_component(bsdf.sheen) * albedo, 0.0f);
    return bsdf.sheen * albedo;
}

// `lit` is the share of the light that reaches the diffuse base.
FUNCTION void add_cloth(const MaterialParams& params, float lit, Vec3 sheen_albedo, Bsdf& bsdf) {
    bsdf.diffuse_transmission =
        params.diffuse_transmission_color * (lit * params.diffuse_transmission);
    bsdf.albedo = bsdf.albedo + sheen_albedo + bsdf.diffuse_transmission -
                  bsdf.diffuse * params.diffuse_transmission;
    bsdf.diffuse = bsdf.diffuse * (1.0f - params.diffuse_transmission);
    float transmitted = average(bsdf.diffuse_transmission), sheen = average(sheen_albedo);
    bsdf.chances[DIFFUSE] = average(bsdf.diffuse) + sheen + transmitted;
    if (!(bsdf.chances[DIFFUSE] > 0.0f)) return;
    bsdf.transmitted_share = transmitted / bsdf.chances[DIFFUSE];
    bsdf.sheen_share = sheen / bsdf.chances[DIFFUSE];
}

FUNCTION bool is_anisotropic(const Scene& scene, const Bsdf& bsdf) {
    return USES(scene, FEATURE_ANISOTROPY) && bsdf.anisotropy > 0.0f;
}

FUNCTION Frame anisotropy_frame(const Bsdf& bsdf) {
    return {bsdf.tangent, cross(bsdf.normal, bsdf.tangent), bsdf.normal};
}

// The reflectance at normal and at grazing incidence.
struct Schlick {
    Vec3 f0, f90;
};

// A film has the colour that it shows toward `wo` on every microfacet.
FUNCTION Schlick with_film(const Scene& scene, const MaterialParams& params, Vec3 f0, Vec3 wo) {
    if (!USES(scene, FEATURE_IRIDESCENCE) || !(params.iridescence > 0.0f)) return {f0, splat(1.0f)};
    Vec3 film = thin_film_reflectance(params.film, f0, dot(params.normal, wo));
    return {mix(f0, film, params.iridescence), mix(splat(1.0f), film, params.iridescence)};
}

// What the outside of solid glass reflects with its film, beyond what the glass lobe does.
FUNCTION Vec3 film_on_glass(const Scene& scene, const MaterialParams& params, Schlick surface,
                            Vec3 wo) {
    if (!USES(scene, FEATURE_IRIDESCENCE) || !(params.iridescence > 0.0f) || !params.is_front)
        return splat(0.0f);
    float cosine = dot(params.normal, wo);
    Vec3 film = mix(surface.f0, surface.f90, schlick_weight(cosine));
    return film -
           splat(minimum(min_component(film), fresnel_dielectric(cosine, params.ior).reflectance));
}

FUNCTION Bsdf principled_bsdf(const Scene& scene, const MaterialParams& params, Vec3 wo) {
    Bsdf bsdf = lambert_bsdf(params.base_color, params.normal, wo);
    bsdf.is_glossy = true;
    bsdf.alpha = roughness_to_alpha(params.roughness);
    bsdf.anisotropy = params.anisotropy;
    bsdf.tangent = params.tangent;
    float uncoated = add_coat(scene, params, bsdf);
    Vec3 sheen_albedo = add_sheen(scene, params, uncoated, bsdf);
    float metal = uncoated * params.metallic, layered = uncoated - metal;
    Schlick conductor = with_film(scene, params, params.base_color, wo);
    Schlick dielectric = with_film(
        scene, params,
        minimum(params.specular_color * square((params.ior - 1.0f) / (params.ior + 1.0f)), 1.0f),
        wo);
    bool is_thin = params.flags & MATERIAL_THIN;
    Vec3 film = splat(0.0f);
    if (USES(scene, FEATURE_GLASS) && !is_thin && params.transmission > 0.0f) {
        float glass = layered * params.transmission;
        film = film_on_glass(scene, params, dielectric, wo) * glass;
        add_glass(scene, params,
                  USES(scene, FEATURE_IRIDESCENCE) ? glass - max_component(film) : glass, bsdf);
        layered -= glass;
    }

    Vec2 schlick_albedo =
        is_anisotropic(scene, bsdf)
            ? anisotropic_albedo(scene, params.anisotropy_table, params.roughness,
                                 params.anisotropy, to_local(anisotropy_frame(bsdf), wo))
            : reflection_albedo(scene, params.roughness, dot(params.normal, wo));
    float energy_compensation = reciprocal(schlick_albedo.x + schlick_albedo.y) - 1.0f;
    Vec3 layer = multiply_add(dielectric.f0, energy_compensation, splat(1.0f)) * params.specular;
    Vec3 metal_gain = multiply_add(conductor.f0, energy_compensation, splat(1.0f)) * metal;
    bsdf.specular_f0 = multiply_add(layer * dielectric.f0, layered, metal_gain * conductor.f0);
    bsdf.specular_f90 = multiply_add(layer * dielectric.f90, layered, metal_gain * conductor.f90);
    if (USES(scene, FEATURE_IRIDESCENCE)) {
        bsdf.specular_f0 = multiply_add(film, 1.0f + energy_compensation, bsdf.specular_f0);
        bsdf.specular_f90 = multiply_add(film, 1.0f + energy_compensation, bsdf.specular_f90);
    }
    Vec3 specular_albedo =
        multiply_add(bsdf.specular_f0, schlick_albedo.x, bsdf.specular_f90 * schlick_albedo.y);

    float reflected = max_component(
        layer * multiply_add(dielectric.f0, schlick_albedo.x, dielectric.f90 * schlick_albedo.y));
    float lit = layered * maximum(1.0f - reflected, 0.0f);
    Vec3 base = params.base_color * lit;
    bsdf.diffuse = base;
    if (USES(scene, FEATURE_THIN) && is_thin) {
        lit *= 1.0f - params.transmission;
        bsdf.diffuse = base * (1.0f - params.transmission);
        bsdf.thin = base * (params.transmission * (1.0f + energy_compensation));
        bsdf.chances[THIN] = average(base) * params.transmission;
    }
    bsdf.chances[DIFFUSE] = average(bsdf.diffuse);
    bsdf.chances[SPECULAR] = average(specular_albedo);
    bsdf.albedo = base + specular_albedo + splat(bsdf.chances[GLASS] + bsdf.chances[COAT]);
    if (USES(scene, FEATURE_CLOTH)) add_cloth(params, lit, sheen_albedo, bsdf);

    float total = 0.0f;
    for (float chance : bsdf.chances) total += chance;
    float scale = total > 1e-20f ? reciprocal(total) : 0.0f;
    for (float& chance : bsdf.chances) chance *= scale;
    return bsdf;
}
