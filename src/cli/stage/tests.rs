use std::fs;

use glam::{DVec3, Vec3, dvec3};
use tempfile::TempDir;

use super::*;
use crate::scene::{Light, Projection, Sky};

const MESH: &str = "[[mesh]]\nfile = 'a.obj'\n";

/// Holds the triangle `a.obj`, and the scene file `s.toml`.
struct Folder(TempDir);

impl Folder {
    fn new(tables: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.obj"), "v 0 0 0\nv 2 0 0\nv 0 2 0\nf 1 2 3\n").unwrap();
        fs::write(folder.path().join("s.toml"), format!("{tables}\n{MESH}")).unwrap();
        Self(folder)
    }

    /// `@` stands for the folder.
    fn flags(&self, line: &str) -> StageFlags {
        let words = format!("@/s.toml {line}");
        let folder = self.0.path().to_str().unwrap();
        parse(words.split_whitespace().map(|word| word.replace('@', folder).into()))
    }

    fn stage(&self, line: &str) -> Stage {
        self.flags(line).plan().unwrap().load().unwrap()
    }

    fn camera(&self, line: &str) -> Camera {
        self.stage(line).frames[0].1
    }

    fn fault(&self, line: &str) -> String {
        self.flags(line).plan().and_then(|plan| plan.load()).err().expect(line).to_string()
    }
}

fn parse(words: impl IntoIterator<Item = OsString>) -> StageFlags {
    let command = StageFlags::augment_args(Command::new("raytrace").no_binary_name(true));
    StageFlags::from_arg_matches(&command.try_get_matches_from(words).unwrap()).unwrap()
}

#[test]
fn no_flags_give_the_default_settings_and_film() {
    let stage = Folder::new("").stage("");
    assert_eq!(stage.settings, ImageSettings::default());
    assert_eq!(stage.outputs.film, Default::default());
    assert_eq!(stage.outputs.paths, [PathBuf::from("s.png")]);
}

#[test]
fn typed_flags_override_a_scene_files_settings_even_with_the_default_value() {
    let folder = Folder::new(
        "[render]\nspp = 7\nsize = [64, 48]\nmax-bounces = 2\nfloor = true\nfov = 20\n\
         exposure = -1.5\noutput = ['x.png', 'x.exr']\nlayers = ['depth', 'id']",
    );
    let Stage { settings, outputs, scene, .. } = folder.stage("");
    assert_eq!((settings.spp, settings.size, settings.max_bounces), (7, [64, 48], 2));
    assert!(settings.layers.depth && settings.layers.object_id && scene.meshes.len() == 2);
    assert_eq!(outputs.paths, ["x.png", "x.exr"].map(|name| folder.0.path().join(name)));
    assert_eq!(outputs.film.exposure_stops, -1.5);

    let stage = folder.stage("--spp 128 --floor=false -o @/y.exr --ortho-height 3");
    assert_eq!((stage.settings.spp, stage.settings.size), (128, [64, 48]));
    assert_eq!((stage.scene.meshes.len(), stage.outputs.paths.len()), (1, 1));
    assert_eq!(stage.frames[0].1.projection, Projection::Orthographic { height: 3.0 });
}

#[test]
fn a_wrong_setting_is_named_with_its_line() {
    for (setting, fault) in [
        ("max_bounce = 1", "s.toml: line 2: unknown key \"max_bounce\" (try \"max_bounces\")"),
        ("size = 'big'", "line 2: size cannot be \"big\": expected pixels like"),
        ("filter = 'tent'", "line 2: filter cannot be \"tent\": expected one of box, gaussian"),
        ("fov = 3\northo_height = 1", "cannot be used with"),
    ] {
        let message = Folder::new(&format!("[render]\n{setting}")).fault("");
        assert!(message.contains(fault), "{message}");
    }
}

#[test]
fn arguments_passed_on_give_the_same_render() {
    let folder = Folder::new("");
    let flags = folder.flags("--eye -1,2,3 --floor --layers depth,id -o @/a.exr --spp 5 --seed 9");
    let (ours, theirs) = (flags.plan().unwrap(), parse(flags.arguments(&["spp"])).plan().unwrap());
    assert_eq!(theirs.settings, ImageSettings { spp: 128, ..ours.settings });
    let [ours, theirs] = [ours, theirs].map(|plan| plan.load().unwrap());
    assert_eq!(theirs.frames[0].1.eye, dvec3(-1.0, 2.0, 3.0));
    assert_eq!((ours.frames, ours.description), (theirs.frames, theirs.description));
}

