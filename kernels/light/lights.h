// One sample of all the scene's lights.
#pragma once
#include "light/emitter.h"
#include "light/environment.h"
#include "light/punctual.h"
#include "light/tree.h"

constexpr uint NEARBY_LIGHTS = FEATURE_EMITTERS | FEATURE_LAMPS;
constexpr uint DISTANT_LIGHTS = FEATURE_SUNS | FEATURE_ENVIRONMENT_MAP;

FUNCTION const Emitter& emitter_at(const Scene& scene, uint index) {
    return array_at<Emitter>(scene, scene.header.emitters)[index];
}

FUNCTION LightSample sample_nearby_light(const Scene& scene, const Receiver& receiver, Vec2 u) {
    LightChoice choice = choose_light(scene, receiver, u.x);
    if (!(choice.chance > 0.0f)) return no_light();
    uint index = choice.leaf & ~(LIGHT_LEAF | LIGHT_LAMP);
    LightSample sample = no_light();
    if (USES(scene, FEATURE_LAMPS) && (choice.leaf & LIGHT_LAMP))
        sample = sample_lamp(array_at<Lamp>(scene, scene.header.lamps)[index], receiver.position);
    else if (USES(scene, FEATURE_EMITTERS))
        sample = sample_emitter(scene, emitter_at(scene, index).triangle, receiver.position,
                                {choice.u, u.y});
    return chosen_with(choice.chance * scene.header.tree_chance, sample);
}

FUNCTION LightSample sample_lights(const Scene& scene, const Receiver& receiver, Vec2 u) {
    float start = scene.header.tree_chance;
    if (USES(scene, NEARBY_LIGHTS) && (!USES(scene, DISTANT_LIGHTS) || u.x < start)) {
        if (USES(scene, DISTANT_LIGHTS)) u.x = stretch(u.x, 0.0f, start);
        return sample_nearby_light(scene, receiver, u);
    }
    for (uint i = 0; USES(scene, FEATURE_SUNS) && i < scene.header.suns.count; i++) {
        const Sun& sun = array_at<Sun>(scene, scene.header.suns)[i];
        if (u.x < start + sun.chance)
            return chosen_with(sun.chance, sample_sun(sun, {stretch(u.x, start, sun.chance), u.y}));
        start += sun.chance;
    }
    float chance = scene.header.environment.chance;
    if (!USES(scene, FEATURE_ENVIRONMENT_MAP) || !(chance > 0.0f)) return no_light();
    return chosen_with(chance, sample_environment(scene, {stretch(u.x, start, chance), u.y}));
}

// The density with which `sample_lights` finds the point of an emitter that a ray hit.
FUNCTION float pdf_of_hit(const Scene& scene, const Receiver& receiver, Vec3 direction,
                          const Surface& hit, uint emitter) {
    float chance = chance_of_light(scene, receiver, emitter_at(scene, emitter).trail);
    if (!(chance > 0.0f)) return 0.0f;
    return chance * scene.header.tree_chance *
           emitter_pdf(hit.corners, receiver.position, direction, hit.distance);
}
