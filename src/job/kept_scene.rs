//! A scene that stays loaded while its spec changes. A new camera, size or film leaves it as it is
//! compiled; anything else sets it up again from the models that were read.

use std::path::PathBuf;

use super::Job;
use super::plan::{Destination, Headers, Plan};
use super::shot::{CompiledShot, Shot};
use super::still::{Still, without_shot};
use crate::compile::Builders;
use crate::error::{Error, Result};
use crate::film::Outputs;
use crate::import::{self, DataObject, InMemory, LoadCache};
use crate::spec::RenderSpec;

pub(crate) struct KeptScene {
    files: Vec<PathBuf>,
    objects: Vec<DataObject>,
    cache: LoadCache,
    /// Of the last job.
    last: Option<Kept>,
}

struct Kept {
    /// As [`without_shot`] leaves it. Nothing once an object has been added.
    spec: Option<RenderSpec>,
    headers: Headers,
    still: Still,
}

impl KeptScene {
    /// Reads the files, unless they are a series or an animation. There may be none.
    pub fn load(files: Vec<PathBuf>, spec: RenderSpec, warnings: &mut Vec<String>) -> Result<Self> {
        let plan = Plan::new(files.clone(), spec, Destination::Memory)?;
        let mut cache = LoadCache::keeping_all();
        if !files.is_empty() && plan.steps.is_none() {
            warnings.extend(plan.recipe.load(&plan.source, &[], &mut cache)?.warnings);
        }
        Ok(Self { files, objects: Vec::new(), cache, last: None })
    }

    /// An object that cannot be drawn is refused here, or it would fail every later job.
    pub fn add(&mut self, object: DataObject, warnings: &mut Vec<String>) -> Result<()> {
        let (moment, style, mut cache) = Default::default();
        let alone =
            import::load_cached(&[], &[InMemory::Data(&object)], &moment, &style, &mut cache);
        warnings.extend(alone?.warnings);
        self.objects.push(object);
        self.last.iter_mut().for_each(|last| last.spec = None);
        Ok(())
    }

    /// The frames of all `specs`, each with its own outputs unless they are a series. There is at
    /// least one spec, and they differ only in [`super::CAMERA_KEYS`].
    pub fn job(
        &mut self,
        specs: &[RenderSpec],
        builders: &Builders,
        warnings: &mut Vec<String>,
    ) -> Result<(Job, Vec<Outputs>)> {
        let of_scene = Some(without_shot(&specs[0]));
        if self.last.as_ref().is_none_or(|last| last.spec != of_scene) {
            let headers = Headers::read(&self.files, &specs[0])?;
            let plan = Plan::in_memory(&self.files, &headers, &specs[0])?;
            if plan.steps.is_some() {
                return Ok((self.series(plan, specs.len(), warnings)?, Vec::new()));
            }
            let Plan { recipe, source, .. } = plan;
            let loaded = recipe.load(&source, &Self::in_memory(&self.objects), &mut self.cache)?;
            let earlier = self.last.take().map(|last| last.still.compiled.trees().clone());
            let still = Still::new(&recipe, &source, loaded, builders, earlier, warnings)?;
            self.last = Some(Kept { spec: of_scene, headers, still });
        }
        let Kept { headers, still, .. } = self.last.as_mut().expect("it has been set up");
        let (mut frames, mut outputs, mut first) = (Vec::new(), Vec::new(), None);
        for (number, spec) in (0..).zip(specs) {
            let mut plan = Plan::in_memory(&self.files, headers, spec)?;
            warnings.append(&mut plan.warnings);
            let mut shot = still.shot(&plan.recipe, &plan.source, warnings)?;
            match &mut shot.frames[..] {
                [only] if specs.len() > 1 => only.number = number,
                _ if specs.len() > 1 => {
                    return Err(Error::Input("a list of cameras cannot join a sequence".into()));
                }
                _ => {}
            }
            frames.append(&mut shot.frames);
            outputs.resize(frames.len(), shot.outputs.clone());
            first.get_or_insert(shot);
        }
        let shot = Shot { frames, ..first.expect("there is a spec") };
        Ok((Job::OneScene(CompiledShot::begin(still.compiled.clone(), shot)), outputs))
    }

    fn in_memory(objects: &[DataObject]) -> Vec<InMemory<'_>> {
        objects.iter().map(InMemory::Data).collect()
    }

    fn series(&self, plan: Plan, spec_count: usize, warnings: &mut Vec<String>) -> Result<Job> {
        if spec_count > 1 {
            let fault = "a list of cameras cannot join a series or an animation; give --views";
            return Err(Error::Input(fault.into()));
        }
        let mut setup = plan.load(&Self::in_memory(&self.objects))?;
        warnings.append(&mut setup.warnings);
        setup.compile(&Builders::default())
    }
}
