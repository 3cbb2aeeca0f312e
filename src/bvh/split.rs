//! Divides pieces in two where the surface area heuristic says: by their centres, or by a plane
//! that cuts through those it meets.

use glam::{UVec3, Vec3, Vec3A};
use rayon::prelude::*;

use super::Triangles;
use super::binary::Piece;
use super::bounds::{Bounds, StoredBounds};

/// Planes are tried where the two sides overlap by this much of the scene's surface.
const LEAST_OVERLAP: f32 = 1e-5;
/// What one thread takes of a pass over many pieces.
const CHUNK: usize = 8192;

/// `of` over all pieces, on several threads if there are many. `merge` must be exact.
fn gather<R: Send>(
    pieces: &[Piece],
    of: impl Fn(&[Piece]) -> R + Sync + Send,
    merge: impl Fn(R, R) -> R + Sync + Send,
) -> R {
    if pieces.len() <= CHUNK {
        return of(pieces);
    }
    pieces.par_chunks(CHUNK).map(of).reduce_with(merge).expect("there are pieces")
}

#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub bounds: Bounds,
    pub centers: Bounds,
}

impl Extent {
    pub fn of(pieces: &[Piece]) -> Self {
        let merge = |a: Self, b: Self| Self {
            bounds: a.bounds.union(b.bounds),
            centers: a.centers.union(b.centers),
        };
        let of = |pieces: &[Piece]| {
            let boxes = pieces.iter().map(|piece| piece.bounds.get());
            let extents =
                boxes.map(|bounds| Self { bounds, centers: Bounds::point(bounds.center()) });
            extents.fold(Self { bounds: Bounds::EMPTY, centers: Bounds::EMPTY }, merge)
        };
        gather(pieces, of, merge)
    }
}

/// Moves the pieces that pass to the front, and counts them.
pub(super) fn partition(pieces: &mut [Piece], passes: impl Fn(&Piece) -> bool) -> usize {
    let mut passed = pieces.iter().take_while(|piece| passes(piece)).count();
    let untested = passed..pieces.len();
    // Swapping either way costs less than a branch that cannot be predicted.
    for index in untested {
        let passing = passes(&pieces[index]);
        pieces.swap(passed, index);
        passed += usize::from(passing);
    }
    passed
}

/// Cuts a box into `N` slices along each axis.
#[derive(Clone, Copy)]
struct Ruler<const N: usize> {
    start: Vec3A,
    step: Vec3A,
    inverse_step: Vec3A,
}

impl<const N: usize> Ruler<N> {
    fn over(bounds: Bounds) -> Self {
        let step = bounds.size() / N as f32;
        let inverse_step =
            Vec3A::select(step.cmpgt(Vec3A::splat(1e-30)), step.recip(), Vec3A::ZERO);
        Self { start: bounds.min, step, inverse_step }
    }

    #[inline]
    fn slices(&self, point: Vec3A) -> UVec3 {
        ((point - self.start) * self.inverse_step).min(Vec3A::splat((N - 1) as f32)).as_uvec3()
    }

    /// Where `slice` starts.
    fn plane(&self, axis: usize, slice: usize) -> f32 {
        self.start[axis] + self.step[axis] * slice as f32
    }
}

#[derive(Clone, Copy)]
struct Bin {
    bounds: Bounds,
    /// How many pieces start and end in it.
    entries: u32,
    exits: u32,
}

struct Bins<const N: usize>([[Bin; N]; 3]);

#[derive(Clone, Copy)]
struct Split {
    cost: f32,
    axis: usize,
    /// The first slice on the right.
    slice: usize,
    sides: [Bounds; 2],
    counts: [u32; 2],
}

