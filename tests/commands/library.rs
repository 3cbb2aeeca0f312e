//! The library against the command.

use std::fmt::Debug;
use std::ops::ControlFlow;
use std::panic::{RefUnwindSafe, UnwindSafe};

use raytrace::*;

use crate::common::{Folder, scene};

fn small() -> Settings {
    Settings::new().size(45, 34).spp(4)
}

#[track_caller]
fn refused<T: Debug>(result: Result<T, Error>, words: &str) {
    assert!(matches!(&result, Err(Error::Input(text)) if text.contains(words)), "{result:?}");
}

#[test]
fn library_writes_the_bytes_of_the_command() {
    let (folder, path) = (Folder::new(), scene("features.toml"));
    let flags = "--size 45x34 --spp 4 --seed 7 --max-bounces 3 --eye -1,2,6.5 --target 0,0.5,0 \
                 --exposure 1 --layers depth --turntable 3";
    folder.run(&format!("{path} {flags} -o a#.png -o a#.exr")).succeeded();
    let settings = (small().seed(7).max_bounces(3).look_at([-1.0, 2.0, 6.5], [0.0, 0.5, 0.0]))
        .flag("exposure", "1")
        .flag("layers", "depth")
        .flag("turntable", "3");
    let scene = Scene::load([path], &settings).unwrap();
    assert_eq!(scene.frame_count(), 3);
    let image = scene.render_frame(2, Backend::Cpu).unwrap();
    assert_eq!((image.width(), image.height(), image.pixels().len()), (45, 34, 45 * 34));
    for kind in ["png", "exr"] {
        image.save(folder.path(&format!("b#.{kind}"))).unwrap();
        assert!(folder.read(&format!("a2.{kind}")) == folder.read(&format!("b2.{kind}")), "{kind}");
    }
}

#[test]
fn library_names_what_is_wrong() {
    let load = |settings| Scene::load([scene("cornell.obj")], &settings);
    refused(Scene::load(["missing.obj"], &small()), "missing.obj");
    refused(load(small().spp(0)), "samples per pixel");
    refused(load(small().fov(180.0)), "--fov: expected degrees");
    refused(load(small().flag("spp", "many")), "--spp cannot be \"many\"");
    load(small().flag("spp", "many").spp(1)).unwrap();
    refused(load(small().flag("fvo", "30")), "--fvo");
    refused(load(small().flag("output", "a.png")), "--output");
    let scene = load(small().look_at([0.0, 1.0, 50.0], [0.0, 1.0, 60.0])).unwrap();
    refused(scene.render_frame(1, Backend::Cpu), "no frame 1");
    refused(rayon::scope(|_| scene.render(Backend::Cpu)), "rayon");
    let image = scene.render(Backend::Cpu).unwrap();
    assert!(image.warnings()[0].contains("looks away"), "{:?}", image.warnings());
    refused(image.save(Folder::new().path("a.gif")), "must end in");
}

#[test]
fn typed_setters_mean_what_the_flags_do() {
    let (folder, path) = (Folder::new(), scene("features.toml"));
    let flags = "--size 45x34 --spp 4 --filter box --crop 1,2,30,20 --clamp 9 --strategy lights \
                 --camera auto --up 0,1,0.1 --fov 50 --projection perspective --aperture 0.02 \
                 --focus-distance 4 --shift 0.1,0.2 --env 0.1,0.2,0.3 --env-rotation 5 --env-strength 2 \
                 --sun 1,2,3 --sun-strength 1,2,3 --sun-diameter 4 --floor --color 0.5,0.4,0.3 \
                 --material frosted-glass --exposure 0.5 --tone-map neutral --background transparent \
                 --png-depth 16 --exr-precision half --layers id,normal --denoise=false \
                 --turntable 4 --frames 2..3";
    folder.run(&format!("{path} {flags} -o a#.png -o a#.exr")).succeeded();
    let settings = small()
        .filter(Filter::Box)
        .crop(1, 2, 30, 20)
        .clamp(9.0)
        .strategy(Strategy::Lights)
        .camera("auto")
        .up([0.0, 1.0, 0.1])
        .fov(50.0)
        .projection(Projection::Perspective)
        .aperture(0.02)
        .focus_distance(4.0)
        .shift(0.1, 0.2)
        .env(Environment::Color([0.1, 0.2, 0.3]))
        .env_rotation(5.0)
        .env_strength(2.0)
        .sun([1.0, 2.0, 3.0])
        .sun_strength([1.0, 2.0, 3.0])
        .sun_diameter(4.0)
        .floor(true)
        .color([0.5, 0.4, 0.3])
        .material(MaterialPreset::FrostedGlass)
        .exposure(0.5)
        .tone_map(ToneMap::Neutral)
        .background(Background::Transparent)
        .png_depth(PngDepth::Sixteen)
        .exr_precision(ExrPrecision::Half)
        .layers([Layer::Id, Layer::Normal])
        .denoise(false)
        .turntable(4)
        .frames(2..=3);
    let image = Session::new(Backend::Cpu)
        .render_frame(&Scene::load([path], &settings).unwrap(), 1)
        .unwrap();
    for kind in ["png", "exr"] {
        image.save(folder.path(&format!("b#.{kind}"))).unwrap();
        assert!(folder.read(&format!("a3.{kind}")) == folder.read(&format!("b3.{kind}")), "{kind}");
    }
}

