//! The flags that decide a picture, seen in the files that come out.

use std::fs;

use exr::prelude::read_first_flat_layer_from_file;
use image::RgbaImage;

use crate::common::{Folder, scene};

/// A grey square from -1 to 1 that faces +Z, as `square.obj`.
fn with_square() -> Folder {
    let folder = Folder::new();
    let square = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nf 1 2 3 4\n";
    fs::write(folder.path("square.obj"), square).unwrap();
    folder
}

/// The square fills the middle four pixels on each side.
const HEAD_ON: &str =
    "square.obj --eye 0,0,5 --target 0,0,0 --ortho-height 4 --size 8x8 --filter box --spp 64";

fn png(folder: &Folder, name: &str) -> RgbaImage {
    image::open(folder.path(name)).unwrap().into_rgba8()
}

/// Rows of pixels from the top.
fn rows(pfm: &[u8], [width, height]: [usize; 2]) -> Vec<Vec<[f32; 3]>> {
    let pixels: Vec<[f32; 3]> =
        bytemuck::pod_collect_to_vec(&pfm[pfm.len() - 12 * width * height..]);
    pixels.chunks(width).rev().map(Vec::from).collect()
}

#[track_caller]
fn assert_middle(folder: &Folder, flags: &str, expected: [f32; 3]) {
    let found = rows(&folder.render_on(0, &format!("{HEAD_ON} {flags}")), [8, 8])[4][4];
    assert!((0..3).all(|c| (found[c] - expected[c]).abs() < 0.02), "{flags}: {found:?}");
}

#[test]
fn a_bare_mesh_is_framed_and_lit_and_the_printed_camera_gives_the_same_bytes() {
    let folder = with_square();
    let said = folder.run("square.obj --size 32x24 --spp 4").succeeded().stderr;
    let picture = png(&folder, "square.png");
    assert!(picture[(16, 12)][1] > picture[(0, 12)][1] + 50 && picture[(0, 12)][1] > 30);
    let camera = said.lines().find_map(|line| line.split_once("camera: ")).unwrap().1;
    folder.run(&format!("square.obj --size 32x24 --spp 4 {camera} -o again.png")).succeeded();
    assert_eq!(folder.read("again.png"), folder.read("square.png"));
}

#[test]
fn light_and_colour_flags_give_the_radiance_that_they_promise() {
    let folder = with_square();
    assert_middle(&folder, "--env 1,0.5,0", [0.6, 0.3, 0.0]);
    assert_middle(&folder, "--env 1 --env-strength 2 --color 0.5,0.25,0", [1.0, 0.5, 0.0]);
    assert_middle(&folder, "--env 1 --material mirror", [0.95; 3]);
    assert_middle(&folder, "--env none --sun 0,3,4 --sun-strength 3.1416", [0.6 * 0.8; 3]);
    assert_middle(&folder, "--env none --sun 0,0,-1", [0.0; 3]);
}

#[test]
fn an_environment_map_turns_counter_clockwise() {
    let folder = with_square();
    // Toward +X it is red, and toward -X green.
    let half = |x, _| image::Rgb(if x < 8 { [255_u8, 0, 0] } else { [0, 255, 0] });
    image::RgbImage::from_fn(16, 8, half).save(folder.path("sky.png")).unwrap();
    let mirror = "--material mirror --color 1 --env sky.png --env-rotation";
    assert_middle(&folder, &format!("{mirror} -90"), [1.0, 0.0, 0.0]);
    assert_middle(&folder, &format!("{mirror} 90"), [0.0, 1.0, 0.0]);
}

#[test]
fn film_flags_change_display_images_alone() {
    let folder = with_square();
    let linear = folder.render_on(0, &format!("{HEAD_ON} --env 0.25"));
    let film = "--exposure 1 --tone-map none --png-depth 16 -o a.png";
    assert_eq!(folder.render_on(0, &format!("{HEAD_ON} --env 0.25 {film}")), linear);
    assert_eq!(image::open(folder.path("a.png")).unwrap().color(), image::ColorType::Rgb16);
    assert_eq!(png(&folder, "a.png")[(0, 0)].0, [188, 188, 188, 255]);

    folder.run(&format!("{HEAD_ON} --background transparent -o b.png")).succeeded();
    assert_eq!([0, 4].map(|at| png(&folder, "b.png")[(at, at)][3]), [0, 255]);
    folder.run(&format!("{HEAD_ON} --background #ff8000 -o c.png")).succeeded();
    assert_eq!(png(&folder, "c.png")[(0, 0)].0, [255, 128, 0, 255]);
}

