// Evaluates a material's textured parameters at a surface point.
#pragma once
#include "material/bumps.h"
#include "material/scattering.h"

FUNCTION Vec3 vertex_color(const Scene& scene, const SurfaceInteraction& surface) {
    if (is_shape_hit(scene, surface.hit))
        return shape_color(scene, surface.hit, surface.barycentrics.y);
    return interpolate_color(scene, surface.hit.triangle, surface.barycentrics).rgb;
}

FUNCTION Vec3 base_color_at(const Scene& scene, const SurfaceInteraction& surface,
                            const Material& material) {
    return vec3(material.base_color) *
           color_texture(scene, material, SLOT_BASE_COLOR, surface.texture_point) *
           vertex_color(scene, surface);
}

FUNCTION void read_cloth(const Scene& scene, const Material& material, const TexturePoint& at,
                         MaterialParams& params) {
    auto color = [&](const float* factor, uint slot) {
        return minimum(vec3(factor) * color_texture(scene, material, slot, at), 1.0f);
    };
    params.sheen_color = color(material.sheen_color, SLOT_SHEEN_COLOR);
    params.sheen_roughness =
        material.sheen_roughness * scalar_texture(scene, material, SLOT_SHEEN_ROUGHNESS, at);
    params.sheen_table = material.sheen_table;
    params.diffuse_transmission_color =
        color(material.diffuse_transmission_color, SLOT_DIFFUSE_TRANSMISSION_COLOR);
    params.diffuse_transmission = material.diffuse_transmission *
                                  scalar_texture(scene, material, SLOT_DIFFUSE_TRANSMISSION, at);
}

FUNCTION void read_iridescence(const Scene& scene, const Material& material, const TexturePoint& at,
                               MaterialParams& params) {
    const float* nanometers = material.iridescence_nanometers;
    params.iridescence =
        material.iridescence * scalar_texture(scene, material, SLOT_IRIDESCENCE, at);
    params.film = {material.iridescence_ior,
                   mix(nanometers[0], nanometers[1],
                       scalar_texture(scene, material, SLOT_IRIDESCENCE_THICKNESS, at))};
}

// Its texture has a direction in tangent space in red and green, and the strength in blue.
FUNCTION void read_anisotropy(const Scene& scene, const SurfaceInteraction& surface,
                              const Material& material, MaterialParams& params) {
    Texture texture = untransformed_texture();
    Vec3 texel = {1.0f, 0.5f, 1.0f};
    if (material.textures[SLOT_ANISOTROPY] != NONE) {
        texture = texture_at(scene, material.textures[SLOT_ANISOTROPY]);
        texel = color_texture(scene, material, SLOT_ANISOTROPY, surface.texture_point);
    }
    float x = texel.x - 0.5f, y = texel.y - 0.5f;
    float cosine = material.anisotropy_direction[0], sine = material.anisotropy_direction[1];
    Vec3 direction = to_world(tangent_frame(scene, surface, texture),
                              {cosine * x - sine * y, sine * x + cosine * y, 0.0f});
    Vec3 bitangent = normalize_or(cross(params.normal, direction), frame_from_z(params.normal).y);
    params.tangent = normalize(cross(bitangent, params.normal));
    params.anisotropy = material.anisotropy * clamp01(texel.z);
    params.anisotropy_table = material.anisotropy_table;
    // A lobe that is rough along one axis must not be a delta distribution along the other.
    constexpr float LEAST_ROUGHNESS = 0.032f;
    if (params.anisotropy > 0.0f) params.roughness = maximum(params.roughness, LEAST_ROUGHNESS);
}

