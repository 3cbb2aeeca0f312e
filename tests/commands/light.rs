//! Very bright and very dim light comes out right, or is warned of.

use std::f32::consts::PI;

use crate::common::Folder;

/// It shows x and y from -1 to 1 of the plane z = 0.
const VIEW: &str = "--eye 0,0,1 --target 0,0,0 --fov 90 --size 8x8 --filter box";

/// A square of the plane at `z`, from `left` to `right`, that emits `radiance`.
fn emitter(folder: &Folder, name: &str, [left, right, z]: [f32; 3], radiance: f32) {
    let corners =
        format!("v {left} -2 {z}\nv {right} -2 {z}\nv {right} 2 {z}\nv {left} 2 {z}\nvt .5 .5\n");
    folder.write(
        &format!("{name}.obj"),
        format!("mtllib {name}.mtl\n{corners}usemtl m\nf 1/1 2/1 3/1 4/1\n"),
    );
    folder.write(
        &format!("{name}.mtl"),
        format!("newmtl m\nKd 0 0 0\nKe {radiance} {radiance} {radiance}\n"),
    );
}

/// The first and the last value of the picture, and the warnings.
fn render(folder: &Folder, arguments: &str) -> ([f32; 2], String) {
    let ran =
        folder.run(&format!("{arguments} -q --device cpu -o a.pfm --report r.json")).succeeded();
    let bytes = folder.read("a.pfm");
    let (values, _) = bytes.splitn(4, |&byte| byte == b'\n').last().unwrap().as_chunks();
    ([values[0], values[values.len() - 1]].map(f32::from_le_bytes), ran.stderr)
}

#[track_caller]
fn assert_right((found, warnings): ([f32; 2], String), expected: [f32; 2]) {
    let is_close = |side: usize| (found[side] / expected[side] - 1.0).abs() < 2e-3;
    assert!(is_close(0) && is_close(1) && warnings.is_empty(), "{found:?} {warnings}");
}

#[test]
fn emission_texel_keeps_its_radiance() {
    let folder = Folder::new();
    emitter(&folder, "a", [-2.0, 2.0, 0.0], 1.0);
    folder.write("a.mtl", "newmtl m\nKd 0 0 0\nKe 1 1 1\nmap_Ke e.exr\n");
    for texel in [1e-15, 5000.0, 1e20] {
        image::Rgb32FImage::from_pixel(2, 2, [texel; 3].into()).save(folder.path("e.exr")).unwrap();
        assert_right(render(&folder, &format!("a.obj {VIEW} --spp 4")), [texel; 2]);
    }
}

#[test]
fn ground_under_a_lamp_is_as_bright_however_wide_it_is() {
    let folder = Folder::new();
    let lamp = "[[light.point]]\nposition = [0, 2, 0]\nstrength = 100\n";
    folder.write("a.toml", format!("[[mesh]]\nfile = 'a.obj'\n{lamp}"));
    folder.write("a.mtl", "newmtl m\nKd .5 .5 .5\n");
    for r in [5, 50_000] {
        let corners = format!("v -{r} 0 -{r}\nv -{r} 0 {r}\nv {r} 0 {r}\nv {r} 0 -{r}\n");
        folder.write("a.obj", format!("mtllib a.mtl\n{corners}usemtl m\nf 1 2 3 4\n"));
        let view = "--eye 0,2,2 --target 0,0,0 --fov 0.02 --size 2x2 --spp 4";
        assert_right(render(&folder, &format!("a.toml {view}")), [0.5 / PI * 100.0 / 4.0; 2]);
    }
}

#[test]
fn hidden_light_of_any_strength_leaves_a_dim_one_alone() {
    let folder = Folder::new();
    emitter(&folder, "dim", [-2.0, 2.0, 0.0], 0.7);
    for radiance in [1e11, 1e30] {
        emitter(&folder, "hidden", [-1.0, 1.0, -1.0], radiance);
        assert_right(render(&folder, &format!("dim.obj hidden.obj {VIEW} --spp 4")), [0.7; 2]);
    }
}

#[test]
fn lights_a_billion_times_apart_share_a_picture_and_further_ones_are_warned_of() {
    let (folder, job) = (Folder::new(), format!("dim.obj bright.obj {VIEW} --spp 4"));
    emitter(&folder, "dim", [-2.0, 0.0, 0.0], 0.7);
    emitter(&folder, "bright", [0.0, 2.0, 0.0], 1e9);
    assert_right(render(&folder, &job), [0.7, 1e9]);
    emitter(&folder, "bright", [0.0, 2.0, 0.0], 1e15);
    let ([_, bright], warnings) = render(&folder, &job);
    assert!(bright == 1e15 && warnings.contains("32 pixels may have lost dim light"), "{warnings}");
    assert_eq!(folder.json("r.json")["dim_pixels"], 32);
}

/// The probe's paths keep to every fourth column of pixels, and miss the last.
#[test]
fn sums_saturate_and_never_wrap_and_the_scale_is_the_same_for_any_crop_and_samples() {
    let folder = Folder::new();
    emitter(&folder, "dim", [-2.0, 0.97, 0.0], 1.0);
    emitter(&folder, "bright", [0.97, 2.0, 0.0], 1e14);
    let job = format!("dim.obj bright.obj {VIEW} --size 64x64");
    let mut sums = Vec::new();
    for (flags, spp, pixels) in [("--tile 7", 16, 64), ("--crop 0,0,64,1 --preview", 300, 1)] {
        let ([dim, bright], warnings) = render(&folder, &format!("{job} {flags} --spp {spp}"));
        assert!(
            dim == 1.0 && warnings.contains(&format!("{pixels} pixels were too bright")),
            "{warnings}"
        );
        assert_eq!(folder.json("r.json")["clipped_pixels"], pixels);
        sums.push(bright * spp as f32);
    }
    assert!((sums[0] / sums[1] - 1.0).abs() < 1e-6 && sums[0] > 1e12, "{sums:?}");
}

#[test]
fn light_that_half_floats_cannot_hold_is_warned_of() {
    let folder = Folder::new();
    emitter(&folder, "a", [-2.0, 2.0, 0.0], 1e5);
    let job = format!("a.obj {VIEW} --spp 1 -o a.exr");
    assert_eq!(render(&folder, &job).1, "");
    assert!(
        render(&folder, &format!("{job} --exr-precision half"))
            .1
            .contains("64 pixels were too bright")
    );
}
