//! `raytrace scale`: launched, assembled from reports, and simulated.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Folder, scene};

fn cornell(flags: &str) -> String {
    format!("{} --size 48x36 --spp 6 --device cpu --threads 1 {flags}", scene("cornell.obj"))
}

fn column(study: &Value, name: &str) -> Value {
    study["points"].as_array().unwrap().iter().map(|point| point[name].clone()).collect()
}

#[cfg(feature = "mpi")]
fn launched(flags: &str) -> String {
    let launcher = std::env::var("MPIRUN").unwrap_or("mpirun".into());
    format!("scale {} --launcher '{launcher} -n {{n}}'", cornell(flags))
}

#[cfg(feature = "mpi")]
#[test]
fn study_goes_on_past_a_run_that_fails() {
    let folder = Folder::new();
    let flags = "--ranks 3,1,2 --repeats 2 --warm-ups 0 --inject slow=0.001@1 --out s";
    let ran = folder.run(&launched(flags)).failed(1, "lacks 2 of its runs");
    assert!(ran.stdout.contains("Karp-Flatt") && ran.stdout.contains("the same image"), "{ran:?}");
    let study = folder.json("s/study.json");
    assert_eq!([column(&study, "ranks"), column(&study, "runs")], [json!([2, 3]), json!([2, 2])]);
    assert!(study["failures"][0]["cause"].as_str().unwrap().contains("names rank 1"));
    assert_eq!(folder.read("s/study.csv").split(|&byte| byte == b'\n').count(), 6);
    assert!(folder.path("s/runs/cornell.png").exists() && !folder.path("cornell.png").exists());
}

#[cfg(feature = "mpi")]
#[test]
fn weak_study_gives_more_ranks_more_samples() {
    let folder = Folder::new();
    let ran = folder.run(&launched("--ranks 1,2 --repeats 1 --weak --seed 5")).succeeded();
    assert!(ran.stderr.contains("-n 2, warm-up"), "{ran:?}");
    assert_eq!(column(&folder.json("scaling/study.json"), "spp"), json!([6, 12]));
    let report = folder.json("scaling/runs/n2-1.json");
    assert_eq!([&report["seed"], &report["workers"][1]["threads"]], [5, 1]);
}

#[test]
fn bad_input_is_refused_before_any_launch() {
    let folder = Folder::new();
    fs::write(folder.path("bad.obj"), "v 0 0 0\nf 1 2 3\n").unwrap();
    for (arguments, words) in [
        ("bad.obj --ranks 1".into(), "bad.obj: line 2"),
        (cornell(""), "--ranks"),
        (cornell("--ranks 0"), "--ranks"),
        (cornell("--ranks 1 -o a.gif"), "must end in"),
        (cornell("--ranks 1 --out bad.obj"), "cannot be made a folder"),
        (cornell("--ranks 1 --latency 5"), "--latency needs --simulate"),
        (cornell("--ranks 1,65536 --spp 65536 --weak"), "samples per pixel"),
        (cornell("--ranks 1 --launcher mpirun"), "{n}"),
        (cornell("--ranks 1 --launcher 'absent-launcher {n}'"), "was not found"),
    ] {
        folder
            .run(&format!("scale --launcher 'sh -c \"touch launched\" {{n}}' {arguments}"))
            .failed(2, words);
    }
    assert!(!folder.path("launched").exists());
    folder.run("scale --reports bad.obj").failed(2, "not a file from --report");
    folder.run("scale --simulate bad.obj --ranks 1").failed(2, "not a file from --tile-map");
    folder.run("scale --simulate a.json --ranks 1 --fov 9").failed(2, "--fov has no effect");
}

#[test]
fn reports_of_batch_jobs_make_a_study_that_checks_their_images() {
    let folder = Folder::new();
    for (report, flags) in [("a", ""), ("b", "--tile 9"), ("c", "--env 1,0,0")] {
        folder.run(&cornell(&format!("--report {report}.json {flags}"))).succeeded();
    }
    folder.run("scale --reports a.json b.json").succeeded();
    assert_eq!(column(&folder.json("scaling/study.json"), "runs"), json!([2]));
    folder.run("scale --reports a.json c.json").failed(1, "differing images");
}

/// Simulates a GPU on which a sample takes 2 ns in the upper half and 4 ns in the lower, and a
/// master that develops a pixel in 30 ns and saves it in 1 ns. Returns the last point.
fn simulate(flags: &str) -> Value {
    let folder = Folder::new();
    let report = json!({
        "complete": true, "width": 1000, "height": 1000, "spp": 1000, "frames": 1,
        "master": {"develop_seconds": 0.03, "save_seconds": 0.001},
        "workers": [{"samples": 1}],
    });
    let costs = json!({
        "schema_version": 1, "tile_side": 500, "nanoseconds_per_sample": [2, 2, 4, 4], "report": report,
    });
    fs::write(folder.path("costs.json"), costs.to_string()).unwrap();
    let ran = folder.run(&format!("scale --simulate costs.json --tile 32 {flags}")).succeeded();
    assert!(ran.stdout.contains("SIMULATED"));
    column(&folder.json("scaling/study.json"), "end_to_end")
        .as_array()
        .unwrap()
        .last()
        .unwrap()
        .clone()
}

#[test]
fn simulation_takes_as_long_as_its_narrowest_part() {
    for (flags, least) in [
        ("--ranks 1", 3.0),
        ("--ranks 2 --slow-worker 0.25 --turntable 10", 30.0 / 1.25),
        ("--ranks 64 --bandwidth 0.1", 24e6 * 8.0 / 1e8),
        ("--ranks 64 --byte-cost 100,0", 2.4),
        ("--ranks 64 --check-cost 1000 --bandwidth 1000", 24.0 / 4.0),
        ("--ranks 8 --spp 1 --turntable 10 --sync-cost 1000000", 10.0),
        ("--ranks 8 --spp 1 --turntable 100 --master-cores 3 --check-cost 0 --sync-cost 0", 3.1),
    ] {
        let seconds = simulate(flags)["median_seconds"].as_f64().unwrap();
        assert!((0.98 * least..1.06 * least).contains(&seconds), "{flags}: {seconds} s");
    }
}

#[test]
fn scheduler_keeps_256_simulated_gpus_busy_on_an_8k_still() {
    for slow in ["", "--slow-worker 0.33"] {
        let point = simulate(&format!("--ranks 1,256 --size 7680x4320 --spp 4096 {slow}"));
        assert!(point["efficiency"].as_f64() > Some(0.9), "{slow}: {point}");
    }
}
