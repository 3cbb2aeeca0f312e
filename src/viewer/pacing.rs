//! How large a draft is, and how many samples a pass brings, from how long the last ones took. It
//! reads no clock.

/// A move may wait for one draft, and then for its own and for that one's encoding.
const DRAFT_SECONDS: f64 = 0.018;
const ENCODE_SECONDS: f64 = 0.012;
/// The share of a draft's time for samples. On a GPU the rest goes to moving its pixels.
const SAMPLING_SHARE: f64 = 0.3;
const MOST_DRAFT_SPP: f64 = 8.0;
/// A job has a cost that no smaller size saves. So a draft keeps the pixels that take this long to
/// sample, within these limits.
const LEAST_SECONDS: f64 = 0.0005;
const LEAST_PIXELS: [f64; 2] = [64.0 * 36.0, 480.0 * 270.0];
const FIRST_PIXELS: f64 = 160.0 * 90.0;
/// One slow draft, as after a load, must not shrink the next ones much.
const STEP_LIMITS: [f64; 2] = [0.5, 2.0];
/// While the first pass is far off, each further draft has this many times the pixels.
const REFINEMENT: u64 = 9;
/// A pass takes half as long as all before it, within these limits.
const PASS_SECONDS: [f64; 2] = [0.05, 1.0];
/// Another view may be much slower than the one that was measured.
const MOST_FIRST_SPP: u32 = 16;

pub(super) struct Pacing {
    draft_pixels: f64,
    /// Of the last pass, and 0 before it.
    pub samples_per_second: f64,
}

pub(super) fn pixels([width, height]: [u32; 2]) -> u64 {
    u64::from(width) * u64::from(height)
}

/// `full` in about so many pixels, and no more than it has.
fn scaled(full: [u32; 2], wanted_pixels: f64) -> [u32; 2] {
    let scale = (wanted_pixels / pixels(full) as f64).sqrt().min(1.0);
    full.map(|side| ((f64::from(side) * scale).round() as u32).max(1))
}

impl Pacing {
    pub fn new() -> Self {
        Self { draft_pixels: FIRST_PIXELS, samples_per_second: 0.0 }
    }

    /// The size and the samples of a picture while the view changes.
    pub fn draft(&self, full: [u32; 2]) -> ([u32; 2], u32) {
        let size = scaled(full, self.draft_pixels);
        let spp = self.samples_per_second * DRAFT_SECONDS * SAMPLING_SHARE / pixels(size) as f64;
        (size, spp.clamp(1.0, MOST_DRAFT_SPP) as u32)
    }

    /// `encode_seconds` is for each pixel.
    pub fn on_draft(&mut self, size: [u32; 2], seconds: f64, encode_seconds: f64) {
        let pixels = pixels(size) as f64;
        let room = (DRAFT_SECONDS / seconds).min(ENCODE_SECONDS / (encode_seconds * pixels));
        let least =
            (self.samples_per_second * LEAST_SECONDS).clamp(LEAST_PIXELS[0], LEAST_PIXELS[1]);
        // The root halves the step, which steadies the size.
        self.draft_pixels = (pixels * room.clamp(STEP_LIMITS[0], STEP_LIMITS[1]).sqrt()).max(least);
    }

    /// The size of a finer draft after one of `size`, unless the first pass would come nearly as soon.
    pub fn refinement(size: [u32; 2], full: [u32; 2]) -> Option<[u32; 2]> {
        let finer = REFINEMENT * pixels(size);
        (3 * finer < pixels(full)).then(|| scaled(full, finer as f64))
    }

    /// The samples that the next pass adds to `spp`, which took `seconds`.
    pub fn pass(&self, size: [u32; 2], spp: u32, seconds: f64) -> u32 {
        let seconds = (seconds / 2.0).clamp(PASS_SECONDS[0], PASS_SECONDS[1]);
        let affordable = (self.samples_per_second * seconds / pixels(size) as f64) as u32;
        affordable.clamp(1, (3 * spp).max(MOST_FIRST_SPP))
    }
}

#[test]
fn drafts_settle_at_the_size_that_takes_their_time() {
    const FULL: [u32; 2] = [1280, 720];
    let settled = |seconds_per_pixel: f64, encode_seconds: f64| {
        let mut pacing = Pacing::new();
        for _ in 0..60 {
            let (size, _) = pacing.draft(FULL);
            pacing.on_draft(size, 0.008 + seconds_per_pixel * pixels(size) as f64, encode_seconds);
        }
        pacing.draft(FULL).0
    };
    assert_eq!(settled(1e-9, 1e-9), FULL);
    assert_eq!(settled(1e-3, 0.0), [64, 36]);
    assert!(settled(0.01 / 230_400.0, 0.0)[0].abs_diff(640) <= 2);
    assert!(settled(1e-9, ENCODE_SECONDS / 57_600.0)[0].abs_diff(320) <= 2);
}
