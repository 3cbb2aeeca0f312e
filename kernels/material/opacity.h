// The chance that a ray meets a surface rather than passing through it.
#pragma once
#include "material/texture.h"
#include "sampler.h"

FUNCTION float opacity(const Scene& scene, uint triangle, Vec3 weights) {
    const Material& material = material_at(scene, triangle_at(scene, triangle).material);
    float alpha = material.alpha * color_at(scene, triangle, weights).alpha;
    if (USES(scene, FEATURE_DATA_TEXTURES) && material.textures[SLOT_ALPHA] != NONE)
        alpha *= value_factor(scene, material, SLOT_ALPHA, uv_at(scene, triangle, weights));
    if (material.flags & MATERIAL_MASK) return alpha >= material.alpha_cutoff ? 1.0f : 0.0f;
    return alpha;
}
