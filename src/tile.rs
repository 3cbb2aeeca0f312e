//! Rectangles of pixels, and the units of work made of them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// In pixels, unless the user chooses another.
pub(crate) const TILE_SIDE: u32 = 32;
/// A larger tile is made this large, so that one fits a lease.
pub(crate) const LARGEST_TILE_SIDE: u32 = 1024;

/// A rectangle of a frame's pixels, counted from the top left corner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tile {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

impl Tile {
    /// The middle pixel of each cell of a grid of `side` by `side` cells over it.
    pub fn grid_of_pixels(self, side: u32) -> impl Iterator<Item = Self> {
        let along = move |length: u32, cell: u32| length * (2 * cell + 1) / (2 * side);
        (0..side * side).map(move |cell| Self {
            x: self.x + along(self.width, cell % side),
            y: self.y + along(self.height, cell / side),
            width: 1,
            height: 1,
        })
    }

    pub fn pixel_count(&self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }
}

/// An area cut into square tiles, row by row. Those on the right and bottom edges may be smaller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Grid {
    pub area: Tile,
    pub side: u32,
}

impl Grid {
    pub fn columns(&self) -> u32 {
        self.area.width.div_ceil(self.side)
    }

    pub fn tile_count(&self) -> u32 {
        self.columns() * self.area.height.div_ceil(self.side)
    }

    pub fn tile(&self, index: u32) -> Tile {
        let (x, y) = (index % self.columns() * self.side, index / self.columns() * self.side);
        Tile {
            x: self.area.x + x,
            y: self.area.y + y,
            width: self.side.min(self.area.width - x),
            height: self.side.min(self.area.height - y),
        }
    }
}

/// Some samples of every pixel of one tile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Task {
    /// Index into the job's frames.
    pub frame: u32,
    /// Index into the job's grid.
    pub tile: u32,
    pub samples: Range<u32>,
}

impl Task {
    pub fn sample_count(&self, grid: &Grid) -> u64 {
        grid.tile(self.tile).pixel_count() * self.samples.len() as u64
    }
}
