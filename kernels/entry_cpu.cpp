// The kernels for the CPU: one path at a time. Compiled once for any processor and once for AVX2.
#ifdef __AVX2__
#include <immintrin.h>
#endif

// Nothing here may be merged with its twin from the other compilation.
namespace {

#include "geometry/traversal.h"
#include "path.h"

struct ChildBits {
    uint of[256];
    constexpr ChildBits() : of() {
        for (uint set = 0; set < 256; set++)
            for (uint child = 0; child < 8; child++)
                if (set >> child & 1) of[set] |= child_bits(child);
    }
};
constexpr ChildBits CHILD_BITS;

#ifdef __AVX2__

FUNCTION __m256 plane_distances(const void* planes, float step, float start) {
    __m256 grid = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i*)planes)));
    return _mm256_fmadd_ps(grid, _mm256_set1_ps(step), _mm256_set1_ps(start));
}

FUNCTION void clip(const Words& planes, Slab slab, float inverse, __m256& enter, __m256& leave) {
    uint backward = bits_of(inverse) >> 31;
    enter =
        _mm256_max_ps(enter, plane_distances((const u64*)&planes + backward, slab.step, slab.near));
    leave =
        _mm256_min_ps(leave, plane_distances((const u64*)&planes + !backward, slab.step, slab.far));
}

FUNCTION uint test_boxes(const NodeWords& node, const Ray& ray, float limit) {
    Slabs slabs = slabs_of(node, ray);
    __m256 enter = _mm256_setzero_ps(), leave = _mm256_set1_ps(limit);
    clip(node.x, slabs.x, ray.inverse.x, enter, leave);
    clip(node.y, slabs.y, ray.inverse.y, enter, leave);
    clip(node.z, slabs.z, ray.inverse.z, enter, leave);
    return CHILD_BITS.of[_mm256_movemask_ps(_mm256_cmp_ps(enter, leave, _CMP_LE_OQ))];
}

#else

FUNCTION void clip(const Words& planes, Slab slab, float inverse, float* enter, float* leave) {
    const unsigned char* near = (const unsigned char*)&planes + (inverse < 0.0f ? 8 : 0);
    const unsigned char* far = (const unsigned char*)&planes + (inverse < 0.0f ? 0 : 8);
    for (uint child = 0; child < 8; child++) {
        enter[child] = maximum(enter[child], near[child] * slab.step + slab.near);
        leave[child] = minimum(leave[child], far[child] * slab.step + slab.far);
    }
}

FUNCTION uint test_boxes(const NodeWords& node, const Ray& ray, float limit) {
    Slabs slabs = slabs_of(node, ray);
    float enter[8] = {}, leave[8] = {limit, limit, limit, limit, limit, limit, limit, limit};
    clip(node.x, slabs.x, ray.inverse.x, enter, leave);
    clip(node.y, slabs.y, ray.inverse.y, enter, leave);
    clip(node.z, slabs.z, ray.inverse.z, enter, leave);
    uint hits = 0;
    for (uint child = 0; child < 8; child++) hits |= (enter[child] <= leave[child]) << child;
    return CHILD_BITS.of[hits];
}

#endif

template <bool ANY_HIT> uint trace(const Scene& scene, Vec3 origin, Vec3 direction) {
    Ray ray = ray_from(origin, direction);
    Walk walk = start_walk(ANY_HIT ? 1.0f : FAR_AWAY);
    Siblings stack[MAX_TREE_DEPTH];
    while (has_nodes(walk)) {
        visit_node(scene, ray, walk, stack);
        while (walk.pending_triangles) visit_triangle<ANY_HIT>(scene, ray, walk);
    }
    return walk.triangle;
}

struct RayCounts {
    u64 rays;
    uint non_finite;
};

// Adds the task's samples of its pixel `index` to `sums`, which are that pixel's.
void render_pixel(const Scene& scene, const Sampling& sampling, const KernelTask& task, uint index,
                  u64* sums, RayCounts& counts) {
    Film film = {sums, sampling.channels, &counts.non_finite};
    for (uint turn = 0; turn < task.paths_per_pixel; turn++) {
        Path path = start_path(sampling, task, index, turn);
        path.pixel = 0;
        for (Outcome outcome = {true, false}; outcome.goes_on;) {
            ShadowRay shadow;
            uint hit = trace<false>(scene, path.origin, path.direction);
            outcome = advance(scene, sampling, film, path, hit, shadow);
            if (outcome.casts_shadow && trace<true>(scene, shadow.origin, shadow.reach) == NONE)
                add_radiance(scene, film, 0, shadow.radiance);
            counts.rays += 1 + outcome.casts_shadow;
        }
    }
}

Vec2 albedo_cell(uint row, uint column, float ior) { return integrate_albedo(row, column, ior); }
uint packed_direction(const Vec3& direction) { return pack_direction(direction); }

#include "inspect.h"

// Mirrored by `Kernels` in src/kernel/mod.rs.
struct EntryPoints {
    decltype(&render_pixel) render;
    decltype(&albedo_cell) albedo;
    decltype(&packed_direction) pack;
    decltype(&inspect) ask;
};

} // namespace

extern "C" const EntryPoints ENTRY_POINTS = {render_pixel, albedo_cell, packed_direction, inspect};
