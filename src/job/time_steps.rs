//! What changes from frame to frame beside the camera: numbered files, lists of steps, and animations.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::error::{Error, Result};
use crate::import::{self, Moment, NumberedFiles, Preamble, limits};
use crate::spec::RenderSpec;

pub(super) const DEFAULT_FPS: f64 = 24.0;
/// A time this near to a frame, in frames, is that frame's.
const FRAME_TOLERANCE: f64 = 1e-3;

/// The inputs of a render, any of which may stand for numbered files.
#[derive(Clone)]
pub(crate) struct Inputs {
    paths: Vec<(PathBuf, Option<NumberedFiles>)>,
    /// The first animation that was asked for, with its seconds. Finding them reads whole files.
    animation: OnceLock<(String, Result<f64>)>,
}

/// The scenes of a time series or an animation, one for each frame.
#[derive(Clone)]
pub(super) struct TimeSteps {
    pub inputs: Inputs,
    /// Of all frames, in rising order.
    pub numbers: Vec<u32>,
    has_numbered_files: bool,
    animation: Option<String>,
    fps: f64,
}

impl Inputs {
    pub fn find(paths: &[PathBuf]) -> Result<Self> {
        let find = |path: &PathBuf| Ok((path.clone(), NumberedFiles::find(path)?));
        Ok(Self {
            paths: paths.iter().map(find).collect::<Result<_>>()?,
            animation: OnceLock::new(),
        })
    }

    fn animation_seconds(&self, name: &str) -> Result<f64> {
        let read = || import::animation_seconds(&self.first_files(), name);
        let (known, seconds) = self.animation.get_or_init(|| (name.into(), read()));
        if known == name { seconds.clone() } else { read() }
    }

    fn numbered(&self) -> impl Iterator<Item = &NumberedFiles> {
        self.paths.iter().filter_map(|(_, numbered)| numbered.as_ref())
    }

    /// Whether each step has a Mitsuba or pbrt file of its own.
    pub fn are_numbered_renders(&self) -> bool {
        self.paths
            .iter()
            .any(|(path, numbered)| numbered.is_some() && import::has_render_options(path))
    }

    pub fn files(&self, number: u32) -> Vec<PathBuf> {
        let file = |(path, numbered): &(PathBuf, Option<NumberedFiles>)| {
            numbered.as_ref().map_or_else(|| path.clone(), |files| files.file(number))
        };
        self.paths.iter().map(file).collect()
    }

    /// Those of the first step that has them all, for what must be known before any is loaded.
    pub fn first_files(&self) -> Vec<PathBuf> {
        let numbers = self.numbered().take(1).flat_map(|files| &files.numbers);
        let mut steps = numbers.map(|&number| self.files(number)).peekable();
        let first = steps.peek().cloned().unwrap_or_else(|| self.files(0));
        steps.find(|files| files.iter().all(|file| file.is_file())).unwrap_or(first)
    }
}

/// The one moment of `--time`, or else the start.
pub(super) fn moment_of(spec: &RenderSpec) -> Moment {
    let Some(seconds) = spec.time else { return Moment::default() };
    let (animation, fps) = (spec.animate.clone().unwrap_or_default(), frame_rate(spec));
    let (frame, nearest) = (seconds * fps, (seconds * fps).round());
    let is_on_frame = (frame - nearest).abs() < FRAME_TOLERANCE;
    let (seconds, frame) = if is_on_frame { (nearest / fps, nearest) } else { (seconds, frame) };
    Moment { animation: Some(animation), seconds, frame, step: None }
}

/// As [`moment_of`]. It is an error if nothing in `inputs` depends on it.
pub(super) fn checked_moment(
    spec: &RenderSpec,
    inputs: &Inputs,
    preamble: &Preamble,
    warnings: &mut Vec<String>,
) -> Result<Moment> {
    let moment = moment_of(spec);
    let Some(name) = &moment.animation else { return Ok(moment) };
    let has_keys = preamble.last_object_key.is_some() || !preamble.key_frames.is_empty();
    if has_keys && spec.animate.is_none() {
        return Ok(moment);
    }
    let end = inputs.animation_seconds(name)?;
    if moment.seconds > end + FRAME_TOLERANCE && !has_keys {
        warnings.push(format!("--time is past the animation's end at {end:.3} s"));
    }
    Ok(moment)
}

pub(super) fn frame_rate(spec: &RenderSpec) -> f64 {
    spec.fps.unwrap_or(DEFAULT_FPS)
}

impl TimeSteps {
    /// Nothing if all frames have one scene. An animation lasts for at least `least_frames`.
    pub fn find(
        inputs: &Inputs,
        spec: &RenderSpec,
        preamble: &Preamble,
        least_frames: u32,
    ) -> Result<Option<Self>> {
        let series = inputs.numbered().chain(&preamble.series);
        let numbered = series.flat_map(|files| &files.numbers).copied();
        let found = BTreeSet::from_iter(numbered.chain(0..preamble.listed_steps));
        let has_numbered_files = !found.is_empty();
        if spec.time.is_some() {
            let fault = "--time is for an animation; choose a step of a series with --frames";
            return if has_numbered_files { Err(Error::Input(fault.into())) } else { Ok(None) };
        }
        let (animation, fps) = (spec.animate.clone(), frame_rate(spec));
        let end = animation.as_ref().map(|it| inputs.animation_seconds(it));
        let last_played = end.transpose()?.map(|end| (end * fps + FRAME_TOLERANCE) as u64);
        let numbers = match last_played.max(preamble.last_object_key.map(u64::from)) {
            _ if has_numbered_files => found.into_iter().collect(),
            Some(limits::FRAMES..) => {
                let limit = limits::FRAMES;
                let fault = format!("the animation has more frames than the limit of {limit}");
                return Err(Error::Input(fault));
            }
            Some(last) => (0..least_frames.max(last as u32 + 1)).collect(),
            None => return Ok(None),
        };
        Ok(Some(Self { inputs: inputs.clone(), numbers, has_numbered_files, animation, fps }))
    }

    pub fn is_animated(&self) -> bool {
        self.animation.is_some() || !self.has_numbered_files
    }

    pub fn moment(&self, number: u32) -> Moment {
        let frame = f64::from(number);
        Moment {
            animation: self.animation.clone(),
            seconds: frame / self.fps,
            frame,
            step: Some(number),
        }
    }
}
