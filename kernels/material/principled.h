// The one material, after glTF 2.0, as a sum of lobes for a given view.
//
// A clearcoat lies over a mix of metal, solid glass, and a specular layer that covers a diffuse or
// thinly transmitting base. Each layer passes on what it does not reflect, so white stays white.
#pragma once
#include "material/albedo_table.h"

// A material's values at one point, with its textures applied.
struct Finish {
    Vec3 base_color, specular_color;
    float metallic, roughness, specular, ior, transmission, clearcoat, clearcoat_roughness;
    uint flags, glass_table;
    bool is_front;
    Vec3 normal, coat_normal;
};

enum Lobe { DIFFUSE, SPECULAR, THIN, GLASS, COAT, LOBE_COUNT };

struct Bsdf {
    Vec3 wo, normal, coat_normal;
    float alpha, coat_alpha, eta;
    // The lobes' weights. The specular lobe's runs from head-on to grazing.
    Vec3 diffuse, head_on, grazing, thin, glass_tint;
    float glass, coat;
    float chances[LOBE_COUNT];
    // About how much light all lobes return.
    Vec3 albedo;
    bool is_glossy;
};

constexpr float COAT_REFLECTANCE = 0.04f;

FUNCTION Bsdf lambert(Vec3 color, Vec3 normal, Vec3 wo) {
    Bsdf bsdf = {};
    bsdf.wo = wo;
    bsdf.normal = bsdf.coat_normal = normal;
    bsdf.diffuse = bsdf.albedo = color;
    bsdf.chances[DIFFUSE] = 1.0f;
    return bsdf;
}

// Returns the share of the light that reaches the layers below.
FUNCTION float add_coat(const Scene& scene, const Finish& finish, Bsdf& bsdf) {
    if (!USES(scene, FEATURE_CLEARCOAT) || !(finish.clearcoat > 0.0f)) return 1.0f;
    Vec2 split =
        reflection_albedo(scene, finish.clearcoat_roughness, dot(finish.coat_normal, bsdf.wo));
    bsdf.coat = finish.clearcoat;
    bsdf.coat_normal = finish.coat_normal;
    bsdf.coat_alpha = alpha_of(finish.clearcoat_roughness);
    bsdf.chances[COAT] = bsdf.coat * multiply_add(COAT_REFLECTANCE, split.x, split.y);
    return 1.0f - bsdf.chances[COAT];
}

FUNCTION void add_glass(const Scene& scene, const Finish& finish, float share, Bsdf& bsdf) {
    bsdf.eta = finish.is_front ? finish.ior : 1.0f / finish.ior;
    bsdf.glass = bsdf.chances[GLASS] = share;
    if (bsdf.alpha > 0.0f) {
        Vec2 kept =
            look_up_albedo(scene, finish.glass_table, finish.roughness, dot(bsdf.normal, bsdf.wo));
        bsdf.glass /= finish.is_front ? kept.x : kept.y;
    }
    // Light is tinted on its way in and again on its way out.
    Vec3 color = finish.base_color;
    bsdf.glass_tint =
        Vec3{safe_root(color.x), safe_root(color.y), safe_root(color.z)} / square(bsdf.eta);
}

