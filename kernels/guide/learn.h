// Adds what a training path has found to the sums of its cells, from which `src/guide` fits the
// next guide. Each term is rounded by itself, so the order of the paths does not matter.
#pragma once
#include "guide/lobes.h"

FUNCTION u64 training_term(float amount) {
    constexpr float MOST = 1u << MOST_TERM_BITS;
    float bounded = amount == amount ? minimum(maximum(amount, -MOST), MOST) : 0.0f;
    return (u64)(long long)(bounded * (float)(1u << TRAINING_BITS));
}

// The sums of one cell, and the checksum of what a path adds to any.
struct CellAdder {
    CellSums& sums;
    u64 first_word;
    u64& checksum;
};

FUNCTION void add(const CellAdder& cell, u64& sum, float amount) {
    u64 term = training_term(amount);
    if (term == 0) return;
    accumulate(&sum, term);
    cell.checksum += term * (2 * (cell.first_word + (&sum - (u64*)&cell.sums)) + 1);
}

// From the top, as the leading bits of floats: the weight in 15 bits, the pdf that would have made
// the sample an ordinary one in 8, and the distance in 9. Then the direction.
FUNCTION u64 pack_outlier(float weight, float pdf, Vec3 to_light) {
    uint numbers = float_to_bits(weight) >> 16 << 17 | float_to_bits(pdf) >> 23 << 9 |
                   float_to_bits(length(to_light)) >> 22;
    return (u64)numbers << 32 | pack_octahedral(to_light);
}

FUNCTION void learn_place(const CellAdder& adder, const GuideCell& cell,
                          const TrainingVertex& vertex) {
    add(adder, adder.sums.vertices, 1.0f);
    for (uint axis = 0; axis < SPLIT_AXES; axis++) {
        float coordinate = axis < 3 ? (vertex.position[axis] - cell.center[axis]) / cell.size
                                    : vertex.normal[axis - 3];
        add(adder, adder.sums.coordinates[axis], coordinate);
        add(adder, adder.sums.squared_coordinates[axis], square(coordinate));
    }
}

// One step of expectation maximization, in which the BSDF is a lobe that cannot move. `light` came
// along the vertex's ray from `distance` away, and is `excess` times what was expected.
FUNCTION void learn_direction(const CellAdder& adder, const GuideCell& cell,
                              const TrainingVertex& vertex, float light, float excess,
                              float distance) {
    // By the light alone, the lobes would follow the mean. By its square they would follow the
    // variance, but swing from round to round.
    constexpr float MOST_WEIGHT = 1000.0f;
    float weight = minimum(light * square_root(excess), MOST_WEIGHT);
    Vec3 from = vec3(vertex.position), direction = vec3(vertex.direction), pole = {};
    // One lobe takes the part of all, by its chance of having drawn the direction. That spares most
    // of the atomics.
    uint chosen = 0, seed = hash(float_to_bits(direction.x), float_to_bits(from.y));
    float of_lobes = 0.0f;
    for (uint i = 0; i < GUIDE_LOBES; i++) {
        Vec3 own_pole = lobe_pole(cell.lobes[i], from);
        float own = lobe_pdf(cell.lobes[i], own_pole, direction);
        of_lobes += own;
        if (next_random(seed) * of_lobes <= own) chosen = i, pole = own_pole;
    }
    float share = cell.light.lobe_share * vertex.diffuse_share;
    float pdf = mix(vertex.bsdf_pdf, of_lobes, share), part = weight * share * of_lobes / pdf;
    Vec3 offset = moebius_map(-pole, direction) * part;
    LobeSums& sums = adder.sums.lobes[chosen];
    add(adder, adder.sums.weight, weight * vertex.diffuse_share);
    add(adder, adder.sums.squared_weight, square(weight));
    add(adder, sums.weight, part);
    add(adder, sums.squared_weight, square(part));
    add(adder, sums.offset[0], offset.x);
    add(adder, sums.offset[1], offset.y);
    add(adder, sums.offset[2], offset.z);
    add(adder, sums.nearness, part * cell.size / multiply_add(cell.size, 0.5f, distance));
    Vec3 to_light = multiply_add(direction, distance, from - vec3(cell.center));
    float unexplained = weight - part;
    // A lobe would do little for a direction that needs no higher pdf than this.
    constexpr float LEAST_OUTLIER_PDF = 8.0f;
    if (unexplained > 0.0f && pdf * excess > LEAST_OUTLIER_PDF && is_finite(pdf * excess) &&
        length_squared(to_light) > 1e-30f)
        raise_to(&adder.sums.outlier, pack_outlier(unexplained, pdf * excess, to_light));
}

