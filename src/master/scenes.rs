//! The driver's part in a job of many scenes: those that the master holds, and the news of each.

use std::ops::Range;
use std::sync::Arc;

use super::Notice;
use super::driver::{Driver, Output};
use super::frame_log::FrameRecord;
use crate::error::{Error, Result};
use crate::file_stamp::InputVersions;
use crate::job::Shot;
use crate::protocol::{SceneIndex, SceneSummary};
use crate::schedule::Event;
use crate::sink::{FrameRef, FrameSink};

#[derive(Debug, PartialEq)]
pub(crate) enum SceneNews {
    /// The files of all its frames are in their places.
    Done {
        summary: SceneSummary,
        frames: Vec<FrameRecord>,
        /// Those that rendered it, by their names in a checkpoint.
        devices: Vec<String>,
    },
    /// Some of them came from a device that has been caught. Later news follows.
    Spoilt,
    Failed(Error),
}

impl<S: FrameSink + ?Sized> Driver<'_, S> {
    /// A frame's scene, and its place in that scene's shot.
    pub(super) fn locate(&self, frame: u32) -> (SceneIndex, u32) {
        let count = self.frames_per_scene.unwrap_or(u32::MAX);
        (SceneIndex(frame / count), frame % count)
    }

    /// Nothing in a job of one scene.
    fn frames_of(&self, scene: SceneIndex) -> Option<Range<u32>> {
        self.frames_per_scene.map(|count| scene.0 * count..(scene.0 + 1) * count)
    }

    /// Of a frame whose scene the master holds.
    pub(super) fn frame_ref(&self, index: u32) -> FrameRef {
        let (scene, place) = self.locate(index);
        FrameRef { index, shot: self.shots[&scene].clone(), place }
    }

    /// Answers [`Output::Fetch`].
    pub fn on_fetched(
        &mut self,
        now: f64,
        scene: SceneIndex,
        shot: Result<Arc<Shot>>,
        summary: SceneSummary,
    ) {
        self.now = now;
        match shot {
            Ok(shot) => {
                self.scheduler
                    .on_fetched(scene, shot.frames.iter().map(|it| it.film_scale.get().exponent));
                self.shots.insert(scene, shot);
                self.summaries.insert(scene, summary);
                self.schedule(Event::Tick);
            }
            Err(error) => {
                self.load_error = Some(error);
                self.schedule(Event::Unloadable(scene));
            }
        }
    }

    pub(super) fn release(&mut self, scene: SceneIndex) {
        self.shots.remove(&scene);
        self.summaries.remove(&scene);
        self.outputs.push(Output::Release(scene));
    }

    /// What a checkpoint keeps to tell whether a step's files have changed.
    pub(super) fn input_versions(&self, frame: u32) -> InputVersions {
        let summary = self.summaries.get(&self.locate(frame).0);
        summary.map(|summary| InputVersions::of(&summary.inputs)).unwrap_or_default()
    }

    /// Called when some of the scene's frames have been finished.
    pub(super) fn announce_if_done(&mut self, scene: SceneIndex) {
        let summary = match self.shots.contains_key(&scene) && self.frames_per_scene.is_some() {
            true => self.summaries.get(&scene).cloned(),
            false => self.summaries.remove(&scene),
        };
        let Some(range) = self.frames_of(scene) else { return };
        let Some(frames) = self.log.all_of(range.clone()) else { return };
        let contributors = range.flat_map(|frame| self.scheduler.contributors_to_closed(frame));
        let devices = self.devices.devices_of(&Vec::from_iter(contributors.copied()));
        let devices = devices.iter().map(|&it| self.closed.devices[it as usize].clone()).collect();
        let summary = summary.expect("whoever rendered its last frame has loaded it");
        self.announce(scene, SceneNews::Done { summary, frames, devices });
    }

    /// Called before the frame is taken out of the log.
    pub(super) fn announce_if_spoilt(&mut self, frame: u32) {
        let (scene, _) = self.locate(frame);
        if self.frames_of(scene).is_some_and(|frames| self.log.all_of(frames).is_some()) {
            self.announce(scene, SceneNews::Spoilt);
        }
    }

    pub(super) fn announce_failure(&mut self, scene: SceneIndex) {
        let error = self.load_error.take().expect("a scene fails with an error");
        self.announce(scene, SceneNews::Failed(error));
    }

    fn announce(&mut self, scene: SceneIndex, news: SceneNews) {
        self.outputs.push(Output::Notify(Notice::Scene(scene.0, news)));
    }
}
