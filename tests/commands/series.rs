//! Time series: numbered files, one scene for each frame.

use std::fs;

use crate::common::Folder;
use crate::driver::with_stand_in;

const SMALL: &str = "--size 48x40 --spp 3";
const CAMERA: &str = "--eye 3,2,6 --target 0,1,0";
const NUMBERS: [u32; 5] = [0, 5, 10, 20, 120];

/// A pyramid that grows from step to step, and an empty folder `out`.
fn steps() -> Folder {
    let folder = Folder::new();
    for (number, height) in NUMBERS.into_iter().zip([0.5, 1.0, 2.0, 3.0, 4.0]) {
        folder.write_pyramid(&format!("in/s-{number:02}.obj"), height);
    }
    fs::create_dir(folder.path("out")).unwrap();
    folder
}

fn series(flags: &str) -> String {
    format!("in/s-##.obj {SMALL} {flags}")
}

/// The first and the last row that the mask covers.
fn rows_covered(folder: &Folder, name: &str) -> [u32; 2] {
    let mask = image::open(folder.path(name)).unwrap().into_luma8();
    let mut rows = mask.enumerate_pixels().filter(|it| it.2[0] > 0).map(|it| it.1);
    [rows.next().unwrap(), rows.last().unwrap()]
}

#[test]
fn step_has_the_bytes_of_its_file_alone_however_the_series_is_rendered() {
    let folder = steps();
    folder.write("ground.obj", "v -3 0 3\nv 3 0 3\nv 0 0 -3\nf 1 2 3\n");
    let flags = format!("ground.obj {CAMERA} -o out/###.exr -o out/###.png");
    for number in NUMBERS {
        let alone = flags.replace("###", &format!("{number:03}"));
        folder.run(&format!("in/s-{number:02}.obj {SMALL} {alone}")).succeeded();
    }
    let expected = folder.take_all("out");
    assert!(expected.len() == 10 && expected[1].1 != expected[3].1);
    let ranks = if cfg!(feature = "mpi") { 3 } else { 0 };
    for (ranks, more) in [
        (0, ""),
        (0, "--in-process"),
        (0, "--time-limit 1000"),
        (ranks, ""),
        (ranks, "--dedicated-master --trace t.json"),
        (ranks, "--preview-every 0.01 --tile 7"),
    ] {
        folder.run_on(ranks, &series(&format!("{flags} {more}"))).succeeded();
        assert!(folder.take_all("out") == expected, "{ranks} {more}");
    }
}

#[test]
fn one_camera_and_floor_serve_all_steps_and_any_range_of_them() {
    let folder = steps();
    let flags = "--floor --normalize --turntable 8 -o out/#.png";
    folder.run(&series(flags)).succeeded();
    let mut all = folder.take_all("out");
    folder.run(&series(&format!("{flags} --frames 3..19"))).succeeded();
    all.retain(|(name, _)| ["5.png", "10.png"].contains(&&**name));
    assert!(folder.take_all("out") == all && all.len() == 2);
    folder.run(&series("--frames 21..99")).failed(2, "there is no frame 21; the next is 120");

    let ran =
        folder.run(&series("--layers mask -o {layer}#.png")).succeeded().said("camera: --eye");
    assert!(!ran.stderr.contains("warning: frame"));
    let rows = NUMBERS.map(|number| rows_covered(&folder, &format!("mask{number}.png")));
    assert!(rows[1..].windows(2).all(|it| it[1][0] < it[0][0] && it[1][1] == it[0][1]), "{rows:?}");
    assert!((1..6).contains(&rows[4][0]), "{rows:?}");
}

#[test]
fn step_that_outgrows_the_surveyed_ones_gets_a_warning() {
    let folder = Folder::new();
    (0..13)
        .for_each(|it| folder.write_pyramid(&format!("{it}.obj"), if it == 5 { 9.0 } else { 1.0 }));
    let ran = folder.run(&format!("#.obj {SMALL}")).succeeded().said("frame 5 reaches outside");
    assert_eq!(ran.stderr.matches("reaches outside").count(), 1);
    assert!(folder.path("frame-0012.png").exists());
    assert!(!folder.run(&format!("#.obj {SMALL} {CAMERA}")).stderr.contains("outside"));
    folder.write("ground.obj", "v -50 0 50\nv 50 0 50\nv 0 0 -50\nf 1 2 3\n");
    folder.write_pyramid("5.obj", 3.0);
    let ran = folder.run(&format!("#.obj ground.obj {SMALL}")).succeeded().said("frame 5 reaches");
    assert_eq!(ran.stderr.matches("reaches outside").count(), 1);
    folder.write("12.obj", "");
    folder.run(&format!("#.obj {SMALL} --frames 0")).succeeded().said("without the steps [12]");
    folder.run("#.obj --report 7.obj").failed(2, "7.obj: this is an input too");
    folder.run("#.obj --write-ids i#.json --report i7.json").failed(2, "two purposes");
}

