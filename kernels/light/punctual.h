// Point lights, spot lights and suns.
#pragma once
#include "light/light_sample.h"
#include "sampler.h"
#include "scene.h"

FUNCTION LightSample sample_lamp(const Lamp& lamp, Vec3 from) {
    Vec3 reach = vec3(lamp.position) - from;
    float squared = length_squared(reach);
    if (!(squared > 1e-24f)) return no_light();
    Vec3 direction = reach / square_root(squared);
    float cone =
        multiply_add(-dot(direction, vec3(lamp.direction)), lamp.cone_scale, lamp.cone_offset);
    // Stop short, so that a lamp placed on a ceiling still shines.
    return {direction, reach * 0.9999f,
            vec3(lamp.intensity) * (square(saturate_unit(cone)) / squared), 0.0f};
}

// Zero for a sun that is a point.
FUNCTION float sun_pdf(const Sun& sun) {
    return sun.cap_height > 0.0f ? 0.5f * INVERSE_PI / sun.cap_height : 0.0f;
}

// The radiance over the density. The divisor is the mean cosine over the disc.
FUNCTION Vec3 sun_weight(const Sun& sun) {
    return vec3(sun.irradiance) / multiply_add(sun.cap_height, -0.5f, 1.0f);
}

FUNCTION bool sun_covers(const Sun& sun, Vec3 direction) {
    return length_squared(direction - vec3(sun.toward)) < 2.0f * sun.cap_height;
}

FUNCTION LightSample sample_sun(const Sun& sun, Vec2 u) {
    Vec3 direction = to_world(frame_around(vec3(sun.toward)), sample_cap(u, sun.cap_height));
    return {direction, direction * BEYOND_THE_SCENE, sun_weight(sun), sun_pdf(sun)};
}
