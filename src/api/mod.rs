//! The public library: the command's own loading and rendering, with the picture kept in memory.

mod image;
mod scene;
mod settings;

pub use image::Image;
pub use scene::Scene;
pub use settings::Settings;
