//! What Rust shares with the kernels that follow a guide and train one.

use serde::{Deserialize, Serialize};

use super::macros::shared;
use super::{Pointer, PointerMut, View, Words};

shared! {
    /// Stage k serves the samples from 4^k up to four times that. The first also serves sample 0.
    const GUIDE_STAGES = 10;
    /// Each guided bounce adds a little variance to the throughput, which longer paths would compound.
    const GUIDED_BOUNCES = 16;
    const GUIDE_LOBES = 4;
    /// In render units. Light from farther away has no parallax.
    const FARTHEST_LOBE = 16;
    /// A lobe's chance counts in units of 2^-this.
    const LOBE_CHANCE_BITS = 16;
    /// The square of a light sample's two random numbers is cut into bins.
    const LIGHT_COLUMNS = 8;
    const LIGHT_ROWS = 4;
    /// A node may split by a coordinate of the position or of the normal.
    const SPLIT_AXES = 6;
    /// A cell is expected to reflect its radiance, and the picture's brightness over this.
    const DARK_CELL_DIVISOR = 16;
    const ROUND_COPIES = 256;
    /// A training path's records: the camera's, and those of its first guided vertices. The last
    /// gathers the light of all that follow.
    const TRAINING_VERTICES = 12;
    /// Training sums count in units of 2^-this, and one term is at most 2^`MOST_TERM_BITS`.
    const TRAINING_BITS = 24;
    const MOST_TERM_BITS = 20;
    /// One path in this many adds to the sums that place and count vertices.
    const PLACE_STRIDE = 4;
    /// So many paths of a GPU's round have a checksum of their own, and the CPU traces them again.
    const WITNESSES = 8;

    ---

    /// Directions toward a ball of light.
    #[repr(align(16))]
    #[derive(Serialize, Deserialize)]
    struct GuideLobe {
        center: [f32; 3],
        /// The upper half of a float, and below it the lobe's chance.
        radius_and_chance: u32,
    }

    #[repr(align(16))]
    #[derive(Serialize, Deserialize)]
    struct CellLight {
        /// The chance that a diffuse surface samples the lobes.
        lobe_share: f32,
        /// What a white surface reflects.
        radiance: f32,
        /// Times a vertex's worth, the chances of a shadow ray and of a further bounce.
        light_survival: f32,
        survival: f32,
    }

    #[repr(align(16))]
    #[derive(Serialize, Deserialize)]
    struct LightBins {
        /// For each, in 256ths: where it starts, and where its later three rows start.
        columns: [u32; 8],
    }

    /// What is known of the light at one leaf of a guide's tree. It fills one line of a GPU's cache,
    /// and is read in few wide loads, since each thread has another.
    #[repr(align(16))]
    #[derive(Serialize, Deserialize)]
    struct GuideCell {
        lobes: [GuideLobe; 4],
        light_bins: LightBins,
        light: CellLight,
        /// The mean of its vertices, and their distance from that. Training sums are relative to them.
        center: [f32; 3],
        size: f32,
    }

    /// A complete k-d tree. Node 1 is the root, and node n has the children 2n and 2n + 1.
    struct Guide {
        /// Null if paths are not guided.
        cells: Pointer<GuideCell>,
        /// The splits of each node and of its children. A split is a float to compare with, whose
        /// low bits name the coordinate: 0 to 2 for the position, and 4 to 6 for the normal.
        nodes: Pointer<Words>,
        depth: u32,
        /// The mean reflected radiance of the picture.
        brightness: f32,
    }

    struct Guides {
        stages: [Guide; 10],
    }

    /// Light is the mean of the three colours, as it arrives at the camera.
    #[repr(align(16))]
    struct TrainingVertex {
        position: [f32; 3],
        /// In the camera's record, the number of the last record instead.
        cell: u32,
        normal: [f32; 3],
        /// The path's throughput times the albedo.
        throughput: f32,
        /// Of the next ray. The pdf is zero if there is none, or if its lobe is perfectly smooth.
        direction: [f32; 3],
        bsdf_pdf: f32,
        diffuse_share: f32,
        survival: f32,
        light_survival: f32,
        /// The density of the light sample's random numbers, with its roulette.
        light_pdf: f32,
        light_bin: u32,
        /// What the light sample brought, and what the path met before its next record.
        direct: f32,
        found: f32,
        /// As the path's.
        importance: f32,
        bounces: u32,
        /// Whether the path went on to glass or a mirror, before its next record.
        leads_to_specular: u32,
        /// Makes it a whole number of wide loads.
        unused: [u32; 2],
    }

    /// Over the directions that a lobe accounts for. Each is weighted by the variance that it adds.
    struct LobeSums {
        weight: u64,
        squared_weight: u64,
        /// Of the directions, after the map that would make the lobe uniform.
        offset: [u64; 3],
        /// The cell's size over the distance to the light.
        nearness: u64,
    }

    /// Over a cell's vertices. Light is relative to its pixel, and signed sums wrap.
    struct CellSums {
        vertices: u64,
        coordinates: [u64; 6],
        squared_coordinates: [u64; 6],
        /// The light that the cell was expected to reflect, and that it did.
        expected: u64,
        reflected: u64,
        /// Each over what was expected.
        squared_direct: u64,
        squared_indirect: u64,
        /// The light samples that brought light, and `squared_direct` for each bin.
        lit: u64,
        light_bins: [u64; 32],
        /// As a lobe's, over all directions.
        weight: u64,
        squared_weight: u64,
        lobes: [LobeSums; 4],
        /// No sum, but the maximum of `pack_outlier` in `kernels/guide/learn.h`.
        outlier: u64,
    }

    /// Over a round's paths.
    struct RoundSums {
        /// Light that was reflected, and that was more than once, over the guide's brightness.
        reflected: u64,
        indirect: u64,
        /// The paths that went on from their first, matte vertex to glass or a mirror.
        caustic_paths: u64,
        /// Of the light, relative to its pixel.
        squared_error: u64,
        /// Of all that the paths added to cells: each term times its word's odd number.
        checksum: u64,
        /// The same, of the witnesses alone.
        witness: u64,
    }

    /// Some paths of a round of training.
    struct Training {
        view: View,
        /// The one that they follow.
        guide: Guide,
        /// Null unless the wave trains.
        vertices: PointerMut<TrainingVertex>,
        /// Each is there several times, so that threads seldom add to the same one.
        round_sums: PointerMut<RoundSums>,
        cell_sums: PointerMut<CellSums>,
        cell_copies: u32,
        round: u32,
        /// The first of the witnesses, which are consecutive paths.
        first_witness: u32,
        first_path: u32,
        count: u32,
        /// Makes it a whole number of 64-bit words.
        unused: u32,
    }
}
