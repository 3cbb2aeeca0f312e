//! A study's figures as SVG plots over the number of workers.

use plotters::coord::ranged1d::ValueFormatter;
use plotters::coord::ranged1d::{AsRangedCoord, Ranged};
use plotters::prelude::*;

use super::{Study, Timing};

const SIZE: (u32, u32) = (560, 400);
/// Told apart by every kind of colour vision.
const COLORS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];
const IDEAL: RGBColor = RGBColor(130, 130, 130);

type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Plot {
    Speedup,
    Efficiency,
    Throughput,
    SerialFraction,
}

impl Plot {
    pub const ALL: [Self; 4] =
        [Self::Speedup, Self::Efficiency, Self::Throughput, Self::SerialFraction];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Speedup => "speedup.svg",
            Self::Efficiency => "efficiency.svg",
            Self::Throughput => "throughput.svg",
            Self::SerialFraction => "serial-fraction.svg",
        }
    }

    fn quantity(self) -> &'static str {
        match self {
            Self::Speedup => "Speed-up",
            Self::Efficiency => "Efficiency, %",
            Self::Throughput => "Million samples a second",
            Self::SerialFraction => "Serial fraction, %",
        }
    }

    /// The slowest run's value, the median's and the fastest's.
    fn values(self, timing: Timing) -> Option<[f64; 3]> {
        let median = match self {
            Self::Speedup => timing.speedup,
            Self::Efficiency => timing.efficiency * 100.0,
            Self::Throughput => timing.samples_per_second / 1e6,
            Self::SerialFraction => return timing.serial_fraction.map(|part| [part * 100.0; 3]),
        };
        let at = |seconds| median * timing.median_seconds / seconds;
        Some([at(timing.max_seconds), median, at(timing.min_seconds)])
    }

    fn ideal(self, study: &Study, workers: f64) -> f64 {
        let first = &study.points[0];
        match self {
            Self::Speedup => workers,
            Self::Efficiency => 100.0,
            Self::Throughput => {
                first.render.samples_per_second / 1e6 * workers / first.render.speedup
            }
            Self::SerialFraction => 0.0,
        }
    }

    pub fn svg(self, study: &Study) -> std::io::Result<String> {
        let values = study.points.iter().flat_map(|point| {
            let measured =
                study.measures().into_iter().filter_map(|(_, measure)| self.values(measure(point)));
            measured.flatten().chain([self.ideal(study, point.workers.into())])
        });
        let (low, high) = values.fold((f64::MAX, 0.0), |(low, high), v| (v.min(low), v.max(high)));
        let mut svg = String::new();
        match self {
            Self::Speedup | Self::Throughput => {
                let range = low / 1.2..high * 1.2;
                let round = |power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power));
                let steps: Vec<_> = match self {
                    Self::Speedup => (-8..20).map(|power| 2_f64.powi(power)).collect(),
                    _ => (-6..9).flat_map(round).collect(),
                };
                let ticks = steps.into_iter().filter(|tick| range.contains(tick)).collect();
                self.draw(study, &mut svg, Axis(range.log_scale().into(), ticks))
            }
            _ => self.draw(study, &mut svg, (low * 1.1).min(0.0)..(high * 1.08).max(0.01)),
        }
        .map_err(std::io::Error::other)?;
        Ok(svg)
    }

    fn draw<Y>(self, study: &Study, svg: &mut String, y_range: Y) -> Drawn
    where
        Y: AsRangedCoord<Value = f64>,
        Y::CoordDescType: ValueFormatter<f64>,
    {
        let counts: Vec<_> = study.points.iter().map(|point| f64::from(point.workers)).collect();
        let x_range = (counts[0] / 1.15..counts[counts.len() - 1] * 1.15).log_scale();
        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .caption(study.title(), ("sans-serif", 20))
            .margin(14)
            .x_label_area_size(44)
            .y_label_area_size(72)
            .build_cartesian_2d(Axis(x_range.into(), counts.clone()), y_range)?;
        let shared = |count: &f64| {
            study.points.iter().any(|it| it.shares_hardware && f64::from(it.workers) == *count)
        };
        let unit = if study.workers_are_ranks() { "Ranks" } else { "Workers" };
        let footnote = if counts.iter().any(shared) { " (* sharing a GPU or a core)" } else { "" };
        chart
            .configure_mesh()
            .max_light_lines(0)
            .light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.08))
            .label_style(("sans-serif", 15))
            .x_desc(format!("{unit}{footnote}"))
            .y_desc(self.quantity())
            .x_label_formatter(&|count| format!("{count}{}", if shared(count) { "*" } else { "" }))
            .y_label_formatter(&|value| format!("{}", (value * 1e4).round() / 1e4 + 0.0))
            .draw()?;
        let key = |color: RGBColor| {
            move |(x, y)| PathElement::new([(x, y), (x + 20, y)], color.stroke_width(2))
        };
        let ideal = counts.iter().map(|&count| (count, self.ideal(study, count)));
        let ideal = DashedLineSeries::new(ideal.collect::<Vec<_>>(), 6, 4, IDEAL.stroke_width(1));
        chart.draw_series(ideal)?.label("Ideal").legend(key(IDEAL));
        for ((name, measure), color) in study.measures().into_iter().zip(COLORS) {
            let values: Vec<_> = (study.points.iter())
                .filter_map(|point| Some((f64::from(point.workers), self.values(measure(point))?)))
                .collect();
            let medians = || values.iter().map(|&(count, [_, median, _])| (count, median));
            let line = LineSeries::new(medians(), color.stroke_width(2));
            chart.draw_series(line)?.label(name).legend(key(color));
            chart.draw_series(medians().map(|point| Circle::new(point, 3, color.filled())))?;
            chart.draw_series(values.iter().map(|&(count, [low, median, high])| {
                ErrorBar::new_vertical(count, low, median, high, color, 6)
            }))?;
        }
        chart
            .configure_series_labels()
            .position(match self {
                Self::Efficiency => SeriesLabelPosition::LowerLeft,
                _ => SeriesLabelPosition::UpperLeft,
            })
            .label_font(("sans-serif", 15))
            .background_style(WHITE.mix(0.85))
            .draw()?;
        area.present()
    }
}

/// A logarithmic axis with ticks of our choosing.
struct Axis(LogCoord<f64>, Vec<f64>);

impl Ranged for Axis {
    type FormatOption = plotters::coord::ranged1d::DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        self.0.map(value, limit)
    }

    fn key_points<Hint>(&self, _: Hint) -> Vec<f64> {
        self.1.clone()
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.0.range()
    }
}
