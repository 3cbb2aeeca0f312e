//! Rendering under a real launcher.

use crate::common::{Folder, scene};

#[test]
fn bytes_do_not_depend_on_the_ranks() {
    let (folder, render) =
        (Folder::new(), format!("{} --size 101x67 --spp 40", scene("features.toml")));
    let expected = folder.render_on(0, &render);
    for (ranks, flags) in
        [(1, ""), (2, "--tile 13"), (5, "--tile 40 --threads 2"), (3, "--dedicated-master")]
    {
        assert!(folder.render_on(ranks, &format!("{render} {flags}")) == expected, "{ranks} ranks");
        let report = folder.json("report.json");
        let workers = report["workers"].as_array().unwrap();
        assert_eq!(workers.len() as u32, ranks - u32::from(flags == "--dedicated-master"));
        assert!(
            workers.iter().filter(|worker| worker["tasks"] != 0).count() >= workers.len().min(2)
        );
    }
}

#[test]
fn ranks_of_a_host_map_one_tree() {
    let (folder, render) = (Folder::new(), "hills.obj --size 128x96 --spp 16");
    folder.write_hills(220);
    let expected = folder.render_on(0, render);
    assert!(folder.render_on(3, &format!("{render} --dedicated-master")) == expected);
    let report = folder.json("report.json");
    let mut workers = report["workers"].as_array().unwrap().clone();
    workers.retain(|worker| worker["tasks"] != 0);
    assert!(!workers.is_empty());
    for worker in workers {
        let (tree, copied) =
            (&worker["trees"][0], worker["scene_bytes_received"].as_u64().unwrap());
        assert!(
            tree["rank"] == 0 && (1..tree["bytes"].as_u64().unwrap()).contains(&copied),
            "{worker}"
        );
    }
}

#[test]
fn help_is_printed_once() {
    let ran = Folder::new().run_on(4, "--help").succeeded();
    assert_eq!(ran.stdout.matches("Usage:").count(), 1);
}

#[test]
fn bad_input_gets_one_message_on_any_number_of_ranks() {
    let cornell = scene("cornell.obj");
    for ranks in [0, 3] {
        Folder::new().run_on(ranks, "missing.obj").failed(2, "missing.obj");
        Folder::new().run_on(ranks, &format!("{cornell} --sp 3")).failed(2, "--spp");
        Folder::new().run_on(ranks, &format!("{cornell} --size 999999x999999")).failed(2, "999999");
    }
}
