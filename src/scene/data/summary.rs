//! What the data files of a scene hold, whether it is drawn or not.

use serde::Serialize;

use super::Extent;

/// What an array has a tuple for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Association {
    Points,
    Cells,
}

#[derive(Clone, Debug)]
pub(crate) struct ArraySummary {
    pub name: String,
    pub association: Association,
    pub components: usize,
    /// It holds normals or colours.
    pub is_appearance: bool,
    /// Of its vectors' lengths, if it has several components.
    pub extent: Extent,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct DataSummary {
    /// As the files count them. Those of grids are not among them.
    pub points: usize,
    pub cells: usize,
    /// Samples along each axis.
    pub grids: Vec<[u32; 3]>,
    pub arrays: Vec<ArraySummary>,
    /// From a list of steps, or else from the first file that notes one.
    pub time: Option<f64>,
}

impl DataSummary {
    /// Arrays of one name become one.
    pub fn merge(&mut self, other: Self) {
        self.points += other.points;
        self.cells += other.cells;
        self.grids.extend(other.grids);
        self.time = self.time.or(other.time);
        let known = self.arrays.len();
        for array in other.arrays {
            let is_alike = |it: &&mut ArraySummary| {
                (&it.name, it.association) == (&array.name, array.association)
            };
            match self.arrays[..known].iter_mut().find(is_alike) {
                Some(alike) => alike.extent = alike.extent.union(array.extent),
                None => self.arrays.push(array),
            }
        }
    }

    /// As `--color-by` takes it.
    pub fn name_of(&self, array: &ArraySummary) -> String {
        let is_of_points = |other: &ArraySummary| {
            other.name == array.name && other.association == Association::Points
        };
        let needs_prefix = !is_of_points(array) && self.arrays.iter().any(is_of_points);
        format!("{}{}", if needs_prefix { "cells:" } else { "" }, array.name)
    }

    /// The arrays with their ranges, for a message.
    pub fn array_list(&self) -> String {
        const MOST_LISTED: usize = 30;
        let listed = self.arrays.iter().take(MOST_LISTED);
        let mut items =
            Vec::from_iter(listed.map(|it| format!("{:?} ({})", self.name_of(it), it.extent)));
        items.extend((self.arrays.len() > MOST_LISTED).then(|| "and more".into()));
        items.join(", ")
    }
}
