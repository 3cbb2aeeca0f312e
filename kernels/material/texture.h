// Texture lookups, filtered in software because the GPU's own filter rounds differently.
#pragma once
#include "geometry/attributes.h"

// Brings a coordinate into [0, 1]. Anything not finite becomes 0.
FUNCTION float wrap_coordinate(float x, uint wrap) {
    if (wrap == WRAP_REPEAT) x -= round_down(x);
    if (wrap == WRAP_MIRROR) x = absolute(x - 2.0f * round_down(multiply_add(x, 0.5f, 0.5f)));
    return saturate_unit(x);
}

// Two neighbouring texels along one axis, and the weight of the second.
struct Taps {
    uint low, high;
    float blend;
};

FUNCTION Taps taps_at(float x, uint size, uint wrap, bool nearest) {
    float place = multiply_add(wrap_coordinate(x, wrap), (float)size, -0.5f);
    float below = round_down(place), blend = place - below;
    uint low = (uint)(int)below, high = low + 1;
    if (low == NONE) low = wrap == WRAP_REPEAT ? size - 1 : 0;
    if (high == size) high = wrap == WRAP_REPEAT ? 0 : size - 1;
    return {low, high, nearest ? (blend < 0.5f ? 0.0f : 1.0f) : blend};
}

FUNCTION Rgba texel_at(const Scene& scene, const Texture& texture, uint x, uint y) {
    const Words* texels = array_at<Words>(scene, scene.header.texels) + texture.offset;
    uint index = y * texture.width + x;
    if (texture.format == TEXELS_FLOATS) {
        Words texel = load_words(texels + index);
        return {vec3(texel), float_of(texel.w)};
    }
    uint texel = ((const uint*)texels)[index];
    uint red = texel & 0xffu, green = texel >> 8 & 0xffu, blue = texel >> 16 & 0xffu;
    float alpha = (float)(texel >> 24) * (1.0f / 255);
    if (texture.format == TEXELS_LINEAR_BYTES)
        return {Vec3{(float)red, (float)green, (float)blue} * (1.0f / 255), alpha};
    const float* linear = array_at<float>(scene, scene.header.srgb_table);
    return {{linear[red], linear[green], linear[blue]}, alpha};
}

FUNCTION Rgba mix(Rgba a, Rgba b, float t) {
    return {mix(a.rgb, b.rgb, t), mix(a.alpha, b.alpha, t)};
}

// `place` is in the image's own coordinates, from 0 to 1.
FUNCTION Rgba filter_texels(const Scene& scene, const Texture& texture, Vec2 place) {
    Taps x = taps_at(place.x, texture.width, texture.wrap[0], texture.nearest);
    Taps y = taps_at(place.y, texture.height, texture.wrap[1], texture.nearest);
    Rgba top = mix(texel_at(scene, texture, x.low, y.low), texel_at(scene, texture, x.high, y.low),
                   x.blend);
    Rgba bottom = mix(texel_at(scene, texture, x.low, y.high),
                      texel_at(scene, texture, x.high, y.high), x.blend);
    return mix(top, bottom, y.blend);
}

// One copy of the filter for all but the commonest lookups, which keeps the kernels small.
RARE_FUNCTION Rgba filter_rare_texels(const Scene& scene, const Texture& texture, Vec2 place) {
    return filter_texels(scene, texture, place);
}

FUNCTION Vec2 place_in(const Texture& texture, Vec2 uv) {
    Vec3 point = {uv.x, uv.y, 1.0f};
    return {dot(vec3(texture.u_row), point), dot(vec3(texture.v_row), point)};
}

FUNCTION float channel_of(const Texture& texture, Rgba texel) {
    uint c = texture.channel;
    return c == 0 ? texel.rgb.x : c == 1 ? texel.rgb.y : c == 2 ? texel.rgb.z : texel.alpha;
}

// What a material's texture multiplies a colour by: 1 if it has none.
FUNCTION Vec3 color_factor(const Scene& scene, const Material& material, uint slot, Vec2 uv) {
    if (!USES(scene, FEATURE_TEXTURES) || material.textures[slot] == NONE) return splat(1.0f);
    const Texture& texture = texture_at(scene, material.textures[slot]);
    if (slot == SLOT_BASE_COLOR) return filter_texels(scene, texture, place_in(texture, uv)).rgb;
    return filter_rare_texels(scene, texture, place_in(texture, uv)).rgb;
}

// The same for a single value.
FUNCTION float value_factor(const Scene& scene, const Material& material, uint slot, Vec2 uv) {
    if (!USES(scene, FEATURE_DATA_TEXTURES) || material.textures[slot] == NONE) return 1.0f;
    const Texture& texture = texture_at(scene, material.textures[slot]);
    return saturate_unit(
        channel_of(texture, filter_rare_texels(scene, texture, place_in(texture, uv))));
}
