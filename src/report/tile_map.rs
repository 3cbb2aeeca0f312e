//! A picture of who rendered each tile of a frame, beside one of what each tile cost.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::{Report, TileCosts, Timeline, ratio, write_json};
use crate::atomic_file::{check_writable, write_atomically};
use crate::error::{Error, Result};

/// The longer side of each of the two maps.
const PANEL: f64 = 560.0;
const MARGIN: i32 = 20;
const HEADING: i32 = 44;
const LEGEND_LINE: i32 = 20;
const NAMED_WORKERS: usize = 32;

type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<io::Error>>;

#[derive(Default)]
struct TileRecord {
    samples_by_worker: BTreeMap<u32, u64>,
    seconds: f64,
}

impl TileRecord {
    fn samples(&self) -> f64 {
        self.samples_by_worker.values().sum::<u64>() as f64
    }

    fn nanoseconds_per_sample(&self) -> f64 {
        ratio(self.seconds * 1e9, self.samples())
    }
}

fn ends_in(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

pub(crate) fn check_tile_map(path: &Path) -> Result<()> {
    if !ends_in(path, "svg") && !ends_in(path, "json") {
        return Err(Error::in_file(path, "a tile map's name must end in .svg or .json"));
    }
    check_writable(path)
}

impl Timeline {
    /// Of the first frame that was rendered.
    pub fn write_tile_map(&self, path: &Path, report: &Report) -> Result<()> {
        if ends_in(path, "json") {
            return write_json(path, &self.costs(report));
        }
        write_atomically(path, |out| {
            out.write_all(self.draw(report).map_err(io::Error::other)?.as_bytes())
        })
    }

    fn first_frame(&self) -> u32 {
        let tasks = self.leases.iter().flat_map(|lease| &lease.tasks);
        tasks.map(|task| task.frame).min().unwrap_or(0)
    }

    fn costs(&self, report: &Report) -> TileCosts {
        let mut tiles = Vec::from_iter(self.tiles(self.first_frame()));
        tiles.sort_by_key(|&([[left, top], _], _)| (top, left));
        TileCosts {
            tile_side: tiles.first().map_or(0, |&([_, [right, bottom]], _)| right.max(bottom)),
            nanoseconds_per_sample: tiles
                .iter()
                .map(|(_, tile)| tile.nanoseconds_per_sample() as f32)
                .collect(),
            report: report.clone(),
            ..Default::default()
        }
    }

    /// Tiles by their corners. A lease's time is shared among its tasks by their rays.
    fn tiles(&self, frame: u32) -> BTreeMap<[[u32; 2]; 2], TileRecord> {
        let mut tiles = BTreeMap::<_, TileRecord>::new();
        for lease in &self.leases {
            let rays: u64 = lease.tasks.iter().map(|task| task.rays).sum();
            let seconds_per_ray = ratio(lease.device_seconds, rays as f64);
            for task in lease.tasks.iter().filter(|task| task.frame == frame) {
                let corners =
                    [[task.columns.start, task.rows.start], [task.columns.end, task.rows.end]];
                let tile = tiles.entry(corners).or_default();
                *tile.samples_by_worker.entry(lease.worker).or_default() += task.sample_count();
                tile.seconds += seconds_per_ray * task.rays as f64;
            }
        }
        tiles
    }

    fn draw(&self, report: &Report) -> Drawn<String> {
        let frame = self.first_frame();
        let tiles = self.tiles(frame);
        let scale = PANEL / f64::from(report.width.max(report.height));
        let place = |[x, y]: [f64; 2]| (MARGIN + (x * scale) as i32, HEADING + (y * scale) as i32);
        let legend_top = place([0.0, report.height.into()]).1 + MARGIN;
        let legend_lines = report.workers.len().clamp(2, NAMED_WORKERS + 1) as i32;
        let size =
            (2 * (PANEL as i32 + 2 * MARGIN), legend_top + legend_lines * LEGEND_LINE + MARGIN);
        let mut svg = String::new();
        let area =
            SVGBackend::with_string(&mut svg, (size.0 as u32, size.1 as u32)).into_drawing_area();
        area.fill(&WHITE)?;
        let (who, cost) = area.split_horizontally(size.0 / 2);
        let title = format!("Who rendered each tile of frame {frame}");
        who.draw(&Text::new(title, (MARGIN, 14), ("sans-serif", 20)))?;
        cost.draw(&Text::new("What each tile cost", (MARGIN, 14), ("sans-serif", 20)))?;
        let costs = || tiles.values().map(TileRecord::nanoseconds_per_sample);
        let highest = costs().fold(0.0, f64::max);
        for (corners, tile) in &tiles {
            let [[left, top], [right, bottom]] = corners.map(|corner| corner.map(f64::from));
            let heat = ViridisRGB::get_color(ratio(tile.nanoseconds_per_sample(), highest));
            cost.draw(&Rectangle::new(
                [place([left, top]), place([right, bottom])],
                heat.filled(),
            ))?;
            // Workers that shared a tile get stripes as wide as their parts.
            let mut edge = left;
            for (&worker, &samples) in &tile.samples_by_worker {
                let from = place([edge, top]);
                edge += (right - left) * samples as f64 / tile.samples();
                who.draw(&Rectangle::new(
                    [from, place([edge, bottom])],
                    color_of(worker).filled(),
                ))?;
            }
        }
        name_workers(&who, legend_top, report)?;
        explain_costs(&cost, legend_top, highest)?;
        area.present()?;
        drop((area, who, cost));
        Ok(svg)
    }
}

/// Steps of the golden angle keep neighbouring ranks apart in hue.
fn color_of(worker: u32) -> HSLColor {
    HSLColor((0.58 + f64::from(worker) * 0.382) % 1.0, 0.65, [0.5, 0.68, 0.38][worker as usize % 3])
}

fn name_workers(area: &DrawingArea<SVGBackend, Shift>, top: i32, report: &Report) -> Drawn {
    let line = |index: usize| top + index as i32 * LEGEND_LINE;
    for (index, worker) in report.workers.iter().enumerate().take(NAMED_WORKERS) {
        let swatch = [(MARGIN, line(index)), (MARGIN + 14, line(index) + 14)];
        area.draw(&Rectangle::new(swatch, color_of(index as u32).filled()))?;
        let share = ratio(worker.samples as f64 * 100.0, report.samples as f64);
        let name =
            format!("rank {}, {share:.1}%: {} on {}", worker.rank, worker.device, worker.host);
        area.draw(&Text::new(name, (MARGIN + 22, line(index) + 2), ("sans-serif", 15)))?;
    }
    if report.workers.len() > NAMED_WORKERS {
        let rest = format!("and {} more", report.workers.len() - NAMED_WORKERS);
        area.draw(&Text::new(rest, (MARGIN + 22, line(NAMED_WORKERS)), ("sans-serif", 15)))?;
    }
    Ok(())
}

fn explain_costs(area: &DrawingArea<SVGBackend, Shift>, top: i32, highest: f64) -> Drawn {
    const STEPS: i32 = 56;
    let width = PANEL as i32 / STEPS;
    for step in 0..STEPS {
        let heat = ViridisRGB::get_color(f64::from(step) / f64::from(STEPS - 1));
        let left = MARGIN + step * width;
        area.draw(&Rectangle::new([(left, top), (left + width, top + 14)], heat.filled()))?;
    }
    let range = format!("0 to {highest:.2} ns of device time a sample");
    area.draw(&Text::new(range, (MARGIN, top + LEGEND_LINE + 2), ("sans-serif", 15)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{LeaseRecord, TaskRecord};

    #[test]
    fn tile_gets_its_share_of_every_lease_that_held_it() {
        let task = |frame, columns, samples| {
            let task = TaskRecord { frame, columns, rows: 0..10, samples, rays: 0 };
            TaskRecord { rays: 3 * task.sample_count(), ..task }
        };
        let lease = |worker, device_seconds, tasks| LeaseRecord {
            worker,
            device_seconds,
            tasks,
            ..Default::default()
        };
        let leases = vec![
            lease(0, 4.0, vec![task(0, 0..10, 0..1), task(1, 0..10, 0..3)]),
            lease(1, 5.0, vec![task(0, 0..10, 1..3)]),
        ];
        let tiles = Timeline { leases, ..Default::default() }.tiles(0);
        let tile = &tiles[&[[0, 0], [10, 10]]];
        assert_eq!(tile.samples_by_worker, [(0, 100), (1, 200)].into());
        assert_eq!((tiles.len(), tile.seconds), (1, 6.0));
    }
}
