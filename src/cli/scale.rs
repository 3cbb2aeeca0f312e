//! `raytrace scale`: a scaling study that is launched, assembled from reports, or simulated.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueHint, value_parser};

use super::flags::{DeviceFlags, RunFlags};
use super::launcher;
use super::spec_flags::SpecFlags;
use super::terminal::{print_lines, say, warn};
use crate::atomic_file::check_writable;
use crate::error::{Error, Result};
use crate::report::TileCosts;
use crate::settings::ImageSettings;
use crate::study::{Launcher, Model, Plan, Runs, Scaling, Simulation, Study};
use crate::tile::LARGEST_TILE_SIDE;

const EXAMPLES: &str = "\
Examples:
  raytrace scale room.obj --spp 4096 --ranks 1,2,4,8 --out study
  raytrace scale --reports jobs/*.json --out study
  raytrace room.obj --tile-map costs.json
  raytrace scale --simulate costs.json --ranks 1,16,256 --size 7680x4320 --spp 4096";

#[derive(Args)]
#[command(after_help = EXAMPLES, args = passed_on_flags())]
pub(super) struct ScaleFlags {
    // First, since the others take their values out of the matches.
    #[command(flatten)]
    typed: Typed,
    #[command(flatten)]
    study: StudyFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    picture: SpecFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Study")]
struct StudyFlags {
    /// The numbers of ranks to compare, separated by commas
    #[arg(long, value_name = "N,N", value_delimiter = ',', required_unless_present = "reports")]
    #[arg(value_parser = value_parser!(u32).range(1..=65536))]
    ranks: Vec<u32>,
    /// The folder for the tables, the plots and the page
    #[arg(long, value_name = "DIR", default_value = "scaling", value_hint = ValueHint::DirPath)]
    out: PathBuf,
    /// Let --spp grow with the ranks, from its value on the fewest
    #[arg(long)]
    weak: bool,
    /// What starts the ranks, with an n in braces for their number
    #[arg(long, value_name = "COMMAND", default_value = "mpirun --bind-to none -n {n}")]
    launcher: Launcher,
    /// Timed runs on each number of ranks
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    repeats: u32,
    /// Runs of one sample per pixel before the first timed one on each number of ranks
    #[arg(long, value_name = "N", default_value_t = 1)]
    warm_ups: u32,
    /// Launch nothing: in place of SCENE come the --report files of renders that have been made
    #[arg(long, conflicts_with = "simulate")]
    reports: bool,
    /// Launch nothing: in place of SCENE comes a render's --tile-map FILE.json. --size, --spp,
    /// --turntable and --tile may differ from that render's
    #[arg(long)]
    simulate: bool,
}

// The defaults of the costs are those measured for docs/scaling.md.
#[derive(Args)]
#[command(next_help_heading = "Simulation")]
struct ModelFlags {
    /// Of the network, in microseconds
    #[arg(long, value_name = "US", default_value_t = 2.0, value_parser = within(0.0, 1e6))]
    latency: f64,
    /// Of the link into the master, in gigabits a second
    #[arg(long, value_name = "GBIT", default_value_t = 100.0, value_parser = within(0.01, 1e6))]
    bandwidth: f64,
    /// Cores that rank 0 may use
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u32).range(3..=4096))]
    master_cores: u32,
    /// Microseconds for each message: of the master's MPI thread, and of its loop
    #[arg(long, value_name = "US,US", default_value = "13,21", value_parser = both_within(1e4))]
    message_cost: [f64; 2],
    /// Nanoseconds for each byte of a result, likewise
    #[arg(long, value_name = "NS,NS", default_value = "0.39,0.12", value_parser = both_within(1e3))]
    byte_cost: [f64; 2],
    /// Further nanoseconds for a byte in memory that the master has not used before
    #[arg(long, value_name = "NS", default_value_t = 0.46, value_parser = within(0.0, 1e3))]
    fresh_byte_cost: f64,
    /// Nanoseconds of a core for the checksum of each byte of a result
    #[arg(long, value_name = "NS", default_value_t = 0.61, value_parser = within(0.0, 1e3))]
    check_cost: f64,
    /// Microseconds for each write to the disk, however small
    #[arg(long, value_name = "US", default_value_t = 1600.0, value_parser = within(0.0, 1e7))]
    sync_cost: f64,
    /// Microseconds that a device loses with each lease
    #[arg(long, value_name = "US", default_value_t = 0.0, value_parser = within(0.0, 1e5))]
    lease_cost: f64,
    /// Give one worker this share of the others' speed
    #[arg(long, value_name = "SHARE", value_parser = within(0.001, 1.0))]
    slow_worker: Option<f64>,
}

fn within(low: f64, high: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| (low..=high).contains(number));
        number.ok_or(format!("expected a number from {low} to {high}"))
    }
}

fn both_within(high: f64) -> impl Fn(&str) -> Result<[f64; 2], String> + Clone {
    move |text| {
        let (first, second) = text.split_once(',').ok_or("expected two numbers and a comma")?;
        Ok([within(0.0, high)(first.trim())?, within(0.0, high)(second.trim())?])
    }
}

/// The command line as it was typed.
struct Typed(ArgMatches);

fn arguments_of<T: Args>() -> Vec<Arg> {
    T::augment_args(Command::new("")).get_arguments().cloned().collect()
}

/// Those that only the renders read.
fn passed_on_flags() -> Vec<Arg> {
    let mut run = arguments_of::<RunFlags>();
    run.retain(|flag| ["tile", "dedicated_master"].contains(&flag.get_id().as_str()));
    [arguments_of::<DeviceFlags>(), run].concat()
}

impl Args for Typed {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

impl FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

impl Typed {
    fn has(&self, id: &str) -> bool {
        self.0.value_source(id) == Some(ValueSource::CommandLine)
    }

    fn value<T: Copy + Send + Sync + 'static>(&self, id: &str) -> Option<T> {
        self.0.get_one(id).copied().filter(|_| self.has(id))
    }

    /// Refuses any of `flags` that was typed, but for those in `except`.
    fn refuse(&self, flags: Vec<Arg>, except: &[&str], why: &str) -> Result<()> {
        let typed = flags.iter().filter(|flag| self.has(flag.get_id().as_str()));
        let mut names = typed.filter_map(Arg::get_long).filter(|name| !except.contains(name));
        names.next().map_or(Ok(()), |name| Err(Error::Input(format!("--{name} {why}"))))
    }

    /// The flags for each render, as they were typed. The study sets the samples and the outputs.
    fn passed_on(&self) -> Vec<OsString> {
        let mut flags = [arguments_of::<SpecFlags>(), passed_on_flags()].concat();
        flags.retain(|flag| !["spp", "output"].contains(&flag.get_id().as_str()));
        let mut words = Vec::new();
        for flag in flags.iter().filter(|flag| self.has(flag.get_id().as_str())) {
            let Some(name) = flag.get_long() else { continue };
            for value in self.0.get_raw(flag.get_id().as_str()).into_iter().flatten() {
                let mut word = OsString::from(format!("--{name}"));
                if flag.get_action().takes_values() {
                    word.extend(["=".as_ref(), value]);
                }
                words.push(word);
            }
        }
        words
    }
}

pub(super) fn run(flags: &ScaleFlags) -> Result<()> {
    let StudyFlags { out, weak, reports, simulate, .. } = &flags.study;
    let scaling = if *weak { Scaling::Weak } else { Scaling::Strong };
    let mut ranks = flags.study.ranks.clone();
    ranks.sort_unstable();
    ranks.dedup();
    let runs = match (reports, simulate) {
        (true, _) => flags.assemble(),
        (_, true) => flags.simulation()?.run(scaling, &ranks),
        _ => flags.launch(scaling, ranks),
    };
    let study = Study::new(scaling, runs?)?;
    let printed = print_lines(&study);
    study.warnings.iter().for_each(warn);
    make_folder(out)?;
    study.write(out)?;
    say(format_args!("wrote {}", out.join(Study::PAGE).display()));
    match (&study.failures[..], study.identical_images) {
        (_, Some(false)) => Err(Error::Failed("the runs gave differing images".into())),
        ([], _) => printed,
        (failures @ [first, ..], _) => Err(Error::Failed(format!(
            "the study lacks {} of its runs; the first is {}: {}",
            failures.len(),
            first.run,
            first.cause
        ))),
    }
}

fn make_folder(folder: &std::path::Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .map_err(|error| Error::in_file(folder, format!("cannot be made a folder: {error}")))?;
    check_writable(&folder.join(Study::PAGE))
}

impl ScaleFlags {
    fn assemble(&self) -> Result<Runs> {
        let used = ["reports", "out", "weak"];
        self.typed.refuse(arguments_of::<Self>(), &used, "has no effect with --reports")?;
        let runs = Runs::from_reports(&self.picture.scenes);
        match runs.failures.first().filter(|_| runs.finished.is_empty()) {
            Some(first) => Err(Error::Input(format!("no report is of use; {}", first.cause))),
            None => Ok(runs),
        }
    }

    fn simulation(&self) -> Result<Simulation> {
        let (typed, model_flags) = (&self.typed, arguments_of::<ModelFlags>());
        let mut used = vec!["simulate", "out", "weak", "ranks", "size", "spp", "turntable", "tile"];
        used.extend(model_flags.iter().filter_map(Arg::get_long));
        typed.refuse(arguments_of::<Self>(), &used, "has no effect with --simulate")?;
        let [path] = &self.picture.scenes[..] else {
            return Err(Error::Input("--simulate takes one file of tile costs".into()));
        };
        let (costs, model, spec) = (TileCosts::read(path)?, &self.model, &self.picture.spec);
        Ok(Simulation {
            model: Model {
                latency: model.latency / 1e6,
                bytes_per_second: model.bandwidth * 1e9 / 8.0,
                master_cores: model.master_cores,
                per_message: model.message_cost.map(|cost| cost / 1e6),
                per_byte: model.byte_cost.map(|cost| cost / 1e9),
                per_fresh_byte: model.fresh_byte_cost / 1e9,
                per_checked_byte: model.check_cost / 1e9,
                per_sync: model.sync_cost / 1e6,
                per_lease: model.lease_cost / 1e6,
                slow_worker: model.slow_worker,
            },
            settings: ImageSettings {
                size: spec.size.unwrap_or([costs.report.width, costs.report.height]),
                spp: spec.spp.unwrap_or(costs.report.spp),
                ..Default::default()
            },
            tile_side: typed.value("tile").unwrap_or(costs.tile_side).min(LARGEST_TILE_SIDE),
            frames: spec.turntable.unwrap_or(costs.report.frames.max(1)),
            costs,
        })
    }

    fn launch(&self, scaling: Scaling, ranks: Vec<u32>) -> Result<Runs> {
        let StudyFlags { out, launcher, repeats, warm_ups, .. } = &self.study;
        self.typed.refuse(arguments_of::<ModelFlags>(), &[], "needs --simulate")?;
        launcher.check()?;
        let plan = self.picture.plan()?;
        let spp = plan.settings.spp;
        ImageSettings { spp: scaling.spp(spp, ranks[0], ranks[ranks.len() - 1]), ..plan.settings }
            .check()?;
        // Loading it here finds a bad file once, and not in every run.
        let (mut images, folder) = (plan.load(&[])?.outputs.paths, out.join("runs"));
        make_folder(&folder)?;
        for image in images.iter_mut().filter(|_| !self.typed.has("output")) {
            *image = folder.join(image.file_name().unwrap_or_default());
        }
        let mut command = vec![launcher::sibling("raytrace").into()];
        command.extend(self.picture.scenes.iter().map(OsString::from));
        command.extend(self.typed.passed_on());
        let (launcher, warm_ups, repeats) = (launcher.clone(), *warm_ups, *repeats);
        let plan =
            Plan { launcher, command, images, ranks, scaling, spp, warm_ups, repeats, folder };
        Ok(plan.run(|name, run| match run {
            Ok(run) => say(format_args!("{name}: {:.2} s", run.end_to_end_seconds)),
            Err(cause) => say(format_args!("warning: {name} failed: {cause}")),
        }))
    }
}
