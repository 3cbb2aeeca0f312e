//! Builds the tree that `kernels/light/tree.h` descends to choose a light.

use glam::{DVec3, Vec3, Vec3A};

use crate::bvh::Bounds;
use crate::layout::{LIGHT_LAMP, LIGHT_LEAF, LightNode};

/// An emitter's trail has a bit for each level.
const MAX_DEPTH: u32 = 32;
const BINS: usize = 12;

/// One light or several.
#[derive(Clone, Copy)]
pub(super) struct Cluster {
    places: Bounds,
    /// Around the tips of the lights' normals.
    normals: Bounds,
    power: f64,
    /// The sum of each light's centre times its power.
    moment: DVec3,
}

impl Cluster {
    const EMPTY: Self =
        Self { places: Bounds::EMPTY, normals: Bounds::EMPTY, power: 0.0, moment: DVec3::ZERO };

    /// A light that faces no way shines every way.
    pub fn new(corners: [Vec3; 3], facing: Option<Vec3>, intensity: f64) -> Self {
        let every_way = Bounds { min: Vec3A::NEG_ONE, max: Vec3A::ONE };
        let normals = facing.map_or(every_way, |normal| Bounds::point(normal.into()));
        let moment =
            corners.map(|corner| corner.as_dvec3()).iter().sum::<DVec3>() * intensity / 3.0;
        Self { places: Bounds::around(corners), normals, power: intensity, moment }
    }

    fn union(self, other: Self) -> Self {
        let (places, normals) =
            (self.places.union(other.places), self.normals.union(other.normals));
        Self {
            places,
            normals,
            power: self.power + other.power,
            moment: self.moment + other.moment,
        }
    }

    fn spread(self) -> f32 {
        self.normals.size().length() / 2.0
    }

    /// How much is lost by taking these lights for one.
    fn cost(self) -> f64 {
        self.power * f64::from(self.places.size().length_squared() * (1.0 + 2.0 * self.spread()))
    }
}

/// A light, and its emitter's index or, with `LIGHT_LAMP`, its lamp's.
type Leaf = (Cluster, u32);

/// Returns the nodes, root first, and writes each emitter's trail.
pub(super) fn build(leaves: &mut [Leaf], trails: &mut [u32]) -> Vec<LightNode> {
    if leaves.is_empty() {
        return Vec::new();
    }
    let total_power = leaves.iter().map(|leaf| leaf.0.power).sum();
    let mut builder = Builder { nodes: vec![LightNode::default()], trails, total_power };
    builder.fill(0, leaves, 0, 0);
    builder.nodes
}

struct Builder<'a> {
    nodes: Vec<LightNode>,
    trails: &'a mut [u32],
    total_power: f64,
}

impl Builder<'_> {
    fn fill(&mut self, node: usize, leaves: &mut [Leaf], depth: u32, trail: u32) {
        let all = leaves.iter().fold(Cluster::EMPTY, |all, leaf| all.union(leaf.0));
        let child = if let [(_, light)] = *leaves {
            if light & LIGHT_LAMP == 0 {
                self.trails[light as usize] = trail;
            }
            light | LIGHT_LEAF
        } else {
            let first = self.nodes.len();
            self.nodes.extend([LightNode::default(); 2]);
            let middle = divide(leaves, depth);
            let (left, right) = leaves.split_at_mut(middle);
            self.fill(first, left, depth + 1, trail);
            self.fill(first + 1, right, depth + 1, trail | 1 << depth);
            first as u32
        };
        let center = (all.moment / all.power.max(f64::MIN_POSITIVE)).as_vec3a();
        self.nodes[node] = LightNode {
            center: center.into(),
            power: ((all.power / self.total_power) as f32).max(1e-20),
            half_size: (all.places.max - center).max(center - all.places.min).into(),
            spread: all.spread(),
            axis: all.normals.center().into(),
            child,
        };
    }
}

/// Sorts the lights along one axis of their places or their normals, and says where to cut.
fn divide(leaves: &mut [Leaf], depth: u32) -> usize {
    let key = |leaf: &Leaf, axis: usize| match axis {
        ..3 => leaf.0.places.center()[axis],
        _ => leaf.0.normals.center()[axis - 3],
    };
    let mut best = None;
    if leaves.len() > 2 && depth + leaves.len().next_power_of_two().ilog2() < MAX_DEPTH {
        for axis in 0..6 {
            let keys = || leaves.iter().map(|leaf| key(leaf, axis));
            let (low, high) = (keys().fold(f32::MAX, f32::min), keys().fold(f32::MIN, f32::max));
            let mut bins = [(Cluster::EMPTY, 0); BINS];
            for (leaf, key) in leaves.iter().zip(keys()) {
                let bin =
                    &mut bins[(((key - low) / (high - low) * BINS as f32) as usize).min(BINS - 1)];
                *bin = (bin.0.union(leaf.0), bin.1 + 1);
            }
            let sum = |bins: &[(Cluster, usize)]| {
                bins.iter()
                    .fold((Cluster::EMPTY, 0), |sum, bin| (sum.0.union(bin.0), sum.1 + bin.1))
            };
            for cut in (1..BINS).filter(|&cut| bins[cut].1 > 0) {
                let (left, right) = (sum(&bins[..cut]), sum(&bins[cut..]));
                let cost = left.0.cost() + right.0.cost();
                if left.1 > 0 && best.is_none_or(|(least, _, _)| cost < least) {
                    best = Some((cost, axis, left.1));
                }
            }
        }
    }
    let (_, axis, middle) = best.unwrap_or((0.0, 0, leaves.len() / 2));
    leaves.select_nth_unstable_by(middle, |a, b| {
        key(a, axis).total_cmp(&key(b, axis)).then(a.1.cmp(&b.1))
    });
    middle
}