impl<const N: usize> Bins<N> {
    fn of(pieces: &[Piece], add: impl Fn(&mut Self, &Piece) + Sync) -> Self {
        let of = |pieces: &[Piece]| {
            let mut bins = Self([[Bin { bounds: Bounds::EMPTY, entries: 0, exits: 0 }; N]; 3]);
            pieces.iter().for_each(|piece| add(&mut bins, piece));
            bins
        };
        gather(pieces, of, |mut a, b| {
            for (a, b) in a.0.as_flattened_mut().iter_mut().zip(b.0.as_flattened()) {
                a.bounds = a.bounds.union(b.bounds);
                a.entries += b.entries;
                a.exits += b.exits;
            }
            a
        })
    }

    /// The cheapest split that leaves pieces on both sides, and at most `room` in all.
    fn cheapest(&self, room: usize) -> Option<Split> {
        let (mut best, mut least) = (None, f32::INFINITY);
        for (axis, bins) in self.0.iter().enumerate() {
            let mut rights = [(Bounds::EMPTY, 0); N];
            let mut side = (Bounds::EMPTY, 0);
            for slice in (1..N).rev() {
                side = (side.0.union(bins[slice].bounds), side.1 + bins[slice].exits);
                rights[slice] = side;
            }
            let mut left = (Bounds::EMPTY, 0);
            for slice in 1..N {
                left = (left.0.union(bins[slice - 1].bounds), left.1 + bins[slice - 1].entries);
                let right = rights[slice];
                let cost =
                    left.0.half_area() * left.1 as f32 + right.0.half_area() * right.1 as f32;
                if cost < least && left.1 > 0 && right.1 > 0 && (left.1 + right.1) as usize <= room
                {
                    let (sides, counts) = ([left.0, right.0], [left.1, right.1]);
                    (best, least) = (Some(Split { cost, axis, slice, sides, counts }), cost);
                }
            }
        }
        best
    }
}

/// Divides the first `count` slots, using the others for what is cut. Returns how many pieces are
/// on the left and how many follow them, or nothing if they cannot be told apart.
pub(super) fn best(
    triangles: &impl Triangles,
    slots: &mut [Piece],
    count: usize,
    extent: Extent,
    scene_area: f32,
) -> Option<[usize; 2]> {
    match count {
        ..=4 => best_of::<4, 4>(triangles, slots, count, extent, scene_area),
        5..=16 => best_of::<8, 8>(triangles, slots, count, extent, scene_area),
        17..=128 => best_of::<16, 8>(triangles, slots, count, extent, scene_area),
        _ => best_of::<32, 16>(triangles, slots, count, extent, scene_area),
    }
}

fn best_of<const BINS: usize, const PLANES: usize>(
    triangles: &impl Triangles,
    slots: &mut [Piece],
    count: usize,
    extent: Extent,
    scene_area: f32,
) -> Option<[usize; 2]> {
    let centers = Ruler::<BINS>::over(extent.centers);
    let bins = Bins::<BINS>::of(&slots[..count], |bins, piece| {
        let bounds = piece.bounds.get();
        for (bins, slice) in bins.0.iter_mut().zip(centers.slices(bounds.center()).to_array()) {
            let bin = &mut bins[slice as usize];
            bin.bounds = bin.bounds.union(bounds);
            bin.entries += 1;
            bin.exits += 1;
        }
    });
    let whole = bins.cheapest(count)?;

    let overlap = whole.sides[0].intersection(whole.sides[1]);
    if slots.len() > count
        && !overlap.is_empty()
        && overlap.half_area() > LEAST_OVERLAP * scene_area
    {
        let planes = Ruler::<PLANES>::over(extent.bounds);
        let bins = Bins::of(&slots[..count], |bins, piece| chop(triangles, &planes, bins, piece));
        let cheaper = bins.cheapest(slots.len()).filter(|split| split.cost < whole.cost);
        if let Some(counts) = cheaper.and_then(|split| cut(triangles, &planes, split, slots, count))
        {
            return Some(counts);
        }
    }
    let left = partition(&mut slots[..count], |piece| {
        (centers.slices(piece.bounds.get().center())[whole.axis] as usize) < whole.slice
    });
    Some([left, count - left])
}

