// Values given at a triangle's corners, interpolated.
#pragma once
#include "scene.h"

FUNCTION const TriangleUvs& uvs_of(const Scene& scene, uint triangle) {
    return array_at<TriangleUvs>(scene, scene.header.uvs)[triangle];
}

FUNCTION Vec2 uv_at(const Scene& scene, uint triangle, Vec3 weights) {
    if (!USES(scene, FEATURE_TEXTURES)) return {0.0f, 0.0f};
    const TriangleUvs& uvs = uvs_of(scene, triangle);
    return {dot(vec3(uvs.u), weights), dot(vec3(uvs.v), weights)};
}

struct Rgba {
    Vec3 rgb;
    float alpha;
};

FUNCTION float channel_at(const uint* corners, uint shift, Vec3 weights) {
    Vec3 values = {(float)(corners[0] >> shift & 0xffffu), (float)(corners[1] >> shift & 0xffffu),
                   (float)(corners[2] >> shift & 0xffffu)};
    // Written as differences, so that a constant colour stays exactly that.
    float value = multiply_add(values.y - values.x, weights.y, values.x);
    return multiply_add(values.z - values.x, weights.z, value) / 65535.0f;
}

FUNCTION Rgba color_at(const Scene& scene, uint triangle, Vec3 weights) {
    if (!USES(scene, FEATURE_COLORS)) return {splat(1.0f), 1.0f};
    const TriangleColors& colors = array_at<TriangleColors>(scene, scene.header.colors)[triangle];
    return {{channel_at(colors.red_green, 0, weights), channel_at(colors.red_green, 16, weights),
             channel_at(colors.blue_alpha, 0, weights)},
            channel_at(colors.blue_alpha, 16, weights)};
}
