//! `raytrace doctor`: which GPUs start, how fast they are, and what is wrong with the others.

use std::collections::{BTreeMap, BTreeSet};

use clap::{Args, value_parser};
use serde::Serialize;

use super::flags::DeviceFlags;
use super::terminal::{print_lines, warn};
use crate::error::{Error, Result};
use crate::master::diagnostics::WorkerHealth;
use crate::protocol::WorkerId;
use crate::session::Session;
use crate::worker::WorkerOptions;

/// Of the fastest device of its kind that has its hardware to itself.
const SLOW: f64 = 0.6;

#[derive(Args)]
pub(super) struct DoctorFlags {
    /// Write JSON in place of the table
    #[arg(long)]
    json: bool,
    /// Start each device this many times, to see how often that fails
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    repeat: u32,
    #[command(flatten)]
    pub device: DeviceFlags,
}

#[derive(Serialize)]
struct Diagnosis {
    schema_version: u32,
    version: String,
    /// Whether every device started and gave the right answers.
    healthy: bool,
    workers: Vec<Row>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    rank: u32,
    host: String,
    mpi_library: Option<String>,
    driver: Option<String>,
    nvrtc: Option<String>,
    gpu: Option<u32>,
    device: Option<String>,
    uuid: Option<String>,
    free_bytes: Option<u64>,
    init_attempts: usize,
    init_failures: usize,
    /// The mean of the starts that worked in the end.
    init_seconds: Option<f64>,
    /// `right` or `wrong`; nothing if it never got that far.
    probe: Option<&'static str>,
    samples_per_second: Option<f64>,
    /// Against the fastest of all.
    relative_speed: Option<f64>,
    /// Of `failed`, `silent`, `wrong`, `flaky`, `shared` and `slow`.
    flags: Vec<&'static str>,
    errors: BTreeSet<String>,
}

pub(super) fn on_this_node(flags: &DoctorFlags) -> Result<()> {
    let options = WorkerOptions { names_nvrtc: true, ..flags.device.worker_options(0, 1) };
    run(flags, Session::local(options), None)
}

pub(super) fn run(
    flags: &DoctorFlags,
    session: Session,
    binding_advice: Option<String>,
) -> Result<()> {
    let has_ranks = session.rank_count().is_some();
    let mut diagnosis = diagnose(&session.diagnose(flags.repeat)?, has_ranks);
    let is_held_back =
        super::binding::has_one_core() || diagnosis.workers.iter().any(|row| row.uuid.is_none());
    diagnosis.warnings.extend(binding_advice.filter(|_| is_held_back));
    let text = match flags.json {
        true => serde_json::to_string_pretty(&diagnosis).expect("every key is text") + "\n",
        false => table(&diagnosis.workers),
    };
    print_lines(text)?;
    diagnosis.warnings.iter().for_each(warn);
    diagnosis.healthy.then_some(()).ok_or(Error::Failed("not every device works".into()))
}

fn row_of(rank: u32, worker: &WorkerHealth) -> Row {
    let (gpu, starts) =
        (worker.device.as_ref().and_then(|device| device.gpu.as_ref()), worker.start_seconds.len());
    let flags = [
        ("failed", worker.samples_per_second.is_none() && !worker.is_wrong() && !worker.is_silent),
        ("silent", worker.is_silent),
        ("wrong", worker.is_wrong()),
        ("flaky", starts > 0 && !worker.start_failures.is_empty()),
    ];
    Row {
        rank,
        host: worker.host.clone(),
        mpi_library: worker.mpi_library.clone(),
        driver: gpu.map(|gpu| gpu.driver.clone()),
        nvrtc: gpu.and_then(|gpu| gpu.nvrtc.clone()),
        gpu: gpu
            .map(|gpu| gpu.ordinal)
            .or(worker.failures().next_back().and_then(|failure| failure.gpu)),
        device: worker.device.as_ref().map(|device| device.name.clone()),
        uuid: gpu.map(|gpu| gpu.uuid.clone()),
        free_bytes: gpu.map(|gpu| gpu.free_bytes),
        init_attempts: starts + worker.start_failures.len(),
        init_failures: worker.start_failures.len(),
        init_seconds: (starts > 0)
            .then(|| worker.start_seconds.iter().sum::<f64>() / starts as f64),
        probe: if worker.is_wrong() { Some("wrong") } else { (starts > 0).then_some("right") },
        samples_per_second: worker.samples_per_second,
        relative_speed: None,
        flags: flags.into_iter().filter(|flag| flag.1).map(|flag| flag.0).collect(),
        errors: worker.failures().map(|failure| failure.message.clone()).collect(),
    }
}

