// What a guide says at a path's vertex: where to go, where to look for light, and whether either
// is worth a ray. No guide can bias a picture, since every choice keeps a chance above zero.
#pragma once
#include "guide/light_bins.h"
#include "guide/lobes.h"
#include "material/scattering.h"
#include "path_state.h"

// The least chance of any ray.
constexpr float LEAST_SURVIVAL = 0.1f;

struct Guidance {
    // Null if the vertex is not guided.
    const GuideCell* cell;
    // The chance of sampling the lobes in place of the BSDF.
    float lobe_share;
    // The chances of a further bounce and of a shadow ray.
    float survival, light_survival;
    // A training path has made a record of the vertex.
    bool is_recorded;
};

struct GuidedVertex {
    // The normal is zero in a medium.
    Vec3 position, normal, albedo;
    // The share of its light that it scatters so widely that the guide's directions apply.
    float diffuse_share;
};

FUNCTION const Guide& guide_of(const Guides& guides, const Path& path) {
    uint octave = (float_to_bits((float)(sample_index(path) | 1)) >> 23) - 127;
    return guides.stages[octave / 2];
}

FUNCTION uint find_cell(const Guide& guide, Vec3 position, Vec3 normal) {
    auto is_above = [&](uint split) {
        Vec3 point = split & 4 ? normal : position;
        return (split & 2 ? point.z : split & 1 ? point.y : point.x) > bits_to_float(split);
    };
    uint node = 1;
    for (uint level = 0; level < guide.depth; level += 2) {
        Words splits = load_words(guide.nodes + node);
        bool is_second = is_above(splits.x);
        node = 4 * node + 2 * is_second + is_above(is_second ? splits.z : splits.y);
    }
    return (node >> guide.depth % 2) - (1u << guide.depth);
}

// Whether the path's throughput no longer tells what it is worth.
FUNCTION bool has_been_guided(const Path& path) {
    return path.importance > 0.0f && bounce_count(path) < GUIDED_BOUNCES;
}

// Begins the next record of a training path, if it has one left.
FUNCTION bool record_vertex(const Film& film, Path& path, const GuidedVertex& vertex, uint cell,
                            const Guidance& guidance) {
    uint number = path.pixel % TRAINING_VERTICES + 1;
    if (number == TRAINING_VERTICES) return false;
    film.vertices[++path.pixel - number].cell = number;
    TrainingVertex record = {};
    store_vec3(record.position, vertex.position);
    store_vec3(record.normal, vertex.normal);
    record.cell = cell;
    record.throughput = average(path.throughput * vertex.albedo);
    record.diffuse_share = vertex.diffuse_share;
    record.survival = guidance.survival;
    record.light_survival = guidance.light_survival;
    record.importance = path.importance;
    record.bounces = bounce_count(path);
    film.vertices[path.pixel] = record;
    return true;
}

// Tells a training path's last record of the surface that its ray has come to.
FUNCTION void record_next_surface(const Film& film, const Path& path, float diffuse_share) {
    constexpr float MOST_SPECULAR_SHARE = 0.25f;
    if (film.vertices && diffuse_share < MOST_SPECULAR_SHARE)
        film.vertices[path.pixel].leads_to_specular = true;
}

// Roulette is by the deviation that a ray is expected to add to its pixel (Rath et al., "EARS",
// 2022). The first guided vertex estimates that pixel's brightness.
FUNCTION Guidance guidance_at(const Guide& guide, const Sampling& sampling, const Film& film,
                              Path& path, const GuidedVertex& vertex) {
    constexpr float LEAST_DIFFUSE_SHARE = 0.05f;
    // Pixels darker than this share of the picture count as if they were not.
    constexpr float DARK_PIXEL = 0.5f;
    // A path's last ray only gathers emission, most of which light sampling finds.
    constexpr float LAST_BOUNCE_WORTH = 0.35f;
    // Light that the guide has missed is then no great firefly. Training must find it.
    constexpr float LEAST_FIRST_SURVIVAL = 0.25f;
    if (!(vertex.diffuse_share > LEAST_DIFFUSE_SHARE) || bounce_count(path) >= GUIDED_BOUNCES)
        return {};
    uint index = find_cell(guide, vertex.position, vertex.normal);
    const CellLight& cell = load_struct(&guide.cells[index].light);
    Vec3 throughput = path.throughput * vertex.albedo;
    float least = LEAST_SURVIVAL;
    if (path.importance == 0.0f) {
        path.importance = reciprocal(
            multiply_add(average(throughput), cell.radiance, DARK_PIXEL * guide.brightness));
        least = film.vertices ? 1.0f : LEAST_FIRST_SURVIVAL;
    }
    float worth = square_root(length_squared(throughput) * (1.0f / 3)) * path.importance;
    float survival = worth * cell.survival;
    if (bounce_count(path) + 1 == sampling.max_bounces && vertex.diffuse_share > 0.5f)
        survival *= LAST_BOUNCE_WORTH;
    Guidance guidance = {guide.cells + index, cell.lobe_share * vertex.diffuse_share,
                         minimum(maximum(survival, least), 1.0f),
                         minimum(maximum(worth * cell.light_survival, LEAST_SURVIVAL), 1.0f),
                         false};
    guidance.is_recorded = film.vertices && record_vertex(film, path, vertex, index, guidance);
    return guidance;
}

// The numbers for the vertex's light sample. Their pdf is zero if it takes none.
FUNCTION WarpedNumbers light_numbers(const Film& film, const Path& path, const Guidance& guidance) {
    Vec2 u = sample_2d(path, DIMENSION_LIGHT);
    if (!guidance.cell) return {u, 1.0f, 0};
    if (!(u.y < guidance.light_survival)) return {};
    u.y = remap_sample(u.y, 0.0f, guidance.light_survival);
    WarpedNumbers warped = warp_light_numbers(load_struct(&guidance.cell->light_bins), u);
    warped.pdf *= guidance.light_survival;
    if (guidance.is_recorded) {
        film.vertices[path.pixel].light_pdf = warped.pdf;
        film.vertices[path.pixel].light_bin = warped.bin;
    }
    return warped;
}

// Draws from the lobes or by `sample`, and weighs the two by the balance heuristic. The result's
// pdf stays the BSDF's: MIS with lights is no worse for that, and needs no second look at the
// lobes.
template <typename Sample, typename Evaluate>
FUNCTION BsdfSample sample_guided(const Film& film, const Path& path, const Guidance& guidance,
                                  Vec3 from, Vec2 u, Sample sample, Evaluate evaluate) {
    float share = guidance.lobe_share;
    BsdfSample result;
    if (guidance.cell && choose(share, u.x)) {
        Vec3 direction = sample_lobes(*guidance.cell, from, u);
        result = weighted_sample(direction, evaluate(direction));
    } else {
        result = sample(u);
    }
    if (!guidance.cell) return result;
    if (guidance.is_recorded) {
        store_vec3(film.vertices[path.pixel].direction, result.direction);
        film.vertices[path.pixel].bsdf_pdf = result.pdf;
    }
    float ratio = result.pdf > 0.0f
                      ? lobes_pdf(*guidance.cell, from, result.direction) * reciprocal(result.pdf)
                      : 0.0f;
    result.weight = result.weight / mix(1.0f, ratio, share);
    return result;
}
