//! The view that all pages share: flags, a frame and a window, and the frame that they come to.

use std::ffi::OsString;
use std::sync::Arc;

use super::flags::Flags;
use super::request::{Change, Setting};
use crate::compile::Builders;
use crate::error::{Error, Result};
use crate::job::{CAMERA_KEYS, LiveFrame, LiveScene, frames_in_memory};
use crate::settings::ImageSettings;
use crate::spec::RenderSpec;

/// Where sharpening ends, unless a flag or the scene says.
const DEFAULT_SPP: u32 = 1024;
const MOST_PIXELS: u64 = 1 << 24;

/// What has been asked for.
#[derive(Clone, PartialEq)]
pub(super) struct Choices {
    pub flags: Flags,
    frame: u32,
    window: [u32; 2],
}

/// What the viewer was started with.
pub(super) struct Start {
    pub choices: Choices,
    /// With all that the scene's files add.
    pub merged: RenderSpec,
    pub has_key_frames: bool,
}

pub(super) struct View {
    pub start: Arc<Start>,
    pub choices: Choices,
    pub frame: LiveFrame,
    /// Where sharpening ends.
    pub spp: u32,
}

impl Start {
    /// Flags take the place of what a scene file says of sequences and crops, with a warning.
    pub fn new(mut flags: Flags, warnings: &mut Vec<String>) -> Result<(Self, LiveScene)> {
        let spec = flags.spec()?;
        let scene = LiveScene::new(flags.scenes.clone(), &spec)?;
        let merged = scene.merged_spec(&spec)?;
        let mut leave_out =
            |what| warnings.push(format!("the viewer leaves out the scene's {what}"));
        if merged.turntable.is_some() {
            leave_out("turntable");
            flags.set_word("turntable", 1);
        }
        if merged.views.is_some() || merged.random_views.is_some() {
            leave_out("views");
            flags.set_word("camera", "auto");
        }
        if merged.crop.is_some() {
            leave_out("crop");
        }
        if merged.denoise == Some(true) {
            warnings.push("--denoise acts on saved images, and not on the live picture".into());
        }
        flags.words.remove("frames");
        let frame = merged.frames.as_ref().map_or(0, |frames| *frames.start());
        let choices = Choices { flags, frame, window: ImageSettings::default().size };
        Ok((Self { choices, merged, has_key_frames: scene.has_key_frames() }, scene))
    }
}

impl Choices {
    pub fn changed(&self, Change { mut values, frame, window }: Change, start: &Start) -> Self {
        let mut flags = self.flags.clone();
        let camera = values.remove("camera");
        let resets = CAMERA_KEYS.iter().filter_map(|&name| match camera.as_ref()? {
            Setting::Initial => Some((name, Setting::Initial)),
            _ => Some((name, Setting::Unset)),
        });
        let resets = Vec::from_iter(resets);
        for (name, setting) in
            resets.into_iter().chain(camera.map(|it| ("camera", it))).chain(values)
        {
            match (setting, start.choices.flags.words.get(name)) {
                (Setting::Word(word), _) => flags.set_word(name, word),
                (Setting::Initial, Some(words)) => flags.set(name, words.clone()),
                _ => _ = flags.words.remove(name),
            }
        }
        Self { flags, frame: frame.unwrap_or(self.frame), window: window.unwrap_or(self.window) }
    }

    /// With the size, and with a crop of the whole frame in place of the scene's.
    fn sized_flags(&self, start: &Start) -> Result<Flags> {
        let mut flags = self.flags.clone();
        let [width, height] = flags.spec()?.size.unwrap_or(self.window);
        if u64::from(width) * u64::from(height) > MOST_PIXELS {
            let fault =
                format!("the size {width}x{height} is over the viewer's {MOST_PIXELS} pixels");
            return Err(Error::Input(fault));
        }
        flags.set_word("size", format!("{width}x{height}"));
        if start.merged.crop.is_some() {
            flags.set_word("crop", format!("0,0,{width},{height}"));
        }
        Ok(flags)
    }
}

impl View {
    /// The last three are as for [`LiveScene::frame`].
    pub fn new(
        start: Arc<Start>,
        choices: Choices,
        scene: &mut LiveScene,
        builders: &Builders,
        on_load: &dyn Fn(),
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let spec = choices.sized_flags(&start)?.spec()?;
        let frame = scene.frame(&spec, choices.frame, builders, on_load, warnings)?;
        let spp = spec.spp.or(start.merged.spp).unwrap_or(DEFAULT_SPP);
        Ok(Self { start, choices, frame, spp })
    }

    /// It reads files, so it is called only for a new size.
    pub fn check_memory(&self) -> Result<()> {
        frames_in_memory(&self.frame.shot.settings, &self.frame.shot.outputs).map(drop)
    }

    pub fn size(&self) -> [u32; 2] {
        self.frame.shot.settings.size
    }

    /// For all frames, without samples or outputs.
    pub fn flags(&self) -> Flags {
        self.choices.sized_flags(&self.start).expect("the view was made from them")
    }

    pub fn image_name(&self, spp: u32) -> String {
        format!("{}-{spp}spp.png", self.choices.flags.stem())
    }

    /// It writes this view with so many samples.
    pub fn command(&self, spp: u32) -> String {
        let (mut flags, LiveFrame { numbers, number, .. }) = (self.flags(), &self.frame);
        flags.set_word("spp", spp);
        if numbers.len() > 1 || self.start.merged.frames.is_some() {
            flags.set_word("frames", number);
        }
        flags.set("output", self.outputs(self.image_name(spp)));
        flags.command()
    }

    /// With an EXR beside the PNG if the scene asks for layers, which a command must write.
    pub fn outputs(&self, png: String) -> Vec<OsString> {
        let exr = self.start.merged.layers.as_ref().map(|_| png.replace(".png", ".exr"));
        [png].into_iter().chain(exr).map(Into::into).collect()
    }
}
