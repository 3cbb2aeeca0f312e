//! Rendering without a launcher.

use crate::common::{Folder, scene};

#[test]
fn bare_command_frames_the_scene_and_writes_a_png_by_its_name() {
    let folder = Folder::new();
    let ran = folder.run(&format!("{} --size 64x48 --spp 8", scene("cornell.obj"))).succeeded();
    assert!(
        ran.stderr.contains("rendering on the CPU") && ran.stderr.contains("wrote cornell.png"),
        "{ran:?}"
    );
    assert_eq!(ran.stdout, "");
    let image = image::open(folder.path("cornell.png")).unwrap().into_luma8();
    assert_eq!(image.dimensions(), (64, 48));
    assert!(image.iter().filter(|&&value| value > 20).count() > 1000);
}

#[test]
fn bytes_do_not_depend_on_tiles_threads_passes_or_the_device_process() {
    let (folder, render) =
        (Folder::new(), format!("{} --size 67x41 --spp 9", scene("features.toml")));
    let expected = folder.render_on(0, &render);
    for flags in [
        "--tile 1",
        "--tile 7 --threads 1",
        "--tile 5000 --threads 3",
        "--preview-every 0.01",
        "--in-process",
    ] {
        assert!(folder.render_on(0, &format!("{render} {flags}")) == expected, "{flags}");
    }
    assert!(folder.render_on(0, &format!("{render} --seed 1")) != expected);
}

#[test]
fn report_counts_what_was_rendered() {
    let folder = Folder::new();
    folder.render_on(0, &format!("{} --size 40x30 --spp 5", scene("cornell.obj")));
    let report = folder.json("report.json");
    assert_eq!((&report["samples"], &report["complete"]), (&6000.into(), &true.into()));
    assert_eq!(report["image_hash"].as_str().unwrap().len(), 16);
    assert!(
        ["load_seconds", "render_seconds"].iter().all(|field| report[field].as_f64() > Some(0.0))
    );
    let worker = &report["workers"][0];
    assert_eq!(
        (&worker["rank"], &worker["init_attempts"], &worker["backend"]),
        (&0.into(), &1.into(), &"cpu".into())
    );
    assert!(worker["tasks"].as_u64() >= Some(2));
}

#[test]
fn black_image_is_explained() {
    let arguments =
        format!("{} --size 16x16 --spp 1 --eye 0,0,50 --target 0,0,60", scene("cornell.obj"));
    let ran = Folder::new().run(&arguments).succeeded();
    assert!(
        ran.stderr.lines().any(|line| line.starts_with("warning:") && line.contains("looks away")),
        "{ran:?}"
    );
}

#[test]
fn progress_is_plain_in_a_log_and_can_be_chosen() {
    let render =
        format!("{} --size 160x120 --spp 64 --device cpu --threads 1", scene("cornell.obj"));
    let stderr = |flags| Folder::new().run(&format!("{render} {flags}")).succeeded().stderr;
    let plain = stderr("");
    assert!(plain.contains(" left\n") && !plain.contains('\x1b'), "{plain}");
    assert!(stderr("--progress bar").contains('░'));
    assert!(!stderr("--progress none").contains(" left"));
    assert_eq!(stderr("--quiet"), "");
}

#[test]
fn what_would_fail_after_the_render_is_refused_before_it() {
    let endless = format!("{} --spp 1000000", scene("cornell.obj"));
    for (flags, words) in [
        ("-o nowhere/a.png", "does not exist"),
        ("--report nowhere/a.json", "does not exist"),
        ("-o a.png --checkpoint a.png", "two purposes"),
        ("--size 8000x8000 --tile 1", "raise --tile"),
        ("--inject melt", "the kinds are"),
    ] {
        Folder::new().run(&format!("{endless} {flags}")).failed(2, words);
    }
}