#[test]
fn unreadable_step_costs_its_frame_and_the_exit_status() {
    let folder = steps();
    folder.write("in/s-00.obj", "f 1 2 3\n");
    folder.write("in/s-120.obj", "");
    for flags in ["", "--time-limit 1000"] {
        let ran = folder.run(&series(&format!("-o out/#.png --report r.json {flags}")));
        ran.failed(1, "2 of 5 frames failed; the first: in/s-00.obj").said("frame 120 is left out");
        assert_eq!(
            Vec::from_iter(folder.take_all("out").into_iter().map(|it| it.0)),
            ["10.png", "20.png", "5.png"]
        );
        let report = folder.json("r.json");
        assert_eq!(
            (&report["complete"], &report["failures"][1]["frame"]),
            (&false.into(), &120.into())
        );
    }
    folder.run("in/t-##.obj").failed(2, "none with numbers");
    folder.run(&series("missing.obj")).failed(2, "missing.obj: no such file");
}

#[test]
fn checkpoint_covers_the_series_and_notices_a_step_that_changed() {
    let folder = steps();
    let render = |status| {
        let ran =
            folder.run(&series(&format!("{CAMERA} -o out/#.png --checkpoint c --report r.json")));
        assert_eq!(ran.status, Some(status), "{}", ran.stderr);
        folder.json("r.json")["samples"].as_u64().unwrap() / (48 * 40 * 3)
    };
    folder.write("in/s-10.obj", "");
    assert_eq!(render(1), 4);
    folder.write_pyramid("in/s-10.obj", 2.0);
    assert_eq!([render(0), render(0)], [1, 0]);
    let before = folder.read("out/20.png");
    folder.write_pyramid("in/s-20.obj", 1.5);
    fs::remove_file(folder.path("out/5.png")).unwrap();
    assert!(render(0) == 2 && folder.read("out/20.png") != before);
    folder.write_pyramid("in/s-00.obj", 0.7);
    assert_eq!(render(0), 1);
}

#[test]
fn checkpoint_gives_no_frame_to_a_series_of_other_files() {
    let folder = steps();
    let render = |inputs: &str| {
        folder
            .run(&format!("{inputs} {SMALL} {CAMERA} -o out/#.png --checkpoint c --report r.json"))
    };
    let rendered = |inputs: &str| {
        render(inputs).succeeded();
        folder.json("r.json")["samples"].as_u64().unwrap() / (48 * 40 * 3)
    };
    NUMBERS.iter().for_each(|it| folder.write_pyramid(&format!("other/s-{it:02}.obj"), 0.5));
    assert_eq!(["in/s-##.obj", "other/s-##.obj", "other/s-##.obj"].map(rendered), [5, 5, 0]);
    assert!(folder.read("out/120.png") == folder.read("out/0.png"));
    assert_eq!(rendered("other/s-##.obj --write-ids i#.json"), 5);
    render("other/s-##.obj in/s-05.obj").failed(2, "another count of files");

    fs::remove_file(folder.path("c")).unwrap();
    assert_eq!(rendered("in/s-##.obj --normalize"), 5);
    folder.write_pyramid("in/s-120.obj", 9.0);
    render("in/s-##.obj --normalize").failed(2, "another fit of --floor or --normalize");
}