FUNCTION Bsdf principled(const Scene& scene, const Finish& finish, Vec3 wo) {
    Bsdf bsdf = lambert(finish.base_color, finish.normal, wo);
    bsdf.is_glossy = true;
    bsdf.alpha = alpha_of(finish.roughness);
    float uncoated = add_coat(scene, finish, bsdf);
    float metal = uncoated * finish.metallic, layered = uncoated - metal;
    bool is_thin = finish.flags & MATERIAL_THIN;
    if (USES(scene, FEATURE_GLASS) && !is_thin && finish.transmission > 0.0f) {
        add_glass(scene, finish, layered * finish.transmission, bsdf);
        layered -= bsdf.chances[GLASS];
    }

    Vec2 split = reflection_albedo(scene, finish.roughness, dot(finish.normal, wo));
    float regained = 1.0f / (split.x + split.y) - 1.0f;
    Vec3 reflectance =
        minimum(finish.specular_color * square((finish.ior - 1.0f) / (finish.ior + 1.0f)), 1.0f);
    Vec3 layer = multiply_add(reflectance, regained, splat(1.0f)) * finish.specular;
    Vec3 metal_gain = multiply_add(finish.base_color, regained, splat(1.0f)) * metal;
    bsdf.head_on = multiply_add(layer * reflectance, layered, metal_gain * finish.base_color);
    bsdf.grazing = multiply_add(layer, layered, metal_gain);
    Vec3 specular_albedo = multiply_add(bsdf.head_on, split.x, bsdf.grazing * split.y);

    float reflected = largest(layer * multiply_add(reflectance, split.x, splat(split.y)));
    Vec3 base = finish.base_color * (layered * maximum(1.0f - reflected, 0.0f));
    bsdf.diffuse = base;
    if (USES(scene, FEATURE_THIN) && is_thin) {
        bsdf.diffuse = base * (1.0f - finish.transmission);
        bsdf.thin = base * (finish.transmission * (1.0f + regained));
        bsdf.chances[THIN] = mean_of(base) * finish.transmission;
    }
    bsdf.chances[DIFFUSE] = mean_of(bsdf.diffuse);
    bsdf.chances[SPECULAR] = mean_of(specular_albedo);
    bsdf.albedo = base + specular_albedo + splat(bsdf.chances[GLASS] + bsdf.chances[COAT]);

    float total = 0.0f;
    for (float chance : bsdf.chances) total += chance;
    float scale = total > 1e-20f ? 1.0f / total : 0.0f;
    for (float& chance : bsdf.chances) chance *= scale;
    return bsdf;
}

FUNCTION bool has_thin(const Scene& scene, const Bsdf& bsdf) {
    return USES(scene, FEATURE_THIN) && bsdf.chances[THIN] > 0.0f;
}
FUNCTION bool has_glass(const Scene& scene, const Bsdf& bsdf) {
    return USES(scene, FEATURE_GLASS) && bsdf.chances[GLASS] > 0.0f;
}
FUNCTION bool has_coat(const Scene& scene, const Bsdf& bsdf) {
    return USES(scene, FEATURE_CLEARCOAT) && bsdf.chances[COAT] > 0.0f;
}
FUNCTION bool transmits(const Scene& scene, const Bsdf& bsdf) {
    return has_thin(scene, bsdf) || has_glass(scene, bsdf);
}

// Whether light from a sampled direction can be scattered at all.
FUNCTION bool has_rough_lobes(const Scene& scene, const Bsdf& bsdf) {
    return largest(bsdf.diffuse) > 0.0f || bsdf.alpha > 0.0f ||
           (has_coat(scene, bsdf) && bsdf.coat_alpha > 0.0f);
}

FUNCTION Vec3 across_surface(Vec3 w, Vec3 normal) { return -reflect(w, normal); }

struct Scattering {
    Vec3 value;
    float pdf;
};

FUNCTION void add_lobe(Scattering& sum, Vec3 weight, float value, float chance, float pdf) {
    sum = {multiply_add(weight, value, sum.value), multiply_add(chance, pdf, sum.pdf)};
}

// The sum of the lobes that are not perfectly smooth, and the density of `sample_bsdf` among them.
FUNCTION Scattering evaluate_bsdf(const Scene& scene, const Bsdf& bsdf, Vec3 wi) {
    float cosine = dot(bsdf.normal, wi), diffuse = maximum(cosine, 0.0f) * INVERSE_PI;
    Scattering sum = {bsdf.diffuse * diffuse, bsdf.chances[DIFFUSE] * diffuse};
    if (!USES(scene, FEATURE_GLOSSY) || !bsdf.is_glossy) return sum;
    if (bsdf.alpha > 0.0f) {
        // A thin sheet transmits the mirror image of what it would reflect.
        bool through = has_thin(scene, bsdf) && cosine < 0.0f;
        Reflection lobe = rough_reflection(
            bsdf.normal, bsdf.wo, through ? across_surface(wi, bsdf.normal) : wi, bsdf.alpha);
        add_lobe(sum, through ? bsdf.thin : mix(bsdf.head_on, bsdf.grazing, lobe.grazing_weight),
                 lobe.value, through ? bsdf.chances[THIN] : bsdf.chances[SPECULAR], lobe.pdf);
        if (has_glass(scene, bsdf)) {
            GlassValue glass = rough_glass(bsdf.normal, bsdf.wo, wi, bsdf.alpha, bsdf.eta);
            add_lobe(sum, cosine > 0.0f ? splat(1.0f) : bsdf.glass_tint, bsdf.glass * glass.value,
                     bsdf.chances[GLASS], glass.pdf);
        }
    }
    if (has_coat(scene, bsdf) && bsdf.coat_alpha > 0.0f) {
        Reflection lobe = rough_reflection(bsdf.coat_normal, bsdf.wo, wi, bsdf.coat_alpha);
        add_lobe(sum, splat(bsdf.coat * mix(COAT_REFLECTANCE, 1.0f, lobe.grazing_weight)),
                 lobe.value, bsdf.chances[COAT], lobe.pdf);
    }
    return sum;
}

