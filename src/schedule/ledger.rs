//! The account of the open frames: which samples of each tile are done, by whom, and which are lent.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::ranges::{Ranges, first_gap};
use crate::protocol::WorkerId;
use crate::tile::{Grid, Task};

#[derive(Clone, Default)]
struct TileAccount {
    done: Ranges,
    lent: Vec<Range<u32>>,
    contributors: Vec<WorkerId>,
}

pub(super) struct Frame {
    tiles: Vec<TileAccount>,
    /// For each strip, how many of its tiles lack samples.
    lacking: Vec<u32>,
    /// Samples per pixel that the passes so far ask for.
    pub target: u32,
    /// No further pass will come.
    pub is_final: bool,
    /// It is written as it stands, for lack of time.
    pub is_cut: bool,
    /// Samples accepted.
    pub done: u64,
    /// How many times it has been sent to be written and not come back.
    pub writes: u32,
    /// Whether the last of those has all that it holds now.
    pub is_sent: bool,
}

pub(super) struct Ledger {
    grid: Grid,
    spp: u32,
    pub frames: BTreeMap<u32, Frame>,
    /// Frames and tiles that may have samples to lend.
    queue: VecDeque<(u32, u32)>,
    /// Samples that are out.
    pub lent: u64,
    /// Frames and strips that have just got their last sample.
    pub full_strips: Vec<(u32, u32)>,
}

impl Frame {
    pub fn done_by_tile(&self) -> impl Iterator<Item = &Ranges> {
        self.tiles.iter().map(|tile| &tile.done)
    }
}

impl Ledger {
    pub fn new(grid: Grid, spp: u32) -> Self {
        let (frames, queue, full_strips) = Default::default();
        Self { grid, spp, frames, queue, lent: 0, full_strips }
    }

    /// `done` is empty, or has an entry for each tile.
    pub fn open(&mut self, index: u32, mut done: Vec<Ranges>) {
        done.resize(self.grid.tile_count() as usize, Ranges::default());
        let lacking = |strip| {
            let tiles = self.grid.tiles_of_strip(strip);
            tiles.filter(|&tile| done[tile as usize].count() < self.spp).count() as u32
        };
        let frame = Frame {
            lacking: (0..self.grid.strip_count()).map(lacking).collect(),
            target: done.iter().map(Ranges::end).max().unwrap_or(0),
            done: done.iter().zip(0..).map(|(done, tile)| done.in_tile(&self.grid, tile)).sum(),
            tiles: done
                .into_iter()
                .map(|done| TileAccount { done, ..Default::default() })
                .collect(),
            is_final: false,
            is_cut: false,
            writes: 0,
            is_sent: false,
        };
        self.frames.insert(index, frame);
    }

    /// Asks for samples up to `target` of every tile. Rows go in order, so that a picture fills
    /// from the top. Within a row tiles are scattered, so that a lease costs about the average.
    pub fn start_pass(&mut self, index: u32, target: u32) {
        self.frames.entry(index).and_modify(|frame| frame.target = target);
        let columns = self.grid.columns();
        let mut order: Vec<u32> = (0..columns).collect();
        order.sort_by_key(|column| column.reverse_bits());
        for first in (0..self.grid.tile_count()).step_by(columns as usize) {
            self.queue.extend(order.iter().map(|column| (index, first + column)));
        }
    }

    pub fn is_complete(&self, frame: &Frame) -> bool {
        frame.is_cut
            || frame.is_final
                && frame.done == self.grid.area.pixel_count() * u64::from(frame.target)
    }

    /// The next samples that are neither done nor lent.
    pub fn peek(&mut self) -> Option<Task> {
        while let Some(&(index, tile)) = self.queue.front() {
            let gap = self.frames.get(&index).filter(|frame| !frame.is_cut).and_then(|frame| {
                let account = &frame.tiles[tile as usize];
                first_gap(account.done.iter().chain(&account.lent), frame.target)
            });
            if let Some(samples) = gap {
                return Some(Task { frame: index, tile, samples });
            }
            self.queue.pop_front();
        }
        None
    }

    fn account(&mut self, task: &Task) -> Option<&mut TileAccount> {
        self.frames.get_mut(&task.frame).map(|frame| &mut frame.tiles[task.tile as usize])
    }

    pub fn lend(&mut self, task: &Task) {
        self.lent += task.sample_count(&self.grid);
        if let Some(account) = self.account(task) {
            account.lent.push(task.samples.clone());
        }
    }

    /// The task is no longer out. Whatever of it is not done will be lent again, first.
    pub fn recall(&mut self, task: &Task) {
        self.lent -= task.sample_count(&self.grid);
        if let Some(account) = self.account(task) {
            account.lent.retain(|range| *range != task.samples);
            self.queue.push_front((task.frame, task.tile));
        }
    }

    /// Returns whether the task's sums are to be added: only if none of its samples is done.
    pub fn accept(&mut self, task: &Task, worker: WorkerId) -> bool {
        let Some(frame) = self.frames.get_mut(&task.frame) else { return false };
        let account = &mut frame.tiles[task.tile as usize];
        if frame.is_cut
            || task.samples.end > frame.target
            || !account.done.insert(task.samples.clone())
        {
            return false;
        }
        if !account.contributors.contains(&worker) {
            account.contributors.push(worker);
        }
        frame.done += task.sample_count(&self.grid);
        if account.done.count() == self.spp {
            for strip in self.grid.strips_of_tile(task.tile) {
                frame.lacking[strip as usize] -= 1;
                if frame.lacking[strip as usize] == 0 {
                    self.full_strips.push((task.frame, strip));
                }
            }
        }
        true
    }

    /// Forgets every tile that `worker` added to, and returns them with their frames.
    pub fn reset_work_of(&mut self, worker: WorkerId) -> Vec<(u32, u32)> {
        let mut reset = Vec::new();
        for (&index, frame) in &mut self.frames {
            for (account, tile) in frame.tiles.iter_mut().zip(0..) {
                if account.contributors.contains(&worker) {
                    frame.done -= account.done.in_tile(&self.grid, tile);
                    for strip in self.grid.strips_of_tile(tile) {
                        frame.lacking[strip as usize] +=
                            u32::from(account.done.count() == self.spp);
                    }
                    (account.done, account.contributors) = Default::default();
                    (frame.is_sent, frame.is_cut) = (false, false);
                    reset.push((index, tile));
                }
            }
        }
        self.queue.extend(&reset);
        reset
    }
}
