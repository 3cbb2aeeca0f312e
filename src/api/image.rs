//! A rendered frame in the hands of a library's caller.

use std::path::Path;

use crate::error::Error;
use crate::film::{Outputs, Picture};

/// A rendered frame, in linear light.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Image {
    pub(super) picture: Picture,
    pub(super) outputs: Outputs,
    pub(super) number: u32,
    pub(super) warnings: Vec<String>,
}

impl Image {
    /// In pixels.
    pub fn width(&self) -> u32 {
        self.picture.width
    }

    /// In pixels.
    pub fn height(&self) -> u32 {
        self.picture.height
    }

    /// RGB radiance, row by row from the top left, before exposure, tone mapping and denoising.
    pub fn pixels(&self) -> &[[f32; 3]] {
        &self.picture.color
    }

    /// Faults that the render survived, a fallback to the CPU, and why a picture is black.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Writes a `.png`, `.jpg`, `.exr` or `.pfm` with the bytes that the command would write. A run
    /// of `#` in the file's name takes the frame number.
    ///
    /// # Errors
    ///
    /// If the extension is another, or the file cannot be written. An earlier file is then kept.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let outputs = Outputs { paths: vec![path.as_ref().into()], ..self.outputs.clone() };
        outputs.check(1, [self.width(), self.height()])?;
        outputs.write(&self.picture, self.number)
    }
}
