// Stochastic alpha: the chance that a ray hits a surface rather than passing through it.
#pragma once
#include "material/texture.h"
#include "sampler.h"

FUNCTION float opacity(const Scene& scene, uint triangle, Vec3 barycentrics) {
    const Material& material = material_at(scene, triangle_at(scene, triangle).material);
    float alpha = material.alpha * interpolate_color(scene, triangle, barycentrics).alpha;
    if (USES(scene, FEATURE_DATA_TEXTURES) && material.textures[SLOT_ALPHA] != NONE)
        alpha *= scalar_texture(scene, material, SLOT_ALPHA,
                                interpolate_uv(scene, triangle, barycentrics));
    if (material.flags & MATERIAL_MASK) return alpha >= material.alpha_cutoff ? 1.0f : 0.0f;
    return alpha;
}
