//! `raytrace batch`: many assets, each a scene of its own.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::common::{Folder, start, wait_for};
use crate::driver::with_stand_in;
use crate::processes::{assert_none_left, signal, working_loader};

const SMALL: &str = "--size 40x32 --spp 2";

fn assets() -> Folder {
    let folder = Folder::new();
    for (name, height) in
        [("a.obj", 1.0), ("b#1.obj", 2.0), ("deep/a.obj", 30.0), (".hidden.obj", 1.0)]
    {
        folder.write_pyramid(&format!("in/{name}"), height);
    }
    folder.write("in/notes.txt", "no model");
    folder
}

fn manifest(folder: &Folder) -> Vec<Value> {
    let lines = String::from_utf8(folder.read("m.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn statuses(folder: &Folder) -> String {
    Vec::from_iter(manifest(folder).iter().map(|line| line["status"].as_str().unwrap())).join(" ")
}

#[test]
fn asset_has_the_bytes_and_cameras_that_it_has_alone() {
    let folder = assets();
    let flags = format!("{SMALL} --random-views 3 --normalize --floor --layers mask,planar-depth");
    let outputs = "-o out/{name}/#.png -o out/{name}/{layer}#.npy --write-views out/{name}/v.json \
                   --write-ids out/{name}/i.json";
    let ranks = if cfg!(feature = "mpi") { 3 } else { 0 };
    for (ranks, more) in [(0, ""), (ranks, ""), (ranks, "--preview")] {
        folder
            .run_on(ranks, &format!("batch in {flags} {outputs} --manifest m.jsonl {more}"))
            .succeeded();
        assert_eq!(statuses(&folder), "done done done");
        assert_eq!(manifest(&folder)[2]["outputs"][0], "out/deep/a/0.png");
        let [b, deep] = ["b#1", "deep/a"].map(|name| {
            let in_batch = folder.take_all(&format!("out/{name}"));
            folder
                .run(&format!("in/{name}.obj {flags} {}", outputs.replace("{name}", name)))
                .succeeded();
            assert!(
                in_batch.len() == 11 && folder.take_all(&format!("out/{name}")) == in_batch,
                "{name}"
            );
            in_batch
        });
        assert!(b[0] != deep[0] && b[0].1 != b[1].1);
        fs::remove_dir_all(folder.path("out")).unwrap();
    }
}

#[test]
fn random_views_show_the_whole_normalized_asset_and_follow_the_seed() {
    let folder = assets();
    let eyes = |flags: &str| {
        let outputs = "--layers mask -o {layer}#.png --write-views v.json";
        folder
            .run(&format!("in/deep/a.obj --size 40x64 --spp 1 --normalize {outputs} {flags}"))
            .succeeded();
        let eye = |frame: &Value| {
            [0, 1, 2].map(|row| frame["transform_matrix"][row][3].as_f64().unwrap())
        };
        Vec::from_iter(folder.json("v.json")["frames"].as_array().unwrap().iter().map(eye))
    };
    let all = eyes("--random-views 40");
    for (view, eye) in all.iter().enumerate() {
        // A sphere of radius 0.5 fills 95% of 40 degrees times 40/64.
        assert!((eye.iter().map(|it| it * it).sum::<f64>().sqrt() - 2.376).abs() < 0.01, "{eye:?}");
        let mask = image::open(folder.path(&format!("mask{view}.png"))).unwrap().into_luma8();
        assert!(mask.enumerate_pixels().all(|(x, _, pixel)| pixel[0] == 0 || (1..39).contains(&x)));
    }
    assert!(
        (0..3).all(|axis| (10..30).contains(&all.iter().filter(|eye| eye[axis] > 0.0).count()))
    );
    assert!(eyes("--random-views 2") == all[..2] && eyes("--random-views 2 --seed 1") != all[..2]);
    assert!(eyes("--random-views 20 --floor").iter().all(|eye| eye[1] > 0.0));
}

#[test]
fn same_command_again_does_only_what_is_missing_or_out_of_date() {
    let folder = assets();
    let run = |flags: &str| {
        folder.run(&format!("batch in {SMALL} --turntable 2 -o out/{{name}}-#.png --manifest m.jsonl --report r.json {flags}"));
        statuses(&folder)
    };
    folder.write("in/c.ply", "ply\nformat ascii 1.0\nelement vertex 9999999999999\nend_header\n");
    assert_eq!(run(""), "done done failed done");
    assert!(manifest(&folder)[2]["error"].as_str().unwrap().starts_with("in/c.ply"));
    assert_eq!(run(""), "skipped skipped failed skipped");
    fs::remove_file(folder.path("in/c.ply")).unwrap();
    assert_eq!(run(""), "skipped skipped skipped");
    let hash = folder.json("r.json")["image_hash"].clone();
    fs::remove_file(folder.path("out/a-1.png")).unwrap();
    folder.write("out/deep/a-0.png", "cut");
    assert_eq!(run(""), "done skipped done");
    assert_eq!(folder.json("r.json")["image_hash"], hash);
    folder.write_pyramid("in/b#1.obj", 3.0);
    assert_eq!(run(""), "skipped done skipped");
    assert_eq!(run("--exposure 1"), "done done done");
    let journal = folder.read("out/.raytrace-batch");
    folder.write("out/.raytrace-batch", &journal[..journal.len() - 9]);
    assert_eq!(run("--exposure 1").matches("skipped").count(), 2);
    assert_eq!(run("--exposure 1"), "skipped skipped skipped");
}

#[test]
fn device_that_is_caught_loses_the_assets_of_earlier_runs_too() {
    let folder = assets();
    let job = format!("batch in {SMALL} -o out/{{name}}.png --manifest m.jsonl");
    folder.run(&job).succeeded();
    fs::remove_file(folder.path("out/a.png")).unwrap();
    folder.run(&format!("{job} --inject wrong")).failed(1, "every device has failed");
    assert_eq!(statuses(&folder), "failed failed failed");
    folder.run(&job).succeeded();
    assert_eq!(statuses(&folder), "done done done");
}

#[test]
fn asset_that_crashes_or_hangs_its_loader_is_recorded_and_the_rest_go_on() {
    let folder = assets();
    folder.write_hills(700);
    for (fault, cause) in [(Signal::KILL, "its loader died"), (Signal::STOP, "not read within 5 s")]
    {
        let job = format!(
            "batch hills.obj in missing.glb {SMALL} -o out/{{name}}.png --manifest m.jsonl --load-timeout 5"
        );
        let running = start(&mut folder.on_ranks(0, &job));
        signal(working_loader(&folder), fault);
        running.finish().failed(1, "2 of 5 assets failed; the first: hills.obj").said(cause);
        assert_eq!(statuses(&folder), "failed done done done failed");
        fs::remove_dir_all(folder.path("out")).unwrap();
    }
    assert_none_left(&folder);
}

#[test]
fn batch_that_is_stopped_exits_75_and_carries_on() {
    let folder = Folder::new();
    (0..30).for_each(|it| folder.write_pyramid(&format!("in/{it:02}.obj"), 1.0));
    let job = "batch in --size 128x128 --spp 8 -o out/{name}.png --manifest m.jsonl";
    let running = start(&mut folder.on_ranks(0, job));
    wait_for(|| folder.path("out/02.png").exists().then_some(()));
    signal(running.child.id() as i32, Signal::TERM);
    assert_eq!(running.finish().said("the same command does the rest").status, Some(75));
    assert!(!folder.list("out").iter().any(|name| name.ends_with(".part")));
    folder.run(job).succeeded();
    assert!(statuses(&folder).starts_with("skipped") && statuses(&folder).ends_with("done"));
}

#[test]
fn outputs_that_would_collide_or_replace_an_input_are_refused_at_the_start() {
    let folder = assets();
    folder.write("list.txt", "in/a.obj\r\nin/deep/a.obj\r\n");
    fs::create_dir(folder.path("in/Textures")).unwrap();
    for name in ["in/a.png", "in/deep/b#1-1.png", "in/Textures/a.png"] {
        folder.write(name, "a texture");
    }
    for (flags, fault) in [
        ("--list list.txt -o out/{name}.png", "in/a.obj and in/deep/a.obj would both write"),
        ("in -o out/all.png", "would both write"),
        ("in -o out/{name}.png --write-views out/v.json", "out/v.json: in/a.obj and"),
        ("in -o out/{name}.png --turntable 2", "put #### in its name"),
        ("in -o out/{name}.mp4", "no videos"),
        ("in/a.obj -o in/{name}.png", "may be a texture"),
        ("in/b#1.obj -o in/deep/{name}-#.png --turntable 2", "b#1-1.png: this file lies among"),
        ("in/deep/a.obj -o in/Textures/{name}.png", "may be a texture"),
        (
            "in -o x/{name}.png --write-views x/{name}.json --write-ids x/{name}.json",
            "two purposes",
        ),
        ("in -o x/{name}.png --write-ids x/{name}.json --report x/a.json", "two purposes"),
        ("in --list list.txt --manifest list.txt -o x/{name}.png", "would both write"),
        ("in/a.obj --manifest in/a.obj", "this is an input too"),
        ("in/a.obj --checkpoint list.txt", "not a batch's journal"),
    ] {
        folder.run(&format!("batch {flags}")).failed(2, fault);
    }
    assert!(!folder.path("out").exists() && folder.read("in/a.png") == b"a texture");
}

#[test]
fn assets_are_lit_alike_unless_their_own_lights_are_asked_for() {
    let folder = assets();
    let lamp = "[[light.point]]\nposition = [0, 5, 3]\nstrength = 30\n";
    folder.write("lit.toml", format!("[[mesh]]\nfile = 'in/a.obj'\n{lamp}"));
    let job = format!("batch in/a.obj lit.toml {SMALL} -o out/{{name}}.png");
    folder.run(&job).succeeded().said("lit.toml: left out its lights");
    assert!(folder.read("out/a.png") == folder.read("out/lit.png"));
    folder.run(&format!("{job} --file-lights")).succeeded();
    assert!(folder.read("out/a.png") != folder.read("out/lit.png"));
    folder.run(&format!("{job} --env none")).succeeded().said("in/a.obj: the picture is black");
}

#[test]
fn kernels_are_compiled_a_bounded_number_of_times_however_the_materials_differ() {
    let folder = assets();
    let keys = ["clearcoat = 1", "alpha = 0.5", "emission = 1", "transmission = 1", "thin = true"];
    for set in 0..32 {
        let keys = (0..5).filter(|bit| set >> bit & 1 == 1).map(|bit| format!("{}\n", keys[bit]));
        let mesh = "[[mesh]]\nfile = 'in/a.obj'\nmaterial = 'm'\n[material.m]\n";
        folder.write(&format!("{set}.toml"), mesh.to_owned() + &String::from_iter(keys));
    }
    let inputs = String::from_iter((0..32).map(|set| format!("{set}.toml ")));
    let job = |device| format!("batch {inputs} {SMALL} --device {device} -o {device}/{{name}}.pfm");
    with_stand_in(&folder, folder.on_ranks(0, &job("cuda")), &[]).succeeded();
    // Eight for scenes of their own, and the general one.
    assert_eq!(folder.read("compilations").len(), 9);
    // With those in the cache, only its first scene waits for kernels of its own.
    let reversed = String::from_iter((0..32).rev().map(|set| format!("{set}.toml ")));
    let again = format!("batch {reversed} {SMALL} --device cuda -o again/{{name}}.pfm");
    with_stand_in(&folder, folder.on_ranks(0, &again), &[]).succeeded();
    assert_eq!(folder.read("compilations").len(), 10);
    folder.run(&job("cpu")).succeeded();
    assert!(folder.take_all("cuda")[1..] == folder.take_all("cpu")[1..]);
}

#[test]
fn batch_among_its_models_knows_its_own_files_after_it_was_killed() {
    let folder = Folder::new();
    (0..3).for_each(|it| folder.write_pyramid(&format!("{it}.obj"), 1.0));
    fs::create_dir(folder.path("batch")).unwrap();
    let job = format!("batch . {SMALL} --turntable 2 --manifest m.jsonl");
    folder.run(&job).succeeded();
    // What a job leaves that is killed before it has recorded a finished asset.
    let journal = String::from_utf8(folder.read(".raytrace-batch")).unwrap();
    folder.write(".raytrace-batch", Vec::from_iter(journal.lines().take(4)).join("\n"));
    folder.run(&job).succeeded();
    assert_eq!(statuses(&folder), "done done done");
}

#[test]
fn asset_is_rendered_again_when_its_texture_turns_up_or_the_views_change() {
    let folder = assets();
    folder.write("in/t.obj", "mtllib t.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl m\nf 1 2 3\n");
    folder.write("in/t.mtl", "newmtl m\nmap_Kd C:\\work\\wood.png\n");
    let views = |eye: &str| {
        folder.run(&format!("in/a.obj {SMALL} --eye {eye} --write-views v.json")).succeeded()
    };
    let run = || {
        let job = "batch in/a.obj in/t.obj --views v.json -o out/{name}.png --manifest m.jsonl";
        folder.run(&format!("{job} {SMALL}")).succeeded();
        statuses(&folder)
    };
    views("1,2,6");
    assert_eq!([run(), run()], ["done done", "skipped skipped"]);
    fs::create_dir(folder.path("in/textures")).unwrap();
    fs::copy(folder.path("a.png"), folder.path("in/textures/wood.png")).unwrap();
    views("1,2,6");
    assert_eq!(run(), "skipped done");
    views("2,2,6");
    assert_eq!(run(), "done done");
}

#[test]
fn scene_file_keeps_its_up_and_an_asset_that_is_cut_short_says_so() {
    let folder = assets();
    folder.write("z.toml", "up = [0, 0, 1]\n[[mesh]]\nfile = 'in/a.obj'");
    folder.run(&format!("z.toml {SMALL} --floor")).succeeded();
    folder.run(&format!("batch z.toml {SMALL} --floor -o out/{{name}}.png")).succeeded();
    assert!(folder.read("out/z.png") == folder.read("z.png"));
    folder
        .run("batch in --size 40x32 --spp 1000000 --time-limit 0.5 --manifest m.jsonl")
        .succeeded();
    assert!(
        manifest(&folder)[0]["warnings"][0].as_str().unwrap().contains("the time limit left it")
    );
}
