// Applies a material's textures at a point of a surface.
#pragma once
#include "material/bumps.h"
#include "material/principled.h"

FUNCTION Bsdf bsdf_at(const Scene& scene, const Surface& surface, const Material& material,
                      Vec3 wo) {
    Vec2 uv = surface.uv;
    Vec3 color = vec3(material.base_color) * color_factor(scene, material, SLOT_BASE_COLOR, uv) *
                 color_at(scene, surface.triangle, surface.weights).rgb;
    Surface bumped = surface;
    bumped.normal = mapped_normal(scene, surface, material, SLOT_NORMAL);
    Vec3 normal = facing(mapped_normal(scene, bumped, material, SLOT_BUMP), wo);
    // A floating-point texture may exceed 1, and no surface returns more than it receives.
    if (USES(scene, FEATURE_TEXTURES)) color = minimum(color, 1.0f);
    if (!USES(scene, FEATURE_GLOSSY) || !(material.flags & MATERIAL_GLOSSY)) {
        Bsdf matte = lambert(color, normal, wo);
        if (USES(scene, FEATURE_NORMALS | FEATURE_BUMPS))
            matte.diffuse = tinted_once(color, normal, surface.face_normal);
        return matte;
    }

    Finish finish = {};
    finish.base_color = color;
    finish.specular_color = vec3(material.specular_color);
    if (USES(scene, FEATURE_DATA_TEXTURES))
        finish.specular_color =
            finish.specular_color * color_factor(scene, material, SLOT_SPECULAR_COLOR, uv);
    finish.metallic = material.metallic * value_factor(scene, material, SLOT_METALLIC, uv);
    finish.roughness = material.roughness * value_factor(scene, material, SLOT_ROUGHNESS, uv);
    finish.specular = material.specular * value_factor(scene, material, SLOT_SPECULAR, uv);
    finish.transmission =
        material.transmission * value_factor(scene, material, SLOT_TRANSMISSION, uv);
    finish.ior = material.ior;
    finish.flags = material.flags;
    finish.glass_table = material.glass_table;
    finish.is_front = surface.is_front;
    finish.normal = normal;
    if (USES(scene, FEATURE_BUMPS) && finish.metallic > 0.0f &&
        (material.textures[SLOT_NORMAL] != NONE || material.textures[SLOT_BUMP] != NONE)) {
        Vec3 outward = mirroring_outward(normal, surface.normal, wo);
        finish.normal = normalize(mix(normal, outward, finish.metallic));
    }
    // Facets between equal indices bend nothing, and rough refraction has no density there.
    if (USES(scene, FEATURE_GLASS | FEATURE_THIN) && finish.ior == 1.0f &&
        finish.transmission > 0.0f && finish.metallic == 0.0f)
        finish.roughness = 0.0f;
    if (USES(scene, FEATURE_CLEARCOAT) && material.clearcoat > 0.0f) {
        finish.clearcoat = material.clearcoat * value_factor(scene, material, SLOT_CLEARCOAT, uv);
        finish.clearcoat_roughness = material.clearcoat_roughness *
                                     value_factor(scene, material, SLOT_CLEARCOAT_ROUGHNESS, uv);
        finish.coat_normal =
            facing(mapped_normal(scene, surface, material, SLOT_CLEARCOAT_NORMAL), wo);
    }
    return principled(scene, finish, wo);
}

FUNCTION Vec3 emission_at(const Scene& scene, const Material& material, uint triangle,
                          Vec3 weights) {
    if (!USES(scene, FEATURE_EMISSION_TEXTURES)) return vec3(material.emission);
    return vec3(material.emission) *
           color_factor(scene, material, SLOT_EMISSION, uv_at(scene, triangle, weights));
}

// What is left of light after `distance` inside the solid of material `medium`, which may be NONE.
FUNCTION Vec3 transmittance(const Scene& scene, uint medium, float distance) {
    if (!USES(scene, FEATURE_ABSORPTION) || medium == NONE) return splat(1.0f);
    Vec3 depth = vec3(material_at(scene, medium).absorption) * distance;
    return {decay(depth.x), decay(depth.y), decay(depth.z)};
}
