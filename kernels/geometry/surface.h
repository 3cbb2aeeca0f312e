// The point that a ray hit, and where rays leave it from.
#pragma once
#include "geometry/attributes.h"
#include "geometry/triangle.h"

struct Surface {
    uint triangle;
    Corners corners;
    Vec3 weights, position;
    // The true normal and the interpolated one, both on the side that the ray came from.
    Vec3 face_normal, normal;
    bool is_front;
    float distance, clearance;
    // From `position` to the curved surface that the corners' normals suggest.
    Vec3 bulge;
    Vec2 uv;
};

// How far `position` lies below a corner's tangent plane, along that corner's normal.
FUNCTION Vec3 rise_to_tangent_plane(Vec3 position, Vec3 corner, Vec3 normal) {
    return normal * maximum(dot(corner - position, normal), 0.0f);
}

FUNCTION void interpolate_normals(const Scene& scene, Surface& surface) {
    const uint* packed =
        array_at<TriangleNormals>(scene, scene.header.normals)[surface.triangle].corners;
    if (packed[0] == 0) return;
    Vec3 a = normalize(unpack_direction(packed[0])), b = normalize(unpack_direction(packed[1]));
    Vec3 c = normalize(unpack_direction(packed[2]));
    Vec3 normal = weighted_sum(a, b, c, surface.weights);
    float side = dot(normal, surface.face_normal) < 0.0f ? -1.0f : 1.0f;
    surface.normal = normalize_or(normal * side, surface.face_normal);
    // Hanika, "Hacking the Shadow Terminator", 2021.
    surface.bulge = weighted_sum(
        rise_to_tangent_plane(surface.position, surface.corners.a, a * side),
        rise_to_tangent_plane(surface.position, surface.corners.b, b * side),
        rise_to_tangent_plane(surface.position, surface.corners.c, c * side), surface.weights);
}

FUNCTION Surface surface_at(const Scene& scene, uint triangle, Vec3 origin, Vec3 direction) {
    Surface surface;
    Shear shear = shear_of(origin, direction);
    Crossing crossing = cross_triangle(shear, triangle_at(scene, triangle));
    surface.triangle = triangle;
    surface.corners = corners_of(triangle_at(scene, triangle));
    surface.weights = weights_of(crossing);
    surface.distance = dot(surface.weights, crossing.depths) * shear.slope.z;
    surface.position = point_on(surface.corners, surface.weights);
    Vec3 front = normalize(area_normal(surface.corners));
    surface.is_front = dot(front, direction) < 0.0f;
    surface.normal = surface.face_normal = surface.is_front ? front : -front;
    surface.clearance = clearance(surface.corners, front);
    surface.bulge = splat(0.0f);
    if (USES(scene, FEATURE_NORMALS)) interpolate_normals(scene, surface);
    surface.uv = uv_at(scene, triangle, surface.weights);
    return surface;
}

FUNCTION Vec3 just_above(const Surface& surface) {
    return multiply_add(surface.face_normal, surface.clearance, surface.position);
}

// Grazing rays start from the curved surface, or the facets' own shadows would step the terminator.
// One that still dips under the facet meets it again and scatters anew, so no light is lost.
FUNCTION Vec3 departure(const Scene& scene, const Surface& surface, Vec3 direction, bool through) {
    constexpr float GRAZING_COSINE = 0.125f;
    if (through) return multiply_add(surface.face_normal, -surface.clearance, surface.position);
    if (!USES(scene, FEATURE_NORMALS)) return just_above(surface);
    float grazing = multiply_add(dot(direction, surface.face_normal), -1.0f / GRAZING_COSINE, 1.0f);
    return multiply_add(surface.bulge, saturate_unit(grazing), just_above(surface));
}
