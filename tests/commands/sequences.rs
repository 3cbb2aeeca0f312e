//! Many frames from one load, and the records of who rendered what.

use std::fs;

use serde_json::Value;

use crate::common::{Folder, scene};

/// Three strips high, the last of them short.
fn cornell(flags: &str) -> String {
    format!("{} --size 45x70 --spp 3 {flags}", scene("cornell.obj"))
}

fn frames_in(folder: &Folder) -> Vec<u32> {
    (0..10).filter(|frame| folder.path(&format!("f{frame}.png")).exists()).collect()
}

#[test]
fn frame_of_a_sequence_has_the_bytes_of_its_camera_alone() {
    let folder = Folder::new();
    let camera = "--eye 0,1,3 --target 0,1,0 --fov 40 --env 1,1,1";
    folder.run(&cornell(&format!("{camera} --turntable 4 -o f#.png --tile 13"))).succeeded();
    for (frame, eye) in [(0, "0,1,3"), (2, "0,1,-3")] {
        // Beside a PFM, a PNG is compressed from the whole picture, and not strip by strip.
        folder
            .run(&cornell(&format!("{camera} --eye {eye} -o alone.png -o alone.pfm")))
            .succeeded();
        assert!(folder.read("alone.png") == folder.read(&format!("f{frame}.png")), "frame {frame}");
    }
    assert!(folder.read("f0.png") != folder.read("f2.png"));
}

#[test]
fn png_and_hash_do_not_depend_on_tiles_passes_or_other_outputs() {
    let folder = Folder::new();
    let render = |flags: &str| {
        let look = "--background transparent --png-depth 16 -o a.png --report a.json";
        folder.run(&cornell(&format!("{look} {flags}"))).succeeded();
        (folder.read("a.png"), folder.json("a.json")["image_hash"].clone())
    };
    let expected = render("-o a.exr");
    for flags in ["", "--tile 5", "--tile 50", "--preview-every 0.01"] {
        assert!(render(flags) == expected, "{flags}");
    }
    assert!(render("--seed 1").1 != expected.1);
}

#[test]
fn range_of_frames_is_part_of_the_whole_sequence() {
    let (whole, part) = (Folder::new(), Folder::new());
    whole.run(&cornell("--turntable 5 -o f#.png")).succeeded();
    part.run(&cornell("--turntable 5 -o f#.png --frames 3..9")).succeeded();
    assert_eq!((frames_in(&whole), frames_in(&part)), (vec![0, 1, 2, 3, 4], vec![3, 4]));
    assert!(whole.read("f4.png") == part.read("f4.png"));
}

#[test]
fn finished_frames_are_not_rendered_again() {
    let folder = Folder::new();
    let render = || {
        folder.run(&cornell("--turntable 4 -o f#.png --checkpoint c --report a.json")).succeeded();
        folder.json("a.json")
    };
    let (first, frame) = (render(), folder.read("f2.png"));
    fs::remove_file(folder.path("f2.png")).unwrap();
    let second = render();
    assert_eq!([&first["samples"], &second["samples"]], [4 * 45 * 70 * 3, 45 * 70 * 3]);
    assert_eq!(first["image_hash"], second["image_hash"]);
    assert!(folder.read("f2.png") == frame);
    assert_eq!(render()["samples"], 0);
}

#[test]
fn trace_accounts_for_every_sample_and_frame() {
    let folder = Folder::new();
    folder.run(&cornell("--turntable 3 -o f#.png --trace trace.json")).succeeded();
    let trace = folder.json("trace.json");
    let events = || trace["traceEvents"].as_array().unwrap().iter();
    let samples: u64 = events().filter_map(|event| event["args"]["samples"].as_u64()).sum();
    assert_eq!(samples, 3 * 45 * 70 * 3);
    let count = |name: &str, phase: &str| {
        events().filter(|event| event["name"] == name && event["ph"] == phase).count()
    };
    assert_eq!([count("load", "b"), count("render", "b")], [1, 1]);
    assert_eq!([count("save", "b"), count("save", "e")], [3, 3]);
    // Perfetto drops a slice that overlaps another of its thread. Phases may overlap, so none is one.
    let mut end = 0;
    for slice in events().filter(|event| event["ph"] == "X") {
        let [start, length] = ["ts", "dur"].map(|key| slice[key].as_u64().unwrap());
        assert!(slice["args"]["samples"].is_u64() && start >= end, "{slice}");
        end = start + length;
    }
}

#[test]
fn tile_map_shows_every_tile_and_what_it_cost() {
    let folder = Folder::new();
    // Only the lower tiles see the square.
    fs::write(folder.path("a.obj"), "v -9 -9 0\nv 9 -9 0\nv 9 0 0\nv -9 0 0\nf 1 2 3 4").unwrap();
    let render = "a.obj --size 30x16 --tile 8 --spp 1 --eye 0,0,3 --target 0,0,0 --tile-map";
    folder.run(&format!("{render} map.json")).succeeded();
    let map = folder.json("map.json");
    let costs = map["nanoseconds_per_sample"].as_array().unwrap();
    let costs: Vec<_> = costs.iter().filter_map(Value::as_f64).collect();
    assert_eq!((costs.len(), map["tile_side"].as_u64()), (8, Some(8)));
    assert!(costs[0] > 0.0 && costs[4] > 1.5 * costs[0], "{costs:?}");
    folder.run(&format!("{render} map.svg")).succeeded();
    let drawing = String::from_utf8(folder.read("map.svg")).unwrap();
    assert!(drawing.contains("rank 0, 100.0%") && drawing.matches("<rect").count() > 16);
    folder.run(&format!("{render} map.png")).failed(2, ".svg or .json");
}

#[test]
fn large_png_that_is_written_while_it_is_rendered_is_whole() {
    let folder = Folder::new();
    let large = cornell("--size 2048x2048 --spp 1 --max-bounces 0 --env 0.2,0.4,0.6");
    folder.run(&format!("{large} -o spooled.png")).succeeded();
    folder.run(&format!("{large} -o whole.png -o whole.pfm")).succeeded();
    assert!(folder.read("spooled.png") == folder.read("whole.png"));
    assert_eq!(folder.path("").read_dir().unwrap().count(), 3);
}

#[test]
fn frames_whose_film_scales_are_chosen_beside_the_render_have_the_bytes_of_a_short_job() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("out")).unwrap();
    let job = format!("{} --size 8x8 --spp 2 --turntable 600 -o out/###.pfm", scene("cornell.obj"));
    for frames in ["..200", "200..400", "400.."] {
        folder.run(&format!("{job} --frames {frames}")).succeeded();
    }
    let expected = folder.take_all("out");
    assert_eq!(expected.len(), 600);
    // By whole frames, and by tiles.
    for flags in ["", "--time-limit 1000"] {
        folder.run(&format!("{job} {flags}")).succeeded();
        assert!(folder.take_all("out") == expected, "{flags}");
    }
}
