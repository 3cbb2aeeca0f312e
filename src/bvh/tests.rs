use std::sync::atomic::{AtomicU64, Ordering};

use glam::Vec3;

use super::*;

/// Counts how often a triangle is read.
struct Counted {
    triangles: Vec<[Vec3; 3]>,
    is_opaque: bool,
    reads: AtomicU64,
}

impl Counted {
    fn new(count: u32, shape: Shape, is_opaque: bool) -> Self {
        let triangles = (0..count).map(|index| shape(index, index as f32 / count as f32)).collect();
        Self { triangles, is_opaque, reads: AtomicU64::new(0) }
    }
}

impl Triangles for Counted {
    fn count(&self) -> u32 {
        self.triangles.len() as u32
    }

    fn corners(&self, id: u32) -> [Vec3; 3] {
        self.reads.fetch_add(1, Ordering::Relaxed);
        self.triangles[id as usize]
    }

    fn is_opaque(&self, _: u32) -> bool {
        self.is_opaque
    }
}

/// The triangle with an index, which is also given as a fraction of their number.
type Shape = fn(u32, f32) -> [Vec3; 3];

fn scattered(index: u32) -> Vec3 {
    let mut random = fastrand::Rng::with_seed(index.into());
    Vec3::new(random.f32(), random.f32(), random.f32())
}

fn rim(turns: f32) -> Vec3 {
    let (sine, cosine) = libm::sincosf(turns * std::f32::consts::TAU);
    Vec3::new(cosine, 0.0, sine)
}

const DUPLICATES: Shape = |_, _| Vec3::AXES;
const LONG_AND_THIN: Shape = |index, _| {
    let end = scattered(index);
    [-scattered(!index), end, end - Vec3::X / 1e4]
};
const FAN: Shape = |_, turns| [Vec3::ZERO, rim(turns), rim(turns + 1e-4)];
const TEAPOT_IN_A_STADIUM: Shape = |index, _| {
    let scale = if index % 1000 == 0 { 0.9 } else { 1e-6 };
    Vec3::AXES.map(|corner| (scattered(index) + corner / 50.0) * scale)
};
const NESTED: Shape = |_, fraction| Vec3::AXES.map(|corner| corner * libm::exp2f(-28.0 * fraction));

#[test]
fn quick_tree_of_awkward_shapes_has_each_triangle_once_and_fits_the_stack_after_linear_work() {
    let shapes = [DUPLICATES, LONG_AND_THIN, FAN, TEAPOT_IN_A_STADIUM, NESTED];
    for (number, shape) in shapes.into_iter().enumerate() {
        for count in [5000, 80_000] {
            let triangles = Counted::new(count, shape, false);
            let bvh = build_quick(&triangles);
            let mut ids = bvh.unwrap_or_else(|| panic!("shape {number} is too deep")).triangle_ids;
            ids.sort_unstable();
            assert!(ids.into_iter().eq(0..count), "shape {number}");
            let reads = triangles.reads.into_inner() / u64::from(count);
            assert!(reads <= 12, "shape {number} has {reads} reads of each of {count} triangles");
        }
    }
}

#[test]
fn quick_tree_leaves_out_a_pile_of_opaque_duplicates_and_triangles_without_area() {
    let shape: Shape = |index, _| if index < 3 { [Vec3::X; 3] } else { Vec3::AXES };
    assert_eq!(build_quick(&Counted::new(5000, shape, true)).unwrap().triangle_ids, [3]);
    for count in [0, 3] {
        assert_eq!(build_quick(&Counted::new(count, shape, true)).unwrap().triangle_ids, [0; 0]);
    }
}

#[test]
fn trees_do_not_depend_on_the_threads() {
    let triangles = Counted::new(20_000, TEAPOT_IN_A_STADIUM, true);
    let [one, five] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let trees = pool.install(|| [build_quick(&triangles), build_sah(&triangles, &|| false)]);
        trees.map(Option::unwrap).map(|bvh| (bvh.nodes, bvh.triangle_ids))
    });
    assert!(one == five);
}

#[test]
fn cancelled_build_ends_before_it_splits_anything() {
    let triangles = Counted::new(5000, LONG_AND_THIN, true);
    assert!(build_sah(&triangles, &|| true).is_none());
    assert_eq!(triangles.reads.into_inner(), 5000);
}
