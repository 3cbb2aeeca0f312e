//! Guided renders give the same bytes however they are cut up, and wrong training is caught.

use crate::common::{Folder, Ran, scene};
use crate::driver::with_stand_in;

/// Samples 0 to 3 have no guide, and the later ones have one.
fn job(flags: &str) -> String {
    format!("{} --size 800x450 --max-bounces 4 {flags}", scene("cornell.obj"))
}

const SMALL: &str = "--crop 380,200,24,16 --spp 9";

fn on_gpu(folder: &Folder, flags: &str, settings: &[(&str, &str)]) -> Ran {
    let flags = format!("{flags} --device cuda -o gpu.pfm --report gpu.json");
    with_stand_in(folder, folder.on_ranks(0, &job(&flags)), settings)
}

#[test]
fn tiles_threads_layers_crops_and_resuming_change_no_guided_pixel() {
    let folder = Folder::new();
    let whole = folder.radiances(&job(SMALL));
    assert!(whole != folder.radiances(&job(&format!("{SMALL} --guiding off"))));
    assert!(
        whole
            == folder.radiances(&job(&format!(
                "{SMALL} --tile 5 --threads 1 --layers albedo -o layers.exr"
            )))
    );
    assert!(whole[..24] == folder.radiances(&job("--crop 380,215,24,1 --spp 9")));
    folder.radiances(&job("--crop 380,200,24,16 --spp 6 --checkpoint saved"));
    assert!(whole == folder.radiances(&job(&format!("{SMALL} --checkpoint saved"))));
    folder
        .run(&job(&format!("{SMALL} --checkpoint saved --guiding off")))
        .failed(2, "--guiding on");
}

#[test]
fn each_frame_of_a_lease_has_its_own_guide() {
    let (folder, views) =
        (Folder::new(), format!("{SMALL} --eye 0,1,0.9 --target 0,1,0 --turntable 3"));
    folder.run(&job(&format!("{views} -o all-#.pfm"))).succeeded();
    folder.run(&job(&format!("{views} --frames 2 -o one-#.pfm"))).succeeded();
    assert!(folder.read("all-2.pfm") == folder.read("one-2.pfm"));
}

#[cfg(feature = "mpi")]
#[test]
fn ranks_and_a_wrong_device_change_no_guided_pixel() {
    let (folder, job) = (Folder::new(), job("--crop 300,200,96,64 --spp 12 --tile 8"));
    let alone = folder.render_on(0, &job);
    assert!(folder.render_on(3, &format!("{job} --inject wrong@1")) == alone);
}

#[test]
fn gpu_trains_the_guides_of_the_cpu_also_with_the_least_memory() {
    let folder = Folder::new();
    let expected = folder.render_on(0, &job(SMALL));
    for (flags, settings) in [("", &[("STAND_IN_WARPS", "1")][..]), ("--gpu-memory 32M", &[])] {
        on_gpu(&folder, &format!("{SMALL} {flags}"), settings).succeeded();
        assert_eq!(folder.json("gpu.json")["faults"], serde_json::json!([]));
        assert!(folder.read("gpu.pfm") == expected, "{flags}");
    }
}

#[test]
fn object_under_a_sky_has_no_round_of_training() {
    let (folder, object) = (Folder::new(), scene("parts/queen.ply.gz"));
    let flags = format!("{object} --size 800x450 {SMALL}");
    let on_gpu = folder.on_ranks(0, &format!("{flags} --device cuda -o gpu.pfm"));
    with_stand_in(&folder, on_gpu, &[("STAND_IN_FAULTS", "training=1*")]).succeeded();
    assert!(folder.read("gpu.pfm") == folder.render_on(0, &format!("{flags} --guiding off")));
}

#[test]
fn gpu_that_trains_wrongly_is_caught() {
    on_gpu(&Folder::new(), SMALL, &[("STAND_IN_FAULTS", "training=1*")])
        .failed(1, "training paths that differ from the CPU's");
    let folder = Folder::new();
    on_gpu(&folder, SMALL, &[("STAND_IN_FAULTS", "flip-training=1")]).succeeded();
    assert_eq!(folder.json("gpu.json")["faults"][0]["kind"], "checksum");
    assert!(folder.read("gpu.pfm") == folder.render_on(0, &job(SMALL)));
}
