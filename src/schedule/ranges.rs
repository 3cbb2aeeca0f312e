//! Sets of sample numbers.

use std::ops::Range;

use crate::tile::Grid;

/// Sorted ranges that neither overlap nor touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Ranges(Vec<Range<u32>>);

impl Ranges {
    pub fn count(&self) -> u32 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    /// Of all pixels of a tile that has these samples.
    pub fn in_tile(&self, grid: &Grid, tile: u32) -> u64 {
        u64::from(self.count()) * grid.tile(tile).pixel_count()
    }

    pub fn contains(&self, sample: u32) -> bool {
        self.0.iter().any(|range| range.contains(&sample))
    }

    pub fn end(&self) -> u32 {
        self.0.last().map_or(0, |range| range.end)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Range<u32>> + Clone {
        self.0.iter()
    }

    /// Adds all of `new`, or nothing if some of it is here already. Returns which.
    pub fn insert(&mut self, mut new: Range<u32>) -> bool {
        let mut at = self.0.partition_point(|range| range.end <= new.start);
        if self.0.get(at).is_some_and(|next| next.start < new.end) {
            return false;
        }
        if self.0.get(at).is_some_and(|next| next.start == new.end) {
            new.end = self.0.remove(at).end;
        }
        if at > 0 && self.0[at - 1].end == new.start {
            at -= 1;
            new.start = self.0.remove(at).start;
        }
        self.0.insert(at, new);
        true
    }
}

/// The first run of numbers below `end` that none of `taken` holds.
pub(super) fn first_gap<'a>(
    taken: impl Iterator<Item = &'a Range<u32>> + Clone,
    end: u32,
) -> Option<Range<u32>> {
    let mut start = 0;
    while let Some(range) = taken.clone().find(|range| range.contains(&start)) {
        start = range.end;
    }
    let end = taken.map(|range| range.start).filter(|&next| next > start).fold(end, u32::min);
    (start < end).then_some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_that_touch_are_joined_and_one_that_overlaps_is_refused() {
        let mut ranges = Ranges::default();
        let added = [2..3, 6..7, 3..4, 5..6, 0..3, 4..5, 9..10].map(|new| ranges.insert(new));
        assert_eq!(added, [true, true, true, true, false, true, true]);
        assert_eq!(ranges.0, [2..7, 9..10]);
        assert_eq!([1, 2, 7].map(|sample| ranges.contains(sample)), [false, true, false]);
    }
}
