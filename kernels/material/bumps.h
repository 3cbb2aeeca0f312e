// Shading normals: perturbed by normal and bump maps, and kept facing the viewer.
#pragma once
#include "material/tangents.h"

FUNCTION Vec3 normal_map_at(const Scene& scene, const Texture& texture, Vec2 st) {
    Vec3 local_normal =
        multiply_add(filter_texels_noinline(scene, texture, st).rgb, 2.0f, splat(-1.0f));
    return {local_normal.x * texture.strength, local_normal.y * texture.strength, local_normal.z};
}

FUNCTION Vec3 bump_map_at(const Scene& scene, const Texture& texture, Vec2 st) {
    constexpr float HEIGHT_IN_IMAGE_WIDTHS = 0.01f;
    float half_x = 0.5f / (float)texture.width, half_y = 0.5f / (float)texture.height;
    float left =
        select_channel(texture, filter_texels_noinline(scene, texture, {st.x - half_x, st.y}));
    float right =
        select_channel(texture, filter_texels_noinline(scene, texture, {st.x + half_x, st.y}));
    float above =
        select_channel(texture, filter_texels_noinline(scene, texture, {st.x, st.y - half_y}));
    float below =
        select_channel(texture, filter_texels_noinline(scene, texture, {st.x, st.y + half_y}));
    float scale = texture.strength * HEIGHT_IN_IMAGE_WIDTHS * (float)texture.width;
    return {(left - right) * scale, (below - above) * scale, 1.0f};
}

// The shading normal after applying the map in `slot`, if the material has one.
FUNCTION Vec3 mapped_normal(const Scene& scene, const SurfaceInteraction& surface,
                            const Material& material, uint slot) {
    if (!USES(scene, FEATURE_BUMPS) || material.textures[slot] == NONE) return surface.normal;
    const Texture& texture = texture_at(scene, material.textures[slot]);
    Vec2 st = image_point(scene, texture, surface.texture_point);
    Vec3 local_normal =
        slot == SLOT_BUMP ? bump_map_at(scene, texture, st) : normal_map_at(scene, texture, st);
    Vec3 normal = to_world(tangent_frame(scene, surface, texture), local_normal);
    return normalize_or(surface.is_front ? normal : -normal, surface.normal);
}

// A shading normal that faces away from the viewer renders black. Bend it just enough toward `wo`.
FUNCTION Vec3 ensure_facing(Vec3 normal, Vec3 wo) {
    constexpr float MIN_COSINE = 0.002f;
    float deficit = MIN_COSINE - dot(normal, wo);
    return deficit > 0.0f ? normalize_or(multiply_add(wo, deficit, normal), wo) : normal;
}

// A mapped normal may reflect `wo` into the surface, which renders a metal black. Returns the
// nearest normal whose reflection stays just above the surface.
FUNCTION Vec3 ensure_valid_reflection(Vec3 normal, Vec3 unmapped, Vec3 wo) {
    constexpr float MIN_COSINE = 0.05f;
    Vec3 reflected = reflect(wo, normal);
    float deficit = minimum(MIN_COSINE, dot(unmapped, wo)) - dot(unmapped, reflected);
    if (!(deficit > 0.0f)) return normal;
    return normalize_or(wo + normalize_or(multiply_add(unmapped, deficit, reflected), wo), normal);
}

// A fraction (1 - cosine) / 2 of a tilted Lambert lobe points below the triangle, hits it again and
// is tinted twice. Returns the reflectance that makes the total albedo equal `color`.
FUNCTION Vec3 compensate_double_tint(Vec3 color, Vec3 normal, Vec3 geometric_normal) {
    float below_fraction = minimum(multiply_add(dot(normal, geometric_normal), -0.5f, 0.5f), 0.5f);
    Vec3 divisor = mix(splat(1.0f), color, below_fraction);
    return color * Vec3{reciprocal(divisor.x), reciprocal(divisor.y), reciprocal(divisor.z)};
}
