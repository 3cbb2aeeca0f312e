//! `raytrace scale`: a scaling study that is launched, assembled from reports, or simulated.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueHint, value_parser};

use super::flags::{DeviceFlags, RunFlags};
use super::launcher;
use super::model_flags::ModelFlags;
use super::spec_flags::SpecFlags;
use super::terminal::{print_lines, say, warn};
use crate::atomic_file::check_writable;
use crate::error::{Error, Result};
use crate::job::Dataset;
use crate::report::{Report, TileCosts};
use crate::settings::ImageSettings;
use crate::study::{Comparison, Launcher, Plan, Runs, Scaling, Simulation, Study, Units, Workload};
use crate::tile::LARGEST_TILE_SIDE;

const EXAMPLES: &str = "\
Examples:
  raytrace scale room.obj --spp 4096 --ranks 1,2,4,8 --out study
  raytrace scale 'step-####.ply' --weak-frames --ranks 1,2,4,8
  raytrace scale --batch models --random-views 8 --ranks 1,2,4,8
  raytrace scale --reports jobs/*.json --out study
  raytrace scale --compare kitchen-study forest-study --out both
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
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    #[arg(required_unless_present_any = ["reports", "compare"])]
    #[arg(value_parser = value_parser!(u32).range(1..=65536))]
    ranks: Vec<u32>,
    /// The folder for the tables, the plots and the page
    #[arg(long, value_name = "DIR", default_value = "scaling", value_hint = ValueHint::DirPath)]
    out: PathBuf,
    /// Let --spp grow with the ranks, from its value on the fewest
    #[arg(long)]
    weak: bool,
    /// Let the frames, or a batch's assets, grow with the ranks; the most ranks render them all
    #[arg(long, conflicts_with = "weak")]
    weak_frames: bool,
    /// Study `raytrace batch`: each SCENE is an asset, or a folder of them
    #[arg(long)]
    batch: bool,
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
    /// Launch nothing: in place of SCENE come the folders of studies, to be plotted together
    #[arg(long, conflicts_with_all = ["reports", "simulate"])]
    compare: bool,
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
    if flags.study.compare {
        return flags.compare();
    }
    let StudyFlags { out, weak, weak_frames, reports, simulate, .. } = &flags.study;
    let scaling = match (weak, weak_frames) {
        (true, _) => Scaling::Weak,
        (_, true) => Scaling::WeakByFrames,
        _ => Scaling::Strong,
    };
    let mut ranks = flags.study.ranks.clone();
    ranks.sort_unstable();
    ranks.dedup();
    let runs = match (reports, simulate) {
        (true, _) => flags.assemble(),
        (_, true) => flags.simulation()?.run(scaling, &ranks),
        _ => flags.launch(scaling, ranks),
    };
    let mut study = Study::new(scaling, runs?)?;
    if *reports {
        study.date_by_reports(&flags.picture.scenes);
    }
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
    fn compare(&self) -> Result<()> {
        let (out, used) = (&self.study.out, ["compare", "out"]);
        self.typed.refuse(arguments_of::<Self>(), &used, "has no effect with --compare")?;
        let comparison = Comparison::read(&self.picture.scenes)?;
        make_folder(out)?;
        comparison.write(out)?;
        say(format_args!("wrote {}", out.join(Study::PAGE).display()));
        Ok(())
    }

    fn assemble(&self) -> Result<Runs> {
        let used = ["reports", "out", "weak", "weak-frames"];
        self.typed.refuse(arguments_of::<Self>(), &used, "has no effect with --reports")?;
        let runs = Runs::from_reports(&self.picture.scenes);
        match runs.failures.first().filter(|_| runs.finished.is_empty()) {
            Some(first) => Err(Error::Input(format!("no report is of use; {}", first.cause))),
            None => Ok(runs),
        }
    }

    fn simulation(&self) -> Result<Simulation> {
        let (typed, model_flags) = (&self.typed, arguments_of::<ModelFlags>());
        let mut used = vec![
            "simulate",
            "out",
            "weak",
            "weak-frames",
            "ranks",
            "size",
            "spp",
            "turntable",
            "tile",
        ];
        used.extend(model_flags.iter().filter_map(Arg::get_long));
        typed.refuse(arguments_of::<Self>(), &used, "has no effect with --simulate")?;
        let [path] = &self.picture.scenes[..] else {
            return Err(Error::Input("--simulate takes one file of tile costs".into()));
        };
        let (costs, model, spec) = (TileCosts::read(path)?, &self.model, &self.picture.spec);
        let Report { width, height, spp, frames, scenes, ref master, .. } = costs.report;
        let (size, spp) = (spec.size.unwrap_or([width, height]), spec.spp.unwrap_or(spp));
        Ok(Simulation {
            model: model.model(),
            work: Workload {
                settings: ImageSettings { size, spp, ..Default::default() },
                frames_per_scene: spec.turntable.unwrap_or((frames / scenes.max(1)).max(1)),
                scenes: model.scene_count.or((master.load_seconds > 0.0).then_some(scenes.max(1))),
            },
            tile_side: typed.value("tile").unwrap_or(costs.tile_side).min(LARGEST_TILE_SIDE),
            costs,
        })
    }

    /// With the outputs. A bad file is found here once, and not in every run.
    fn workload(&self) -> Result<(ImageSettings, Units, Vec<PathBuf>)> {
        let SpecFlags { scenes, spec, .. } = &self.picture;
        if self.study.batch {
            let series = Dataset::new(scenes.clone(), &[], None, spec.clone())?.series;
            let assets = Units::Assets(series.scene_count());
            return Ok((series.recipe.settings, assets, series.recipe.outputs.paths));
        }
        let plan = self.picture.plan(Default::default())?;
        let frames = Units::Frames(plan.numbers().collect());
        Ok((plan.recipe.settings, frames, plan.load(&[])?.outputs.paths))
    }

    fn launch(&self, scaling: Scaling, ranks: Vec<u32>) -> Result<Runs> {
        let StudyFlags { out, launcher, repeats, warm_ups, .. } = &self.study;
        self.typed.refuse(arguments_of::<ModelFlags>(), &[], "needs --simulate")?;
        launcher.check()?;
        let folder = out.join("runs");
        let (settings @ ImageSettings { spp, .. }, units, defaults) = self.workload()?;
        ImageSettings { spp: scaling.spp(spp, &ranks, ranks[ranks.len() - 1]), ..settings }
            .check()?;
        let (count, most) = (units.count(), ranks[ranks.len() - 1]);
        if scaling == Scaling::WeakByFrames && count * ranks[0] as usize / (most as usize) == 0 {
            return Err(Error::Input(format!(
                "--weak-frames needs at least {} frames or assets for these ranks, and there are {count}",
                most.div_ceil(ranks[0])
            )));
        }
        make_folder(&folder)?;
        let in_folder = |image: &PathBuf| folder.join(image.file_name().unwrap_or_default());
        let images =
            self.picture.spec.output.clone().unwrap_or(defaults.iter().map(in_folder).collect());
        let mut command = vec![launcher::sibling("raytrace").into()];
        command.extend(self.study.batch.then(|| "batch".into()));
        command.extend(self.picture.scenes.iter().map(OsString::from));
        command.extend(self.typed.passed_on());
        let (launcher, warm_ups, repeats) = (launcher.clone(), *warm_ups, *repeats);
        let plan = Plan {
            launcher,
            command,
            images,
            ranks,
            scaling,
            spp,
            units,
            warm_ups,
            repeats,
            folder,
        };
        Ok(plan.run(|name, run| match run {
            Ok(run) => say(format_args!("{name}: {:.2} s", run.end_to_end_seconds)),
            Err(cause) => say(format_args!("warning: {name} failed: {cause}")),
        }))
    }
}
