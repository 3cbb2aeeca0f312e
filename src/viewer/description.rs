//! A view as the page's panel needs it, in JSON.

use serde_json::{Value, json};

use super::view::View;
use crate::film::ToneMap;
use crate::scene::Projection;
use crate::scene::data::ColorMap;

/// What changes with the view. A flag that is as the viewer was started is `null`.
pub(super) fn values(view: &View) -> Value {
    let (camera, facts, film) =
        (view.frame.camera, &view.frame.facts, view.frame.shot.outputs.film);
    let (flags, initial) = (&view.choices.flags, &view.start.choices.flags);
    let changed = |name| flags.word(name).filter(|_| flags.word(name) != initial.word(name));
    let (fov, ortho_height) = match camera.projection {
        Projection::Perspective { fov_degrees } => (Some(fov_degrees), None),
        Projection::Orthographic { height } => (None, Some(height)),
        Projection::Equirectangular => (None, None),
    };
    let is_moved = ["eye", "target"].into_iter().any(|name| match changed("camera") {
        Some(_) => flags.word(name).is_some(),
        None => changed(name).is_some(),
    });
    json!({
        "eye": camera.eye,
        "target": camera.target,
        "up": view.frame.up,
        "is_mirrored": camera.is_mirrored,
        "fov": fov,
        "ortho_height": ortho_height,
        "aperture": camera.aperture_radius,
        "focus_distance": camera.focus_distance,
        "camera": changed("camera"),
        "is_moved": is_moved,
        "size": flags.word("size").map(|_| size_text(view.size())),
        "spp": view.spp,
        "exposure": film.exposure_stops,
        "tone_map": match film.tone_map {
            ToneMap::None => "none",
            ToneMap::Agx => "agx",
            ToneMap::Neutral => "neutral",
        },
        "env": changed("env"),
        "env_rotation": facts.env_rotation_degrees,
        "frame": view.frame.number,
        "color_by": facts.scale.as_ref().map(|scale| &scale.0),
        "colormap": changed("colormap"),
        "range": facts.scale.as_ref().map(|scale| scale.1),
        "extent": facts.extent,
    })
}

/// What there is to choose from, which seldom changes. A choice is a label with a value.
pub(super) fn options(view: &View) -> Value {
    let (facts, numbers, start) = (&view.frame.facts, &view.frame.numbers, &view.start);
    let camera = |(index, name): (usize, &String)| {
        let is_first = facts.cameras.iter().position(|other| other == name) == Some(index);
        let is_usable = is_first && !name.is_empty() && !name.contains(char::is_control);
        let label = if name.is_empty() { format!("Camera {index}") } else { name.clone() };
        (label, if is_usable { name.clone() } else { index.to_string() })
    };
    let selectors = facts.arrays.iter().flat_map(|(name, components)| {
        let parts = ["x", "y", "z"].into_iter().take(if *components > 1 { *components } else { 0 });
        [name.clone()].into_iter().chain(parts.map(move |part| format!("{name}.{part}")))
    });
    let file_name = |path: &std::path::Path| path.file_name().map(|it| it.display().to_string());
    let initial = |name| file_name(start.choices.flags.word(name)?.as_ref());
    let step = numbers.windows(2).map(|pair| pair[1] - pair[0]).fold(0, greatest_common_divisor);
    json!({
        "title": file_name(&start.choices.flags.scenes[0]),
        "cameras": Vec::from_iter(facts.cameras.iter().enumerate().map(camera)),
        "size": start.merged.size.map(size_text),
        "env": initial("env"),
        "frames": (numbers.len() > 1).then(|| [numbers[0], numbers[numbers.len() - 1], step]),
        "arrays": facts.has_data.then(|| Vec::from_iter(selectors)),
        "colormap": initial("colormap"),
        "colormaps": Vec::from_iter(ColorMap::names().filter(|&name| name != "coolwarm")),
    })
}

fn size_text([width, height]: [u32; 2]) -> String {
    format!("{width}x{height}")
}

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