// `incident` is all the light that came along the vertex's ray.
FUNCTION void learn_light(const CellAdder& adder, const Guide& guide, const GuideCell& cell,
                          const TrainingVertex& vertex, float incident, float distance) {
    float expected = vertex.throughput * vertex.importance *
                     multiply_add(guide.brightness, 1.0f / DARK_CELL_DIVISOR, cell.light.radiance);
    if (!(expected > 0.0f)) return;
    float direct = vertex.direct * vertex.importance, indirect = incident * vertex.importance;
    add(adder, adder.sums.expected, expected);
    add(adder, adder.sums.reflected, direct + indirect);
    if (direct > 0.0f) {
        float squared = square(direct) / expected;
        add(adder, adder.sums.lit, 1.0f);
        add(adder, adder.sums.squared_direct, squared * vertex.light_survival);
        add(adder, adder.sums.light_bins[vertex.light_bin], squared * vertex.light_pdf);
    }
    if (!(indirect > 0.0f)) return;
    float excess = indirect * vertex.survival / expected;
    add(adder, adder.sums.squared_indirect, indirect * excess);
    if (vertex.bsdf_pdf > 0.0f) learn_direction(adder, cell, vertex, indirect, excess, distance);
}

// For the path `index` of those that have just been traced.
FUNCTION void learn_at(const Training& training, uint index) {
    const TrainingVertex* vertices = training.vertices + (u64)index * TRAINING_VERTICES;
    const Guide& guide = training.guide;
    uint number = training.first_path + index, last = vertices[0].cell;
    if (last == 0) return;
    float light = 0.0f, distance = FARTHEST_LOBE;
    u64 checksum = 0;
    for (uint i = last; i > 0; i--) {
        const TrainingVertex& vertex = load_struct(vertices + i);
        const GuideCell& cell = load_struct(guide.cells + vertex.cell);
        CellSums& sums =
            training.cell_sums[vertex.cell * training.cell_copies + number % training.cell_copies];
        CellAdder adder = {sums, vertex.cell * (sizeof sums / sizeof(u64)), checksum};
        // By runs of a warp's width, which then skips it as a whole.
        if (number / 32 % PLACE_STRIDE == 0) learn_place(adder, cell, vertex);
        learn_light(adder, guide, cell, vertex, light + vertex.found, distance);
        light += vertex.found + vertex.direct;
        // Light that glass has bent comes from no place along the ray.
        const TrainingVertex& before = vertices[i - 1];
        distance = before.leads_to_specular ? FARTHEST_LOBE
                                            : length(vec3(vertex.position) - vec3(before.position));
    }
    const TrainingVertex& first = vertices[1];
    float indirect = first.bounces > 0 ? light : light - first.direct - first.found;
    float error = multiply_add(-first.throughput, guide.cells[first.cell].light.radiance, light);
    constexpr float MOST_SQUARED_ERROR = 1000.0f;
    RoundSums& sums = training.round_sums[number % ROUND_COPIES];
    accumulate(&sums.reflected, training_term(light / guide.brightness));
    accumulate(&sums.indirect, training_term(indirect / guide.brightness));
    if (first.leads_to_specular && first.diffuse_share > 0.5f) accumulate(&sums.caustic_paths, 1);
    accumulate(&sums.squared_error,
               training_term(minimum(square(error * first.importance), MOST_SQUARED_ERROR)));
    accumulate(&sums.checksum, checksum);
    if (number - training.first_witness < WITNESSES) accumulate(&sums.witness, checksum);
}
