//! The library against the command.

use raytrace::{Backend, Error, Scene, Settings};

use crate::common::{Folder, scene};

fn small() -> Settings {
    Settings::new().size(45, 34).spp(4)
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
    #[track_caller]
    fn refused<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
        assert!(matches!(&result, Err(Error::Input(text)) if text.contains(words)), "{result:?}");
    }
    let load = |settings| Scene::load([scene("cornell.obj")], &settings);
    refused(Scene::load(["missing.obj"], &small()), "missing.obj");
    refused(load(small().spp(0)), "samples per pixel");
    refused(load(small().flag("fvo", "30")), "--fvo");
    refused(load(small().flag("output", "a.png")), "--output");
    let scene = load(small().look_at([0.0, 1.0, 50.0], [0.0, 1.0, 60.0])).unwrap();
    refused(scene.render_frame(1, Backend::Cpu), "no frame 1");
    refused(rayon::scope(|_| scene.render(Backend::Cpu)), "rayon");
    let image = scene.render(Backend::Cpu).unwrap();
    assert!(image.warnings()[0].contains("looks away"), "{:?}", image.warnings());
    refused(image.save(Folder::new().path("a.gif")), "must end in");
}