#[test]
fn an_exr_holds_the_layers_and_the_settings() {
    let folder = with_square();
    folder.run(&format!("{HEAD_ON} --layers albedo,normal,depth,id -o a.exr")).succeeded();
    let layer = read_first_flat_layer_from_file(folder.path("a.exr")).unwrap().layer_data;
    for (name, expected) in [("albedo.G", 0.6), ("normal.Z", 1.0), ("Z", 5.0), ("id", 1.0)] {
        let channel = layer.channel_data.list.iter().find(|channel| channel.name == *name).unwrap();
        let found = channel.sample_data.value_by_flat_index(4 * 8 + 4).to_f32();
        assert!((found - expected).abs() < 1e-3, "{name}: {found}");
    }
    let comments = layer.attributes.comments.unwrap().to_string();
    assert!(comments.contains("spp: 64") && comments.contains("--eye 0,0,5"), "{comments}");
}

#[test]
fn a_crop_has_the_pixels_of_the_full_frame() {
    let (folder, room) = (Folder::new(), format!("{} --size 40x30 --spp 4", scene("cornell.obj")));
    let whole = rows(&folder.render_on(0, &room), [40, 30]);
    let part = rows(&folder.render_on(0, &format!("{room} --crop 7,3,21,9")), [21, 9]);
    assert_eq!(part, Vec::from_iter(whole[3..12].iter().map(|row| &row[7..28])));
}

#[test]
fn a_range_of_frames_and_a_written_list_of_views_repeat_a_turntable() {
    let folder = with_square();
    let turn = "square.obj --size 16x12 --spp 4 --turntable 5";
    folder.run(&format!("{turn} -o all#.pfm --write-views views.json")).succeeded();
    folder.run(&format!("{turn} --frames 1..2 -o some#.pfm")).succeeded();
    assert_eq!(
        [0, 1, 2, 3].map(|n| folder.path(&format!("some{n}.pfm")).exists()),
        [false, true, true, false]
    );
    assert_eq!(folder.read("some2.pfm"), folder.read("all2.pfm"));
    assert_ne!(folder.read("all1.pfm"), folder.read("all2.pfm"));

    assert_eq!(folder.json("views.json")["frames"][4]["file_path"], "all4.pfm");
    folder.run("square.obj --spp 4 --views views.json -o view#.pfm").succeeded();
    let [turned, read] =
        ["all4.pfm", "view4.pfm"].map(|n| rows(&folder.read(n), [16, 12]).concat());
    assert!(turned.iter().zip(read).all(|(a, b)| (a[1] - b[1]).abs() < 1e-3));
}

#[test]
fn a_black_picture_gets_a_reason() {
    let said = with_square().run(&format!("{HEAD_ON} --env none")).succeeded().stderr;
    assert!(said.lines().any(|l| l.starts_with("warning:") && l.contains("nothing gives light")));
}

#[test]
fn a_bad_flag_is_refused_with_its_cause_and_nothing_is_written() {
    let folder = with_square();
    for (flags, cause) in [
        ("--size 1920", "like 1920x1080"),
        ("--size 99999x99999", "65535"),
        ("--spp 0", "samples per pixel"),
        ("--eye 1,2", "three numbers"),
        ("--eye 1,2,3 --target 1,2,3", "same point"),
        ("--up 0,0,0", "cannot be 0,0,0"),
        ("--fov 180", "between 0 and 180"),
        ("--crop 0,0,2000,10", "within the 1280x720 frame"),
        ("--color 255,0,0", "#rrggbb"),
        ("--material glod", "gold"),
        ("--camera front", "unknown camera"),
        ("--env absent.hdr", "absent.hdr: no such file"),
        ("--env 1,1", "a colour like 1,1,1"),
        ("--projection equirectangular --aperture 1", "perspective"),
        ("--layers depth", "EXR"),
        ("--frames 3", "--turntable"),
        ("--turntable 3 -o a.png", "####"),
        ("-o absent/a.png", "does not exist"),
        ("-o a.gif", "must end in"),
        ("a.png", "put -o before"),
    ] {
        folder.run(&format!("square.obj {flags}")).failed(2, cause);
    }
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
fn a_missing_denoiser_is_named_before_the_render() {
    let folder = with_square();
    let mut command = folder.on_ranks(0, "square.obj --denoise --spp 1000000");
    crate::common::start(command.env("RAYTRACE_OIDN", "absent.so"))
        .finish()
        .failed(2, "conda-forge");
}