#[test]
fn the_printed_camera_is_the_camera() {
    let folder = Folder::new("");
    for line in ["", "--up 0,0,1", "--projection orthographic", "--fov 12"] {
        let stage = folder.stage(line);
        let printed = stage.notes[0].strip_prefix("camera: ").unwrap();
        assert_eq!(folder.camera(printed), stage.frames[0].1, "{printed}");
    }
}

#[test]
fn flags_choose_and_change_a_files_camera() {
    let folder =
        Folder::new("[camera]\neye = [0, 0, 5]\nfov = 25\n[cameras.side]\neye = [5, 0, 0]");
    let main = folder.camera("");
    assert_eq!(main, Camera::perspective(DVec3::Z * 5.0, DVec3::ZERO, DVec3::Y, 25.0));
    assert_eq!(folder.camera("--camera side"), Camera { eye: DVec3::X * 5.0, ..main });
    assert_eq!(folder.camera("--camera 1"), folder.camera("--camera side"));
    assert_eq!(folder.camera("--camera auto"), Folder::new("").camera(""));
    assert_eq!(folder.camera("--aperture 0.1"), Camera { aperture_radius: 0.1, ..main });
    assert!(folder.fault("--camera sied").contains("try \"side\""));
}

#[test]
fn an_eye_alone_looks_at_the_middle_even_straight_down() {
    let folder = Folder::new("");
    assert_eq!(folder.camera("--eye 0,0,9").target, dvec3(1.0, 1.0, 0.0));
    assert_eq!(folder.camera("--eye 1,9,0").up, DVec3::NEG_Z);
    assert!(folder.camera("--eye 1,1,9 --up 0,0,1").up.abs_diff_eq(DVec3::Y, 1e-12));
}

#[test]
fn the_studio_lights_only_a_scene_without_lights() {
    let sky = |tables, line| Folder::new(tables).stage(line).scene.environment.map(|e| e.sky);
    let lamp = "[[light.point]]\nposition = [0, 0, 1]";
    assert!(matches!(sky("", ""), Some(Sky::Map(_))));
    assert!(sky(lamp, "").is_none() && sky("", "--env none").is_none());
    assert!(matches!(sky(lamp, "--env 1,2,3"), Some(Sky::Constant(c)) if c.z == 3.0));
    let scene = Folder::new("").stage("--up 0,0,2 --env-strength 3 --sun 0,0,5").scene;
    assert!(scene.environment.is_some_and(|sky| (sky.up, sky.strength) == (Vec3::Z, 3.0)));
    assert!(matches!(scene.lights[..], [Light::Sun { direction: Vec3::NEG_Z, .. }]));
}

#[test]
fn the_description_changes_with_the_picture_and_not_with_the_film() {
    let folder = Folder::new("");
    let lines = ["", "--floor", "--env 1", "--env-rotation 9", "--color 1,0,0", "--material gold"];
    let all = lines.map(|line| folder.stage(line).description);
    assert_eq!(std::collections::BTreeSet::from(all.clone()).len(), lines.len());
    assert_eq!(all[5], "up=[0.0,1.0,0.0] material=\"gold\" ");
    assert_eq!(folder.stage("--exposure 2 -o @/b.jpg --floor=false").description, all[0]);
}

#[test]
fn key_frames_make_a_sequence_unless_the_camera_is_placed() {
    let folder = Folder::new(
        "[[key_frame]]\nframe = 0\neye = [0, 0, 5]\n[[key_frame]]\nframe = 4\neye = [4, 0, 5]",
    );
    let stage = folder.stage("--frames 3..99");
    let eyes = Vec::from_iter(stage.frames.iter().map(|(frame, camera)| (*frame, camera.eye.x)));
    assert_eq!(eyes, [(3, 3.0), (4, 4.0)]);
    assert_eq!(stage.outputs.paths, [PathBuf::from("s-####.png")]);
    assert_eq!(folder.stage("--eye 0,0,9").frames.len(), 1);
    assert!(folder.fault("--frames 5").contains("the last is 4"));
}

#[test]
fn a_black_picture_is_explained() {
    let folder = Folder::new("");
    for (line, reason) in [
        ("--env none", "nothing gives light"),
        ("--eye 0,0,5 --target 0,0,9", "looks away"),
        ("--max-bounces 0", "--max-bounces 0"),
        ("", "inside a closed mesh"),
    ] {
        assert!(folder.stage(line).why_black().contains(reason), "{line}");
    }
}
