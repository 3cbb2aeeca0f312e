// Shading normals: tilted by normal and bump maps, and kept facing the viewer.
#pragma once
#include "geometry/surface.h"
#include "material/texture.h"

// Unit vectors to the right and up the texture's image, around the front side's normal.
FUNCTION Frame image_frame(const Scene& scene, const Surface& surface, const Texture& texture) {
    const TriangleUvs& uvs = uvs_of(scene, surface.triangle);
    Vec2 a = place_in(texture, {uvs.u[0], uvs.v[0]}), b = place_in(texture, {uvs.u[1], uvs.v[1]});
    Vec2 c = place_in(texture, {uvs.u[2], uvs.v[2]});
    Vec3 to_b = surface.corners.b - surface.corners.a, to_c = surface.corners.c - surface.corners.a;
    float area = difference_of_products(b.x - a.x, c.y - a.y, c.x - a.x, b.y - a.y);
    Vec3 along_u = multiply_add(to_b, c.y - a.y, to_c * (a.y - b.y)) / area;
    Vec3 along_v = multiply_add(to_c, b.x - a.x, to_b * (a.x - c.x)) / area;
    Vec3 normal = surface.is_front ? surface.normal : -surface.normal;
    Vec3 right = normalize_or(multiply_add(normal, -dot(normal, along_u), along_u), splat(0.0f));
    Vec3 up = cross(normal, right);
    return {right, dot(up, along_v) > 0.0f ? -up : up, normal};
}

FUNCTION Vec3 normal_map_at(const Scene& scene, const Texture& texture, Vec2 place) {
    Vec3 tilt = multiply_add(filter_rare_texels(scene, texture, place).rgb, 2.0f, splat(-1.0f));
    return {tilt.x * texture.strength, tilt.y * texture.strength, tilt.z};
}

FUNCTION Vec3 bump_map_at(const Scene& scene, const Texture& texture, Vec2 place) {
    constexpr float HEIGHT_IN_IMAGE_WIDTHS = 0.01f;
    float half_x = 0.5f / (float)texture.width, half_y = 0.5f / (float)texture.height;
    float left =
        channel_of(texture, filter_rare_texels(scene, texture, {place.x - half_x, place.y}));
    float right =
        channel_of(texture, filter_rare_texels(scene, texture, {place.x + half_x, place.y}));
    float above =
        channel_of(texture, filter_rare_texels(scene, texture, {place.x, place.y - half_y}));
    float below =
        channel_of(texture, filter_rare_texels(scene, texture, {place.x, place.y + half_y}));
    float scale = texture.strength * HEIGHT_IN_IMAGE_WIDTHS * (float)texture.width;
    return {(left - right) * scale, (below - above) * scale, 1.0f};
}

// The surface's normal under the map in `slot`, if the material has one.
FUNCTION Vec3 mapped_normal(const Scene& scene, const Surface& surface, const Material& material,
                            uint slot) {
    if (!USES(scene, FEATURE_BUMPS) || material.textures[slot] == NONE) return surface.normal;
    const Texture& texture = texture_at(scene, material.textures[slot]);
    Vec2 place = place_in(texture, surface.uv);
    Vec3 tilt = slot == SLOT_BUMP ? bump_map_at(scene, texture, place)
                                  : normal_map_at(scene, texture, place);
    Vec3 normal = to_world(image_frame(scene, surface, texture), tilt);
    return normalize_or(surface.is_front ? normal : -normal, surface.normal);
}

// A shading normal that faces away from the viewer would be black. Lean it just far enough.
FUNCTION Vec3 facing(Vec3 normal, Vec3 wo) {
    constexpr float LEAST_COSINE = 0.002f;
    float lack = LEAST_COSINE - dot(normal, wo);
    return lack > 0.0f ? normalize_or(multiply_add(wo, lack, normal), wo) : normal;
}

// A mapped normal may mirror the view into the surface, which leaves a metal black. This is the
// nearest normal that mirrors it just above.
FUNCTION Vec3 mirroring_outward(Vec3 normal, Vec3 unmapped, Vec3 wo) {
    constexpr float LEAST_COSINE = 0.05f;
    Vec3 mirrored = reflect(wo, normal);
    float lack = minimum(LEAST_COSINE, dot(unmapped, wo)) - dot(unmapped, mirrored);
    if (!(lack > 0.0f)) return normal;
    return normalize_or(wo + normalize_or(multiply_add(unmapped, lack, mirrored), wo), normal);
}

// A share (1 - cosine) / 2 of a tilted Lambert lobe dips under the face, meets it again and is
// tinted twice. This is the reflectance with which the surface as a whole still returns `color`.
FUNCTION Vec3 tinted_once(Vec3 color, Vec3 normal, Vec3 face_normal) {
    float dipping = minimum(multiply_add(dot(normal, face_normal), -0.5f, 0.5f), 0.5f);
    Vec3 kept = mix(splat(1.0f), color, dipping);
    return {color.x / kept.x, color.y / kept.y, color.z / kept.z};
}