struct BsdfSample {
    Vec3 direction;
    // The value over the density. Zero if the sample was lost.
    Vec3 weight;
    // Zero for a perfectly smooth lobe.
    float pdf;
};

struct LobeChoice {
    int lobe;
    float chance, u;
};

FUNCTION LobeChoice choose_lobe(const Bsdf& bsdf, float u) {
    LobeChoice choice = {DIFFUSE, 1.0f, 0.0f};
    float start = 0.0f;
    for (int lobe = 0; lobe < LOBE_COUNT; lobe++) {
        if (bsdf.chances[lobe] > 0.0f && u >= start) choice = {lobe, bsdf.chances[lobe], start};
        start += bsdf.chances[lobe];
    }
    return {choice.lobe, choice.chance, stretch(u, choice.u, choice.chance)};
}

// `u_bend` chooses between reflection and refraction in rough glass.
FUNCTION BsdfSample sample_bsdf(const Scene& scene, const Bsdf& bsdf, Vec2 u, float u_bend) {
    bool is_glossy = USES(scene, FEATURE_GLOSSY) && bsdf.is_glossy;
    LobeChoice choice = is_glossy ? choose_lobe(bsdf, u.x) : LobeChoice{DIFFUSE, 1.0f, u.x};
    u.x = choice.u;
    bool is_coat = USES(scene, FEATURE_CLEARCOAT) && choice.lobe == COAT;
    Frame frame = frame_around(is_coat ? bsdf.coat_normal : bsdf.normal);
    Vec3 wi;
    if (choice.lobe == DIFFUSE) {
        Vec2 disc = sample_disc(u);
        float cosine = square_root(maximum(1.0f - square(disc.x) - square(disc.y), 1e-8f));
        wi = to_world(frame, {disc.x, disc.y, cosine});
        if (!is_glossy) return {wi, bsdf.diffuse, cosine * INVERSE_PI};
    } else {
        float alpha = is_coat ? bsdf.coat_alpha : bsdf.alpha;
        Vec3 facet = alpha > 0.0f ? sample_visible_facet(frame, bsdf.wo, alpha, u) : frame.z;
        float grazing = schlick_weight(dot(bsdf.wo, facet));
        Vec3 weight = mix(bsdf.head_on, bsdf.grazing, grazing);
        bool through = false;
        wi = reflect(bsdf.wo, facet);
        if (is_coat) weight = splat(bsdf.coat * mix(COAT_REFLECTANCE, 1.0f, grazing));
        if (USES(scene, FEATURE_THIN) && choice.lobe == THIN) {
            wi = across_surface(wi, frame.z);
            through = true;
            weight = bsdf.thin;
        }
        if (USES(scene, FEATURE_GLASS) && choice.lobe == GLASS) {
            Bend bend = sample_bend(facet, bsdf.wo, bsdf.eta, alpha > 0.0f ? u_bend : u.x);
            wi = bend.direction;
            through = bend.refracted;
            weight = (through ? bsdf.glass_tint : splat(1.0f)) * bsdf.glass;
        }
        // Or rounding would grow from one mirror to the next.
        wi = normalize(wi);
        if (alpha == 0.0f) return {wi, weight / choice.chance, 0.0f};
        if (through != (dot(wi, frame.z) < 0.0f)) return {wi, splat(0.0f), 0.0f};
    }
    Scattering scattering = evaluate_bsdf(scene, bsdf, wi);
    if (!(scattering.pdf > 1e-20f)) return {wi, splat(0.0f), 0.0f};
    return {wi, scattering.value / scattering.pdf, scattering.pdf};
}
