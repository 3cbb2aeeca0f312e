// Single parts of the kernels, for the tests in src/kernel/ to question. CPU only.
#pragma once

enum Topic : uint {
    TREE_HIT,
    BRUTE_FORCE_HIT,
    BSDF_SAMPLE,
    BSDF_VALUE,
    LIGHT_SAMPLE,
    LIGHT_PDF,
    SCALAR_FUNCTIONS,
    RANDOM_PAIR,
    FILTER_SAMPLE,
};

struct Question {
    Topic topic;
    Vec3 origin, direction, other, u;
};

struct Answer {
    Vec3 direction, value;
    float pdf;
    uint id;
};

FUNCTION uint brute_force(const Scene& scene, Vec3 origin, Vec3 direction) {
    Ray ray = ray_from(origin, direction);
    Walk walk = start_walk(FAR_AWAY);
    for (uint index = scene.header.triangles.count; index-- > 0;) {
        walk.first_triangle = index;
        walk.all_triangles = walk.pending_triangles = 1;
        visit_triangle<false>(scene, ray, walk);
    }
    return walk.triangle;
}

FUNCTION Answer hit_answer(const Scene& scene, uint hit) {
    return {{}, {}, 0.0f, hit == NONE ? NONE : triangle_at(scene, hit).id};
}

// The material where the question's ray hits: sampled with `u`, or evaluated toward `other`.
FUNCTION Answer bsdf_answer(const Scene& scene, const Question& q) {
    uint hit = trace<false>(scene, q.origin, q.direction);
    if (hit == NONE) return {{}, {}, 0.0f, NONE};
    const Material& material = material_at(scene, triangle_at(scene, hit).material);
    Bsdf bsdf =
        bsdf_at(scene, surface_at(scene, hit, q.origin, q.direction), material, -q.direction);
    if (q.topic == BSDF_VALUE) {
        Scattering scattering = evaluate_bsdf(scene, bsdf, q.other);
        return {bsdf.normal, scattering.value, scattering.pdf, 0};
    }
    BsdfSample sample = sample_bsdf(scene, bsdf, {q.u.x, q.u.y}, q.u.z);
    return {sample.direction, sample.weight, sample.pdf, 0};
}

// Light at `origin`, on a surface with normal `other` (or zero): sampled, or found along
// `direction`.
FUNCTION Answer light_answer(const Scene& scene, const Question& q) {
    Receiver receiver =
        receiver_at(q.origin, length_squared(q.other) > 0 ? pack_direction(q.other) : 0);
    if (q.topic == LIGHT_SAMPLE) {
        LightSample sample = sample_lights(scene, receiver, {q.u.x, q.u.y});
        return {sample.direction, sample.weight, sample.pdf, 0};
    }
    float pdf = sky_toward(scene, q.direction).pdf * scene.header.environment.chance;
    for (uint i = 0; i < scene.header.suns.count; i++) {
        const Sun& sun = array_at<Sun>(scene, scene.header.suns)[i];
        if (sun_covers(sun, q.direction)) pdf += sun_pdf(sun) * sun.chance;
    }
    uint hit = trace<false>(scene, q.origin, q.direction);
    if (hit != NONE && triangle_at(scene, hit).emitter != NONE) {
        Surface surface = surface_at(scene, hit, q.origin, q.direction);
        pdf += pdf_of_hit(scene, receiver, q.direction, surface, triangle_at(scene, hit).emitter);
    }
    return {{}, {}, pdf, 0};
}

Answer inspect(const Scene& scene, const Question& q) {
    if (q.topic == TREE_HIT) return hit_answer(scene, trace<false>(scene, q.origin, q.direction));
    if (q.topic == BRUTE_FORCE_HIT)
        return hit_answer(scene, brute_force(scene, q.origin, q.direction));
    if (q.topic == BSDF_SAMPLE || q.topic == BSDF_VALUE) return bsdf_answer(scene, q);
    if (q.topic == LIGHT_SAMPLE || q.topic == LIGHT_PDF) return light_answer(scene, q);
    if (q.topic == SCALAR_FUNCTIONS) {
        Angle angle = angle_of_turns(q.u.x);
        return {{angle.cosine, angle.sine, arc_tangent(q.u.y, q.u.x)},
                {logarithm(q.u.z), decay(q.u.z), 0.0f},
                0.0f,
                0};
    }
    Vec2 pair = q.topic == RANDOM_PAIR ? sample_pair((uint)q.u.x, (uint)q.u.y, (uint)q.u.z)
                                       : sample_filter(true, {q.u.x, q.u.y});
    return {{pair.x, pair.y, 0.0f}, {}, 0.0f, 0};
}
