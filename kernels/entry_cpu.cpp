// The kernels for the CPU. Compiled once for any processor, once for AVX2 and once for AVX-512.
#ifdef __AVX2__
#if __GNUC__ == 12
// It warns of its own AVX-512 intrinsics.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>
#endif

// Internal linkage keeps the linker from merging the two compilations.
namespace {

#include "checksum.h"
#include "guide/learn.h"
#include "wave_cpu.h"

void render_pixels(const Scene& scene, const Sampling& sampling, const Guides& guides,
                   const KernelTask* tasks, uint task_count, uint first_pixel, uint path_count,
                   u64* sums, RayCounts& counts) {
    Film film = {sums - (u64)first_pixel * sampling.channels, sampling.channels, &counts.non_finite,
                 nullptr};
    const KernelTask* task = tasks;
    uint index = first_pixel - task->first_pixel, path_in_pixel = 0;
    auto generate = [&] {
        if (path_in_pixel == task->paths_per_pixel) path_in_pixel = 0, index++;
        if (index == task->pixel_count) index = 0, task++;
        return generate_camera_path(scene, sampling, *task, index, path_in_pixel++);
    };
    counts.rays +=
        follow_paths(scene, sampling, guides, film, {tasks, task_count}, path_count, generate);
}

// Leaves the records of `count` paths, from the one at `index` on.
void trace_training_paths(const Scene& scene, const Sampling& sampling, const Training& training,
                          uint index, uint count) {
    uint non_finite = 0;
    Guides guides;
    for (Guide& guide : guides.stages) guide = training.guide;
    follow_paths(scene, sampling, guides, {nullptr, 0, &non_finite, training.vertices}, {}, count,
                 [&] { return generate_training_path(scene, sampling, training, index++); });
}

void train(const Scene& scene, const Sampling& sampling, const Training& training) {
    trace_training_paths(scene, sampling, training, 0, training.count);
    for (uint index = 0; index < training.count; index++) learn_at(training, index);
}

u64 checksum(const u64* words, u64 count, u64 first_index, u64 addend) {
    u64 sum = 0;
    for (u64 i = 0; i < count; i++) sum += checksum_term(words[i] + addend, first_index + i);
    return sum;
}

void mean_texel(const Texture& texture, const Words* texels, const float* srgb_table,
                const TriangleUvs& uvs, uint count, Vec3& mean) {
    Scene scene = {};
    scene.srgb_table = srgb_table;
    mean = splat(0.0f);
    for (uint i = 0; i < count; i++) {
        Vec3 barycentrics = sample_uniform_triangle(sobol_2d(0, i, 0));
        Vec2 uv = {dot(vec3(uvs.u), barycentrics), dot(vec3(uvs.v), barycentrics)};
        Rgba texel = filter_texels_noinline(scene, texture, texels, transform_uv(texture, uv));
        mean = mean + texel.rgb / (float)count;
    }
}

void albedo_cell(uint row, uint column, const TabulatedLobe& lobe, Vec2& cell) {
    cell = integrate_albedo(row, column, lobe);
}

float coat_albedo(const BsdfNode& plastic, float cosine, bool is_reflected) {
    return integrate_coat(plastic, cosine, is_reflected ? REFLECTED : REFRACTED);
}

uint pack_normal(const Vec3& normal) { return pack_octahedral(normal); }

} // namespace

extern "C" const CpuEntryPoints ENTRY_POINTS = CPU_ENTRY_POINTS;
