//! Shows how far a render is: as a bar on a terminal, and as occasional lines in a log.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget};

use super::flags::{ProgressStyle, ReportFlags};
use super::summary::per_second;
use super::terminal::say;
use crate::master::Progress;

const STEPS: u64 = 1000;
/// Lines come ever more rarely, from the first of these intervals to the second.
const LINE_SECONDS: [f64; 2] = [1.0, 60.0];

pub(super) struct ProgressDisplay {
    bar: Option<ProgressBar>,
    /// In seconds of rendering.
    next_line: Option<f64>,
}

impl ProgressDisplay {
    pub fn new(flags: &ReportFlags) -> Self {
        let style = match flags.progress {
            ProgressStyle::Auto if flags.quiet => ProgressStyle::None,
            ProgressStyle::Auto if std::io::stderr().is_terminal() => ProgressStyle::Bar,
            ProgressStyle::Auto => ProgressStyle::Plain,
            style => style,
        };
        let bar = (style == ProgressStyle::Bar).then(|| {
            // Drawn even where stderr is a launcher's pipe, since it was asked for.
            let target = ProgressDrawTarget::term_like_with_hz(
                Box::new(console::Term::buffered_stderr()),
                10,
            );
            let look = indicatif::ProgressStyle::with_template("{bar:32} {percent:>3}%  {msg}");
            ProgressBar::with_draw_target(Some(STEPS), target)
                .with_style(look.expect("the template is valid"))
        });
        Self { bar, next_line: (style == ProgressStyle::Plain).then_some(0.0) }
    }

    /// Writes a line above the bar.
    pub fn say(&self, line: impl std::fmt::Display) {
        let print = || say(&line);
        // Before the render, the bar has no message and is not drawn.
        let drawn = self.bar.as_ref().filter(|bar| !bar.message().is_empty());
        drawn.map_or_else(print, |bar| bar.suspend(print));
    }

    pub fn show(&mut self, Progress { samples, samples_left, seconds, seconds_allowed }: Progress) {
        if samples == 0 || seconds == 0.0 {
            return self.bar.iter().for_each(|bar| bar.set_message("starting"));
        }
        let speed = samples as f64 / seconds;
        let left = (samples_left / speed).min(seconds_allowed.unwrap_or(1e9)).max(0.0);
        let share = seconds / (seconds + left);
        let message = format!(
            "{}, {:#} left",
            per_second(speed, "samples"),
            HumanDuration(Duration::from_secs_f64(left))
        );
        if self.next_line.is_some_and(|next| seconds >= next) {
            self.next_line =
                Some(seconds + (seconds / 2.0).clamp(LINE_SECONDS[0], LINE_SECONDS[1]));
            say(format_args!("{:>3}%  {message}", (100.0 * share) as u32));
        }
        if let Some(bar) = &self.bar {
            bar.set_position((share * STEPS as f64) as u64);
            bar.set_message(message);
        }
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