fn diagnose(workers: &BTreeMap<WorkerId, WorkerHealth>, has_ranks: bool) -> Diagnosis {
    let mut rows: Vec<_> = workers
        .iter()
        .map(|(id, worker)| row_of(if has_ranks { id.0 } else { 0 }, worker))
        .collect();
    let mut warnings = Vec::new();
    let mut users = BTreeMap::<String, Vec<u32>>::new();
    rows.iter().for_each(|row| {
        row.uuid.iter().for_each(|uuid| users.entry(uuid.clone()).or_default().push(row.rank))
    });
    for (uuid, ranks) in users.iter().filter(|(_, ranks)| ranks.len() > 1) {
        warnings.push(format!("ranks {ranks:?} share {uuid}; start one rank for each GPU"));
    }
    let fastest = |rows: &[Row], is_peer: &dyn Fn(&Row) -> bool| {
        rows.iter()
            .filter(|row| is_peer(row))
            .filter_map(|row| row.samples_per_second)
            .fold(0.0, f64::max)
    };
    for index in 0..rows.len() {
        let (of_all, of_kind) = (
            fastest(&rows, &|_| true),
            fastest(&rows, &|other| other.device == rows[index].device),
        );
        let row = &mut rows[index];
        let name = format!(
            "rank {} on {}{}",
            row.rank,
            row.host,
            row.gpu.map(|gpu| format!(", GPU {gpu}")).unwrap_or_default()
        );
        row.relative_speed = row.samples_per_second.map(|speed| speed / of_all);
        if row.uuid.as_ref().is_some_and(|uuid| users[uuid].len() > 1) {
            row.flags.push("shared");
        } else if let Some(share) =
            row.samples_per_second.map(|speed| speed / of_kind).filter(|&share| share < SLOW)
        {
            row.flags.push("slow");
            warnings.push(format!(
                "{name} has {:.0}% of the speed of the fastest of its kind; it may be hot, or used by another job",
                100.0 * share
            ));
        }
        if row.init_failures > 0 {
            warnings.push(format!(
                "{name}: {} of {} starts failed",
                row.init_failures, row.init_attempts
            ));
        }
        warnings.extend(row.errors.iter().map(|error| format!("{name}: {error}")));
    }

    // For each host, the GPUs that a rank sees and those that any uses.
    let mut hosts = BTreeMap::<&str, (u32, BTreeSet<&str>)>::new();
    let devices = || {
        workers.values().filter_map(|worker| Some((worker.host.as_str(), worker.device.as_ref()?)))
    };
    for (host, gpu) in devices().filter_map(|(host, device)| Some((host, device.gpu.as_ref()?))) {
        let (visible, used) = hosts.entry(host).or_default();
        *visible = gpu.visible_gpus.max(*visible);
        used.insert(&gpu.uuid);
    }
    for (host, (visible, used)) in
        hosts.iter().filter(|(_, (visible, used))| *visible as usize > used.len())
    {
        warnings.push(format!(
            "{} of the {visible} GPUs on {host} are idle; start one rank for each GPU",
            *visible as usize - used.len()
        ));
    }
    let fallbacks = devices().filter_map(|(host, device)| {
        Some(format!("{host}: {}; the CPU is used", device.fallback.as_ref()?))
    });
    warnings.extend(fallbacks.collect::<BTreeSet<_>>());
    let healthy = rows.iter().all(|row| row.samples_per_second.is_some());
    Diagnosis {
        schema_version: 1,
        version: crate::kernel::build_name(),
        healthy,
        workers: rows,
        warnings,
    }
}

fn table(rows: &[Row]) -> String {
    let headings = [
        "rank", "host", "MPI", "driver", "NVRTC", "GPU", "device", "UUID", "free", "tries",
        "start", "probe", "speed", "flags",
    ];
    let cells = |row: &Row| {
        [
            Some(row.rank.to_string()),
            Some(row.host.clone()),
            row.mpi_library.clone(),
            row.driver.clone(),
            row.nvrtc.clone(),
            row.gpu.map(|gpu| gpu.to_string()),
            row.device.clone(),
            row.uuid.clone(),
            row.free_bytes.map(|bytes| format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30))),
            Some(row.init_attempts.to_string()),
            row.init_seconds.map(|seconds| format!("{seconds:.2} s")),
            row.probe.map(String::from),
            row.relative_speed.map(|speed| format!("{:.0}%", 100.0 * speed)),
            Some(row.flags.join(",")),
        ]
        .map(|cell| cell.unwrap_or("-".into()))
    };
    let lines: Vec<_> =
        [headings.map(String::from)].into_iter().chain(rows.iter().map(cells)).collect();
    let widths: [usize; 14] = std::array::from_fn(|column| {
        lines.iter().map(|line| line[column].len()).max().unwrap_or(0)
    });
    let line = |cells: &[String; 14]| {
        let padded: String =
            cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        padded.trim_end().to_owned() + "\n"
    };
    lines.iter().map(line).collect()
}