#[test]
fn views_and_ids_are_listed_for_the_steps() {
    let folder = steps();
    let lists = "-o out/#.png --floor --write-views v.json --write-ids i.json --frames 5";
    assert!(!folder.run(&series(lists)).succeeded().stderr.contains("other objects"));
    assert_eq!(folder.json("v.json")["frames"][4]["file_path"], "out/120.png");
    assert_eq!(folder.json("i.json")["objects"][1], serde_json::json!({"id": 2, "name": "floor"}));
    folder.write("in/s-05.obj", "o lid\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n");
    folder
        .run(&series("-o out/#.png --write-ids i.json"))
        .succeeded()
        .said("frame 5 has other objects");
    folder.run(&series("-o out/#.png --write-ids i#.json")).succeeded();
    assert_eq!(folder.json("i5.json")["objects"][0]["name"], "lid");
    for (step, name) in [(1, "cell1"), (2, "cell2")] {
        folder.write(
            &format!("{step}.obj"),
            format!("o {name}\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"),
        );
    }
    folder.run(&format!("#.obj {SMALL} --write-ids i.json")).succeeded().said("frame 1 has other");
}

#[test]
fn fields_that_stand_for_nothing_get_a_warning() {
    let folder = steps();
    let still = |output: &str| folder.run(&format!("in/s-05.obj {SMALL} -o {output}")).succeeded();
    still("a##.png").said("there is one frame, so the # becomes 0");
    still("{name}.png").said("only `raytrace batch` fills in {name}");
    assert!(!still("a##.png --turntable 3 --frames 1").stderr.contains("one frame"));
}

#[test]
fn library_renders_any_step() {
    let folder = steps();
    folder.run(&series("-o out/#.pfm")).succeeded();
    let settings = raytrace::Settings::new().size(48, 40).spp(3);
    let scene = raytrace::Scene::load([folder.path("in/s-##.obj")], &settings).unwrap();
    assert_eq!(scene.frame_count(), 5);
    scene.render_frame(3, raytrace::Backend::Cpu).unwrap().save(folder.path("a.pfm")).unwrap();
    assert!(folder.read("a.pfm") == folder.read("out/20.pfm"));
}

#[test]
fn scene_file_names_a_series_of_meshes_or_of_instances() {
    let folder = steps();
    let scene = |keys: &str| folder.write("s.toml", format!("[[mesh]]\nmaterial = 'gold'\n{keys}"));
    let render = |flags: &str| folder.run(&format!("s.toml {SMALL} {CAMERA} {flags}"));
    folder.run(&series(&format!("{CAMERA} --material gold -o out/#.png"))).succeeded();
    let expected = folder.take_all("out");
    scene("file = 'in/s-###.obj'");
    render("-o out/#.png").succeeded();
    assert!(folder.take_all("out") == expected);
    folder.run("info s.toml in/s-##.obj --json").succeeded().said("only its first step");

    folder.write("at3.csv", "0,0,0");
    folder.write("at4.csv", "0,0,0\n-2,0,0");
    scene("file = 'in/s-05.obj'\ninstances = 'at#.csv'");
    render("").succeeded();
    assert!(folder.read("s-0003.png") != folder.read("s-0004.png"));
    scene("file = 'in/t-##.obj'");
    render("").failed(2, "s.toml: line 3: in/t-##.obj: no such file, and none with numbers");
}

#[test]
fn steps_that_are_lit_differently_by_default_get_a_warning() {
    let folder = steps();
    folder.write("in/m.mtl", "newmtl spark\nKe 5 5 5\n");
    folder.write("in/s-10.obj", "mtllib m.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl spark\nf 1 2 3\n");
    for flags in ["", CAMERA] {
        folder.run(&series(flags)).succeeded().said("give --env to light them alike");
    }
    assert!(!folder.run(&series("--env studio")).stderr.contains("alike"));
}

#[test]
fn steps_that_load_slower_than_a_gpu_renders_keep_their_bytes_and_a_broken_one_costs_its_frame() {
    let folder = Folder::new();
    (0..24).for_each(|it| folder.write_pyramid(&format!("s-{it:02}.obj"), 0.2 * f64::from(it + 1)));
    folder.write("s-13.obj", "f 1 2 3\n");
    let job = |device| {
        fs::create_dir(folder.path(device)).unwrap();
        format!("s-##.obj --size 8x8 --spp 1 {CAMERA} --device {device} -o {device}/##.pfm")
    };
    let settings = [("RAYTRACE_TREE", "gpu"), ("RAYON_NUM_THREADS", "8")];
    with_stand_in(&folder, folder.on_ranks(0, &job("cuda")), &settings).failed(1, "s-13.obj");
    folder.run(&job("cpu")).failed(1, "s-13.obj");
    let frames = folder.take_all("cuda");
    assert!(frames.len() == 23 && frames == folder.take_all("cpu"));
}