/// The parts of a triangle within `bounds` that lie below and above a plane.
fn clip(corners: [Vec3; 3], bounds: Bounds, axis: usize, plane: f32) -> [Bounds; 2] {
    let mut sides = [Bounds::EMPTY; 2];
    for index in 0..3 {
        let (from, to) = (corners[index], corners[(index + 1) % 3]);
        let is_above = from[axis] > plane;
        sides[usize::from(is_above)] = sides[usize::from(is_above)].with(from.into());
        if is_above != (to[axis] > plane) {
            let share = (plane - from[axis]) / (to[axis] - from[axis]);
            let mut point = from + (to - from) * share;
            point[axis] = plane;
            sides = sides.map(|side| side.with(point.into()));
        }
    }
    // Kept within the box rather than intersected with it, or rounding could empty a flat one.
    sides.map(|side| match side.is_empty() {
        true => side,
        false => Bounds {
            min: side.min.clamp(bounds.min, bounds.max),
            max: side.max.clamp(bounds.min, bounds.max),
        },
    })
}

/// Adds to each slice the part of `piece` that lies in it.
fn chop<const N: usize>(
    triangles: &impl Triangles,
    planes: &Ruler<N>,
    bins: &mut Bins<N>,
    piece: &Piece,
) {
    let bounds = piece.bounds.get();
    let (firsts, lasts) = (planes.slices(bounds.min), planes.slices(bounds.max));
    let corners = if firsts == lasts { [Vec3::ZERO; 3] } else { triangles.corners(piece.id) };
    for (axis, bins) in bins.0.iter_mut().enumerate() {
        let (first, last, mut rest) = (firsts[axis] as usize, lasts[axis] as usize, bounds);
        for (slice, bin) in bins.iter_mut().enumerate().take(last).skip(first) {
            let [below, above] = clip(corners, rest, axis, planes.plane(axis, slice + 1));
            bin.bounds = bin.bounds.union(below);
            rest = if above.is_empty() { rest } else { above };
        }
        bins[last].bounds = bins[last].bounds.union(rest);
        bins[first].entries += 1;
        bins[last].exits += 1;
    }
}

/// Carries out a split by a plane. A piece that costs less whole on one side is not cut.
fn cut<const N: usize>(
    triangles: &impl Triangles,
    planes: &Ruler<N>,
    Split { axis, slice, mut sides, counts, .. }: Split,
    slots: &mut [Piece],
    count: usize,
) -> Option<[usize; 2]> {
    let is_left = |corner: Vec3A| (planes.slices(corner)[axis] as usize) < slice;
    let mut left = partition(&mut slots[..count], |piece| is_left(piece.bounds.get().max));
    let crossing = partition(&mut slots[left..count], |piece| is_left(piece.bounds.get().min));
    let (mut counts, mut end) = (counts.map(|count| count as f32), count);
    let undecided = left..left + crossing;
    for index in undecided {
        let (piece, areas) = (slots[index], sides.map(Bounds::half_area));
        let bounds = piece.bounds.get();
        let parts = clip(triangles.corners(piece.id), bounds, axis, planes.plane(axis, slice));
        let gain = |side: usize| {
            areas[1 - side] - (sides[side].union(bounds).half_area() - areas[side]) * counts[side]
        };
        let side = usize::from(gain(1) > gain(0));
        let is_whole = gain(side) > 0.0 || parts.iter().any(|part| part.is_empty());
        if is_whole {
            sides[side] = sides[side].union(bounds);
            counts[1 - side] -= 1.0;
        } else {
            slots[end] = piece;
            slots[end].bounds = StoredBounds::new(parts[1]);
            slots[index].bounds = StoredBounds::new(parts[0]);
            end += 1;
        }
        if !is_whole || side == 0 {
            slots.swap(left, index);
            left += 1;
        }
    }
    (0 < left && left < end).then_some([left, end - left])
}