FUNCTION Bsdf bsdf_at(const Scene& scene, const SurfaceInteraction& surface,
                      const Material& material, Vec3 wo) {
    const TexturePoint& at = surface.texture_point;
    Vec3 color = base_color_at(scene, surface, material);
    SurfaceInteraction bumped = surface;
    bumped.normal = mapped_normal(scene, surface, material, SLOT_NORMAL);
    Vec3 normal = ensure_facing(mapped_normal(scene, bumped, material, SLOT_BUMP), wo);
    // A floating-point texture may exceed 1, which would violate energy conservation.
    if (USES(scene, FEATURE_TEXTURES)) color = minimum(color, 1.0f);
    if (!USES(scene, FEATURE_GLOSSY) || !(material.flags & MATERIAL_GLOSSY)) {
        Bsdf matte = lambert_bsdf(color, normal, wo);
        if (USES(scene, FEATURE_NORMALS | FEATURE_BUMPS))
            matte.diffuse = compensate_double_tint(color, normal, surface.geometric_normal);
        return matte;
    }

    MaterialParams params = {};
    params.base_color = color;
    params.specular_color = vec3(material.specular_color);
    if (USES(scene, FEATURE_DATA_TEXTURES))
        params.specular_color =
            params.specular_color * color_texture(scene, material, SLOT_SPECULAR_COLOR, at);
    params.metallic = material.metallic * scalar_texture(scene, material, SLOT_METALLIC, at);
    params.roughness = material.roughness * scalar_texture(scene, material, SLOT_ROUGHNESS, at);
    if (USES(scene, FEATURE_DATA_TEXTURES) && material.textures[SLOT_GLOSSINESS] != NONE)
        params.roughness =
            mix(1.0f, params.roughness, scalar_texture(scene, material, SLOT_GLOSSINESS, at));
    params.specular = material.specular * scalar_texture(scene, material, SLOT_SPECULAR, at);
    params.transmission =
        material.transmission * scalar_texture(scene, material, SLOT_TRANSMISSION, at);
    params.ior = material.ior;
    params.flags = material.flags;
    params.glass_table = material.glass_table;
    params.is_front = surface.is_front;
    params.normal = normal;
    if (USES(scene, FEATURE_BUMPS) && params.metallic > 0.0f &&
        (material.textures[SLOT_NORMAL] != NONE || material.textures[SLOT_BUMP] != NONE)) {
        Vec3 valid_normal = ensure_valid_reflection(normal, surface.normal, wo);
        params.normal = normalize(mix(normal, valid_normal, params.metallic));
    }
    if (USES(scene, FEATURE_CLOTH)) read_cloth(scene, material, at, params);
    if (USES(scene, FEATURE_IRIDESCENCE) && material.iridescence > 0.0f)
        read_iridescence(scene, material, at, params);
    if (USES(scene, FEATURE_ANISOTROPY) && material.anisotropy > 0.0f)
        read_anisotropy(scene, surface, material, params);
    // At an IOR of 1 refraction is a delta lobe at any roughness, so treat the surface as smooth.
    if (USES(scene, FEATURE_GLASS | FEATURE_THIN) && params.ior == 1.0f &&
        params.transmission > 0.0f && params.metallic == 0.0f)
        params.roughness = params.anisotropy = 0.0f;
    if (USES(scene, FEATURE_CLEARCOAT) && material.clearcoat > 0.0f) {
        params.clearcoat = material.clearcoat * scalar_texture(scene, material, SLOT_CLEARCOAT, at);
        params.clearcoat_roughness = material.clearcoat_roughness *
                                     scalar_texture(scene, material, SLOT_CLEARCOAT_ROUGHNESS, at);
        params.coat_normal =
            ensure_facing(mapped_normal(scene, surface, material, SLOT_CLEARCOAT_NORMAL), wo);
    }
    return principled_bsdf(scene, params, wo);
}

// The share of a ray's light that goes straight on through the triangle that it hits.
NOINLINE_FUNCTION Vec3 pane_transmittance(const Scene& scene, Hit hit, Vec3 origin,
                                          Vec3 direction) {
    Bsdf bsdf = bsdf_at(scene, surface_interaction(scene, hit, origin, direction),
                        material_at(scene, material_index(scene, hit)), -normalize(direction));
    return bsdf.alpha == 0.0f ? bsdf.thin : splat(0.0f);
}

// A ray whose direction is below it has gone through the surface, if the BSDF transmits.
FUNCTION Vec3 parting_normal(const Bsdf& bsdf, const SurfaceInteraction&) { return bsdf.normal; }

FUNCTION Vec3 emission_at(const Scene& scene, const Material& material, uint triangle,
                          Vec3 barycentrics) {
    if (!USES(scene, FEATURE_EMISSION_TEXTURES)) return vec3(material.emission);
    return vec3(material.emission) * color_texture(scene, material, SLOT_EMISSION,
                                                   texture_point(scene, triangle, barycentrics));
}

// Beer-Lambert transmittance over `distance`, if a path's `medium` is an absorbing material.
FUNCTION Vec3 transmittance(const Scene& scene, uint medium, float distance) {
    if (!USES(scene, FEATURE_ABSORPTION) || medium >= SCATTERING_MEDIUM) return splat(1.0f);
    return exp_negative(vec3(material_at(scene, medium).absorption) * distance);
}
