// Emissive triangles: sampled by solid angle from nearby, and by area from afar.
#pragma once
#include "light/light_sample.h"
#include "material/params.h"
#include "material/opacity.h"

// A triangle projected onto the unit sphere around a point.
struct SphericalTriangle {
    Vec3 a, b, c;
    float triple_product;
    // Zero if the triangle is to be sampled by area: it is far, or too small for float precision.
    float solid_angle;
};

FUNCTION SphericalTriangle project_triangle(const Vertices& vertices, Vec3 from) {
    constexpr float MAX_DISTANCE_RATIO_SQUARED = 4.0f, MIN_SOLID_ANGLE = 1e-3f;
    SphericalTriangle t = {vertices.a - from, vertices.b - from, vertices.c - from, 0.0f, 0.0f};
    float size_squared = maximum(length_squared(t.b - t.a), length_squared(t.c - t.a));
    if (length_squared(t.a) > MAX_DISTANCE_RATIO_SQUARED * size_squared) return t;
    t = {normalize(t.a), normalize(t.b), normalize(t.c), 0.0f, 0.0f};
    t.triple_product = absolute(dot(t.a, cross(t.b, t.c)));
    // Van Oosterom and Strackee, 1983.
    float cosines = 1.0f + dot(t.a, t.b) + dot(t.c, t.a + t.b);
    float solid_angle = 2.0f * arc_tangent(t.triple_product, cosines);
    if (solid_angle > MIN_SOLID_ANGLE && t.triple_product > 0.1f * MIN_SOLID_ANGLE)
        t.solid_angle = solid_angle;
    return t;
}

// Arvo's method (1995) in the form of Peters (2021): cut off the part with the wanted area along
// the arc from a to c, then pick a point between b and the cut.
FUNCTION Vec3 sample_spherical_triangle(const SphericalTriangle& t, Vec2 u) {
    CosSin half = cos_sin_turns(u.x * t.solid_angle * (0.25f * INVERSE_PI));
    float along_a =
        difference_of_products(t.triple_product, half.cosine, dot(t.c, t.a + t.b), half.sine);
    Vec3 bisector = multiply_add(t.a, along_a, t.c * ((1.0f + dot(t.a, t.b)) * half.sine));
    Vec3 cut = reflect(t.a, normalize_or(bisector, t.a));
    float one_minus_cos_cut = 0.5f * length_squared(cut - t.b),
          one_minus_cos = u.y * one_minus_cos_cut;
    float t_cut = safe_sqrt(u.y * (2.0f - one_minus_cos) *
                            reciprocal(maximum(2.0f - one_minus_cos_cut, 1e-12f)));
    return normalize(multiply_add(
        cut, t_cut, t.b * (1.0f - one_minus_cos - t_cut * (1.0f - one_minus_cos_cut))));
}

// Heitz, "A Low-Distortion Map Between Triangle and Square", 2019.
FUNCTION Vec3 sample_uniform_triangle(Vec2 u) {
    float half = 0.5f * minimum(u.x, u.y);
    return {u.x - half, u.y - half, 1.0f - (u.x - half) - (u.y - half)};
}

FUNCTION float area_sampling_pdf(Vec3 area_normal, Vec3 direction, float distance) {
    return 2.0f * square(distance) / absolute(dot(area_normal, direction));
}

FUNCTION float emitter_pdf(const Vertices& vertices, Vec3 from, Vec3 direction, float distance) {
    float solid_angle = project_triangle(vertices, from).solid_angle;
    return solid_angle > 0.0f ? reciprocal(solid_angle)
                              : area_sampling_pdf(area_normal(vertices), direction, distance);
}

FUNCTION LightSample sample_emitter(const Scene& scene, uint index, Vec3 from, Vec2 u) {
    const Triangle& triangle = triangle_at(scene, index);
    const Material& material = material_at(scene, triangle.material & MATERIAL_INDEX_MASK);
    Vertices vertices = triangle_vertices(triangle);
    Vec3 front = area_normal(vertices);
    float height = dot(front, from - vertices.a);
    if (!(height > 0.0f || (material.flags & MATERIAL_EMITS_BOTH_SIDES))) return no_light_sample();

    SphericalTriangle projected = project_triangle(vertices, from);
    LightSample sample;
    sample.is_emitter = true;
    Vec3 barycentrics;
    float distance;
    if (projected.solid_angle > 0.0f) {
        sample.direction = sample_spherical_triangle(projected, u);
        distance = -height / dot(front, sample.direction);
        sample.pdf = reciprocal(projected.solid_angle);
        barycentrics = splat(0.0f);
        if (USES(scene, FEATURE_EMISSION_TEXTURES | FEATURE_ALPHA))
            barycentrics =
                hit_barycentrics(test_triangle(make_shear(from, sample.direction), triangle));
    } else {
        barycentrics = sample_uniform_triangle(u);
        Vec3 to_point = triangle_point(vertices, barycentrics) - from;
        distance = length(to_point);
        sample.direction = to_point / distance;
        sample.pdf = area_sampling_pdf(front, sample.direction, distance);
    }
    if (!(distance > 0.0f && distance < MAX_SCENE_DISTANCE && sample.pdf > 1e-20f &&
          sample.pdf < LARGE_FLOAT))
        return no_light_sample();

    // The shadow ray stops short by the rounding error of the light's vertices and of its length.
    constexpr float RELATIVE_ERROR = 16.0f / 16777216;
    Vec3 normal =
        front * ((height > 0.0f ? 1.0f : -1.0f) * fast_inverse_sqrt(length_squared(front)));
    float margin = multiply_add(RELATIVE_ERROR, distance + max_component(absolute(from)),
                                ray_offset(vertices, normal));
    sample.to_light = multiply_add(sample.direction, distance, normal * margin);
    sample.weight = emission_at(scene, material, index, barycentrics) / sample.pdf;
    if (USES(scene, FEATURE_ALPHA) && (triangle.material & TRIANGLE_HAS_ALPHA))
        sample.weight = sample.weight * opacity(scene, {index, 0}, barycentrics);
    return sample;
}
