//! A loaded scene, rendered by a master and workers in the caller's process.

use std::fmt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::{Image, Settings};
use crate::cli::stage::{Stage, StageFlags};
use crate::compile::CompiledScene;
use crate::device::Backend;
use crate::error::Error;
use crate::film::{Outputs, Picture};
use crate::layout::View;
use crate::master::{self, Checkpoint, Job, Notice};
use crate::tile::TILE_SIDE;
use crate::worker::{HANG_SECONDS, INIT_SECONDS, WorkerOptions, with_local_workers};

/// Geometry, lights and cameras, ready to render.
#[non_exhaustive]
pub struct Scene {
    compiled: Arc<CompiledScene>,
    frames: Vec<(u32, View)>,
    settings: crate::settings::ImageSettings,
    outputs: Outputs,
    why_black: String,
    warnings: Vec<String>,
}

impl Scene {
    /// Reads OBJ, PLY, STL, glTF or GLB meshes, or TOML scene files, as one scene. It writes nothing.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if a file or a setting is wrong.
    pub fn load(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let paths = paths.into_iter().map(|path| path.as_ref().into()).collect();
        let stage = StageFlags::in_memory(paths, settings.flags.iter())?.plan()?.load()?;
        let ((compiled, frames), why_black) = (stage.compile()?, stage.why_black());
        let Stage { settings, outputs, warnings, .. } = stage;
        Ok(Self { compiled, frames, settings, outputs, why_black, warnings })
    }

    /// What was missing from the files, or left out of the scene.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// 1 for a still.
    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    /// Renders a still, or the first frame of a sequence.
    ///
    /// # Errors
    ///
    /// As [`Self::render_frame`].
    pub fn render(&self, backend: Backend) -> Result<Image, Error> {
        self.render_frame(0, backend)
    }

    /// Renders one frame, counted from 0. The bits do not depend on `backend`.
    ///
    /// # Errors
    ///
    /// [`Error::Failed`] if no device works. [`Error::Input`] if there is no such frame, or on a
    /// thread of a `rayon` pool: the call waits for that pool's work.
    pub fn render_frame(&self, index: usize, backend: Backend) -> Result<Image, Error> {
        let Some(&frame) = self.frames.get(index) else {
            let last = self.frames.len() - 1;
            return Err(Error::Input(format!("there is no frame {index}; the last is {last}")));
        };
        if rayon::current_thread_index().is_some() {
            let fault = "a render cannot start within a rayon pool; call it from another thread";
            return Err(Error::Input(fault.into()));
        }
        let (picture, mut warnings) = (Mutex::new(Picture::default()), Vec::new());
        let job = Job {
            scene: self.compiled.clone(),
            frames: vec![frame],
            settings: self.settings,
            tile_side: TILE_SIDE,
            png: None,
            deliver: &|print, _| {
                *picture.lock().expect("nothing panics with the lock") = print.picture();
                Ok(())
            },
            saving: None,
            preview_seconds: None,
            deadline: None,
            ranks: None,
            keeps_timeline: false,
            started: Instant::now(),
            interrupted: &AtomicBool::new(false),
        };
        let options = WorkerOptions {
            processors: crate::host::allowed_processors(),
            backend,
            threads: rayon::current_num_threads() as u32,
            init_seconds: INIT_SECONDS,
            hang_seconds: HANG_SECONDS,
            ..Default::default()
        };
        let outcome = with_local_workers(options, |post, hire| {
            hire();
            master::run(&job, Checkpoint::default(), post, &mut |notice| {
                if let Notice::Warning(warning) = notice {
                    warnings.push(warning);
                }
            })
        });
        warnings.extend(outcome.warnings(&self.why_black));
        outcome.result?;
        let picture = picture.into_inner().expect("nothing panics with the lock");
        Ok(Image { picture, outputs: self.outputs.clone(), number: frame.0, warnings })
    }
}

impl fmt::Debug for Scene {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Scene").field("frames", &self.frames.len()).finish_non_exhaustive()
    }
}