/// A square in the plane z = 0 that faces +z.
const SQUARE: [[f32; 3]; 4] =
    [[-1.0, -1.0, 0.0], [1.0, -1.0, 0.0], [1.0, 1.0, 0.0], [-1.0, 1.0, 0.0]];
const HALVES: [[u32; 3]; 2] = [[0, 1, 2], [0, 2, 3]];

#[test]
fn meshes_from_slices_show_in_every_layer() {
    let right = SQUARE.map(|[x, y, z]| [x + 2.0, y, z - 1.0]);
    let meshes = [
        Mesh::new(&SQUARE, &HALVES).vertex_colors(&[[0.25, 0.5, 0.75]; 4]),
        Mesh::new(&right, &HALVES).color([0.0; 3]).emission([1.0, 2.0, 3.0]),
    ];
    // Pixels of one unit, with centres from x = -2 to 2.
    let settings = (Settings::new().size(5, 1).spp(4).filter(Filter::Box).ortho_height(1.0))
        .look_at([0.0, 0.0, 5.0], [0.0; 3])
        .background(Background::Transparent)
        .layers([Layer::Albedo, Layer::Normal, Layer::Depth, Layer::Id]);
    let image = Scene::from_meshes(&meshes, &settings).unwrap().render(Backend::Cpu).unwrap();
    let (alpha, depth, id) =
        (image.alpha().unwrap(), image.depth().unwrap(), image.object_id().unwrap());
    assert_eq!(
        [0, 2, 4].map(|x| (alpha[x], depth[x].round(), id[x])),
        [(0.0, f32::INFINITY, 0), (1.0, 5.0, 1), (1.0, 6.0, 2)]
    );
    assert_eq!(image.albedo().unwrap()[2].map(|value| (100.0 * value).round()), [25.0, 50.0, 75.0]);
    assert_eq!((image.normal().unwrap()[2], image.pixels()[4]), ([0.0, 0.0, 1.0], [1.0, 2.0, 3.0]));
}

#[test]
fn mesh_from_slices_gives_the_pixels_of_the_same_mesh_in_a_file() {
    let folder = Folder::new();
    std::fs::write(
        folder.path("a.obj"),
        "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nf 1 2 3\nf 1 3 4\n",
    )
    .unwrap();
    let (settings, mut session) = (small().floor(true), Session::new(Backend::Cpu));
    let from_file =
        Scene::load([folder.path("a.obj")], &settings.clone().material(MaterialPreset::Gold));
    let from_slices = Scene::from_meshes(
        &[Mesh::new(&SQUARE, &HALVES).material(MaterialPreset::Gold)],
        &settings,
    );
    let [a, b] = [from_file, from_slices].map(|scene| session.render(&scene.unwrap()).unwrap());
    assert!(a.pixels() == b.pixels() && a.alpha().is_none() && a.warnings().is_empty());
}

#[test]
fn wrong_mesh_is_named_with_its_fault() {
    let good = Mesh::new(&SQUARE, &HALVES);
    for (mesh, words) in [
        (Mesh::new(&SQUARE[..3], &HALVES), "mesh 1: triangle 1 names vertex 3, but there are 3"),
        (Mesh::new(&SQUARE, &[]), "mesh 1: it has no triangles"),
        (good.normals(&SQUARE[..2]), "2 normals for 4 positions"),
        (good.vertex_colors(&[[255.0; 3]; 4]), "from 0 to 1"),
        (good.emission([f32::NAN; 3]), "emission"),
    ] {
        refused(Scene::from_meshes(&[good, mesh], &small()), words);
    }
    refused(Scene::from_meshes(&[], &small()), "name a scene");
    let holed = [SQUARE[0], [f32::NAN; 3], SQUARE[2], SQUARE[3]];
    let scene = Scene::from_meshes(&[Mesh::new(&holed, &HALVES)], &small()).unwrap();
    assert!(scene.warnings()[0].starts_with("mesh 0: left out 1 triangle"));
}

#[test]
fn progress_runs_from_nothing_to_all_and_a_cancelled_session_goes_on() {
    let load = |spp| Scene::load([scene("cornell.obj")], &small().spp(spp)).unwrap();
    let (mut session, mut seen) = (Session::new(Backend::Cpu), Vec::new());
    let cancelled =
        session.render_with_progress(&load(1_000_000), 0, |progress| match progress.samples {
            0 => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        });
    assert_eq!(cancelled.unwrap_err(), Error::Cancelled);
    let image = session.render_with_progress(&load(8), 0, |progress| {
        seen.push(progress.fraction());
        ControlFlow::Continue(())
    });
    assert!(seen.is_sorted() && (seen[0], seen[seen.len() - 1]) == (0.0, 1.0), "{seen:?}");
    assert!(image.unwrap().pixels() == load(8).render(Backend::Cpu).unwrap().pixels());
}

/// These fail to compile if a released type loses a trait.
const _: () = {
    const fn is_plain_data<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug>() {}
    const fn is_send<T: Send>() {}
    is_plain_data::<(Scene, Settings, raytrace::Image, Error, Backend)>();
    is_send::<Session>();
};
