//! Strips: the bands of rows in which a frame is resolved, whatever its tiles are.

use std::ops::Range;

use crate::tile::{Grid, Tile};

pub(super) const STRIP_ROWS: u32 = 32;

impl Grid {
    pub fn strip_count(&self) -> u32 {
        self.area.height.div_ceil(STRIP_ROWS)
    }

    /// Counted from the top of the area.
    pub fn rows_of_strip(&self, strip: u32) -> Range<u32> {
        strip * STRIP_ROWS..self.area.height.min((strip + 1) * STRIP_ROWS)
    }

    pub(super) fn tiles_of_strip(&self, strip: u32) -> Range<u32> {
        let rows = self.rows_of_strip(strip);
        rows.start / self.side * self.columns()..rows.end.div_ceil(self.side) * self.columns()
    }

    fn strips_of_tile(&self, index: u32) -> Range<u32> {
        let Tile { y, height, .. } = self.tile(index);
        (y - self.area.y) / STRIP_ROWS..(y - self.area.y + height).div_ceil(STRIP_ROWS)
    }
}

/// Finds the strips of one frame whose tiles are all done.
pub(crate) struct StripCounter {
    grid: Grid,
    /// For each strip, how many of its tiles are not done.
    lacking: Vec<usize>,
}

impl StripCounter {
    pub fn new(grid: Grid) -> Self {
        let lacking = (0..grid.strip_count()).map(|strip| grid.tiles_of_strip(strip).len());
        Self { grid, lacking: lacking.collect() }
    }

    /// Called once for a tile. Returns the strips that it completes.
    pub fn tile_done(&mut self, tile: u32) -> Vec<u32> {
        let completes = |&strip: &u32| {
            self.lacking[strip as usize] -= 1;
            self.lacking[strip as usize] == 0
        };
        self.grid.strips_of_tile(tile).filter(completes).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strip_is_complete_with_its_last_tile_also_where_tiles_straddle_strips() {
        // Two columns, and rows of tiles that end at 50 and 70.
        let area = Tile { x: 3, y: 5, width: 60, height: 70 };
        let mut counter = StripCounter::new(Grid { area, side: 50 });
        let completed = [0, 2, 1, 3].map(|tile| counter.tile_done(tile));
        assert_eq!(completed, [vec![], vec![], vec![0], vec![1, 2]]);
    }
}
