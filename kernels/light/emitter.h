// Emissive triangles: sampled by solid angle from nearby, and by area from afar.
#pragma once
#include "light/light_sample.h"
#include "material/finish.h"
#include "material/opacity.h"

// A triangle as seen from a point.
struct SphericalTriangle {
    Vec3 a, b, c;
    float volume;
    // Zero where sampling by area does as well, or rounding would spoil this.
    float solid_angle;
};

FUNCTION SphericalTriangle project_triangle(const Corners& corners, Vec3 from) {
    constexpr float FAR_SQUARED = 16.0f, LEAST_SOLID_ANGLE = 1e-3f;
    SphericalTriangle seen = {corners.a - from, corners.b - from, corners.c - from, 0.0f, 0.0f};
    float size_squared = maximum(length_squared(seen.b - seen.a), length_squared(seen.c - seen.a));
    if (length_squared(seen.a) > FAR_SQUARED * size_squared) return seen;
    seen = {normalize(seen.a), normalize(seen.b), normalize(seen.c), 0.0f, 0.0f};
    seen.volume = absolute(dot(seen.a, cross(seen.b, seen.c)));
    // Van Oosterom and Strackee, 1983.
    float cosines = 1.0f + dot(seen.a, seen.b) + dot(seen.c, seen.a + seen.b);
    float solid_angle = 2.0f * arc_tangent(seen.volume, cosines);
    if (solid_angle > LEAST_SOLID_ANGLE && seen.volume > 0.1f * LEAST_SOLID_ANGLE)
        seen.solid_angle = solid_angle;
    return seen;
}

// Arvo's method (1995) in the form of Peters (2021): cut off the part with the wanted area along
// the arc from a to c, then pick a point between b and the cut.
FUNCTION Vec3 sample_spherical_triangle(const SphericalTriangle& t, Vec2 u) {
    Angle half = angle_of_turns(u.x * t.solid_angle * (0.25f * INVERSE_PI));
    float along_a = difference_of_products(t.volume, half.cosine, dot(t.c, t.a + t.b), half.sine);
    Vec3 bisector = multiply_add(t.a, along_a, t.c * ((1.0f + dot(t.a, t.b)) * half.sine));
    Vec3 cut = reflect(t.a, normalize_or(bisector, t.a));
    float full_drop = 0.5f * length_squared(cut - t.b), drop = u.y * full_drop;
    float share = safe_root(u.y * (2.0f - drop) / maximum(2.0f - full_drop, 1e-12f));
    return normalize(multiply_add(cut, share, t.b * (1.0f - drop - share * (1.0f - full_drop))));
}

// Heitz, "A Low-Distortion Map Between Triangle and Square", 2019.
FUNCTION Vec3 sample_triangle_weights(Vec2 u) {
    float half = 0.5f * minimum(u.x, u.y);
    return {u.x - half, u.y - half, 1.0f - (u.x - half) - (u.y - half)};
}

FUNCTION float pdf_by_area(Vec3 area_normal, Vec3 direction, float distance) {
    return 2.0f * square(distance) / absolute(dot(area_normal, direction));
}

FUNCTION float emitter_pdf(const Corners& corners, Vec3 from, Vec3 direction, float distance) {
    float solid_angle = project_triangle(corners, from).solid_angle;
    return solid_angle > 0.0f ? 1.0f / solid_angle
                              : pdf_by_area(area_normal(corners), direction, distance);
}

FUNCTION LightSample sample_emitter(const Scene& scene, uint index, Vec3 from, Vec2 u) {
    const Triangle& triangle = triangle_at(scene, index);
    const Material& material = material_at(scene, triangle.material);
    Corners corners = corners_of(triangle);
    Vec3 front = area_normal(corners);
    float height = dot(front, from - corners.a);
    if (!(height > 0.0f || (material.flags & MATERIAL_EMITS_BOTH_SIDES))) return no_light();

    SphericalTriangle seen = project_triangle(corners, from);
    LightSample sample;
    Vec3 weights;
    float distance;
    if (seen.solid_angle > 0.0f) {
        sample.direction = sample_spherical_triangle(seen, u);
        distance = -height / dot(front, sample.direction);
        sample.pdf = 1.0f / seen.solid_angle;
        weights = splat(0.0f);
        if (USES(scene, FEATURE_EMISSION_TEXTURES | FEATURE_ALPHA))
            weights = weights_of(cross_triangle(shear_of(from, sample.direction), triangle));
    } else {
        weights = sample_triangle_weights(u);
        Vec3 toward = point_on(corners, weights) - from;
        distance = length_of(toward);
        sample.direction = toward / distance;
        sample.pdf = pdf_by_area(front, sample.direction, distance);
    }
    if (!(distance > 0.0f && distance < BEYOND_THE_SCENE && sample.pdf > 1e-20f &&
          sample.pdf < FAR_AWAY))
        return no_light();

    // The shadow ray stops short by the rounding of the light's corners and of its own length.
    constexpr float ROUNDINGS = 16.0f / 16777216;
    Vec3 normal =
        front * ((height > 0.0f ? 1.0f : -1.0f) * rough_inverse_root(length_squared(front)));
    float margin =
        multiply_add(ROUNDINGS, distance + largest(absolute(from)), clearance(corners, normal));
    sample.reach = multiply_add(sample.direction, distance, normal * margin);
    sample.weight = emission_at(scene, material, index, weights) / sample.pdf;
    if (USES(scene, FEATURE_ALPHA) && (triangle.material & TRIANGLE_HAS_ALPHA))
        sample.weight = sample.weight * opacity(scene, index, weights);
    return sample;
}
