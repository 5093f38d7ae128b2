//! The options that `kubetrial run` and a test target share. They include libtest's, which Cargo and nextest pass.

use std::num::NonZeroUsize;

use clap::builder::BoolishValueParser;
use kubetrial_report::ReportArgs;
use libtest_mimic::{ColorSetting, FormatSetting};

use crate::session::ClusterArgs;

#[derive(Clone, Debug, clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub choice: Choice,
    #[command(flatten)]
    pub pace: Pace,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten, next_help_heading = "Reports")]
    pub reports: ReportArgs,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Choosing cases")]
pub struct Choice {
    /// Only cases whose name contains this; may be repeated
    #[arg(long, env = "KUBETRIAL_FILTER", value_name = "TEXT")]
    pub filter: Vec<String>,
    /// Leave out cases whose name contains this; may be repeated
    #[arg(long, env = "KUBETRIAL_SKIP", value_name = "TEXT")]
    pub skip: Vec<String>,
    /// Compare filters and --skip with whole names
    #[arg(long)]
    pub exact: bool,
    /// Only cases with one of these tags; repeat it or use commas
    #[arg(long, env = "KUBETRIAL_TAG", value_name = "TAG", value_delimiter = ',')]
    pub tag: Vec<String>,
    /// Leave out cases with one of these tags; repeat it or use commas
    #[arg(long, env = "KUBETRIAL_SKIP_TAG", value_name = "TAG", value_delimiter = ',')]
    pub skip_tag: Vec<String>,
    /// One of several equal parts of the chosen cases, as in 2/5
    #[arg(long, env = "KUBETRIAL_SHARD", value_name = "PART/PARTS", value_parser = parse_shard)]
    pub shard: Option<(usize, usize)>,
    /// Only the cases whose `requires` is not met, and run them all the same
    #[arg(long, conflicts_with = "include_ignored")]
    pub ignored: bool,
    /// Also run the cases whose `requires` is not met
    #[arg(long)]
    pub include_ignored: bool,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Order and parallelism")]
pub struct Pace {
    /// How many cases run at once [default: 4 for each core, from 16 to 64]
    #[arg(long, env = "KUBETRIAL_TEST_THREADS", value_name = "N")]
    test_threads: Option<NonZeroUsize>,
    /// How many clusters are up at once [default: one for each core and at least 4, within half of the free memory]
    #[arg(long, env = "KUBETRIAL_MAX_CLUSTERS", value_name = "N")]
    pub max_clusters: Option<NonZeroUsize>,
    /// Run in a random order, and print its seed
    #[arg(long, env = "KUBETRIAL_SHUFFLE", value_parser = BoolishValueParser::new())]
    pub shuffle: bool,
    /// Run in the order that this seed gives
    #[arg(long, env = "KUBETRIAL_SHUFFLE_SEED", value_name = "SEED")]
    pub shuffle_seed: Option<u64>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Print the names of the cases, and start nothing
    #[arg(long)]
    pub list: bool,
    /// How results are printed [default: pretty]
    #[arg(long, env = "KUBETRIAL_FORMAT", hide_possible_values = true, value_name = "pretty|terse|json")]
    pub format: Option<FormatSetting>,
    /// The same as --format terse
    #[arg(short, long)]
    pub quiet: bool,
    /// When to use colour; `auto` honours NO_COLOR [default: auto]
    #[arg(long, env = "KUBETRIAL_COLOR", hide_possible_values = true, value_name = "auto|always|never")]
    pub color: Option<ColorSetting>,
    #[arg(long, hide = true)]
    pub logfile: Option<String>,
    /// `cargo bench` passes it, and then no case runs.
    #[arg(long, hide = true)]
    pub bench: bool,
    // Cargo, nextest and IDEs pass these, and they change nothing here.
    #[arg(long, hide = true, aliases = ["no-capture", "show-output", "test", "report-time", "exclude-should-panic"])]
    nocapture: bool,
    #[arg(short = 'Z', hide = true)]
    unstable: Vec<String>,
}

impl Choice {
    /// The one case that is asked for by its whole name.
    pub fn only(&self) -> Option<&String> {
        self.filter.first().filter(|_| self.exact && self.filter.len() == 1)
    }

    /// The nextest run that this process runs one case for. Any other run has merely inherited its variables.
    pub fn nextest_run(&self) -> Option<String> {
        crate::supervisor::nextest_run().filter(|_| self.only().is_some())
    }
}

impl Pace {
    /// Cases mostly wait, so there are more threads than cores.
    pub fn threads(&self) -> usize {
        let inherited = || std::env::var("RUST_TEST_THREADS").ok()?.parse().ok();
        self.test_threads.or_else(inherited).map_or_else(|| (4 * cores()).clamp(16, 64), NonZeroUsize::get)
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

pub fn parse_shard(text: &str) -> Result<(usize, usize), String> {
    let numbers = text.split_once('/').and_then(|(part, parts)| Some((part.parse().ok()?, parts.parse().ok()?)));
    numbers
        .filter(|(part, parts)| (1..=*parts).contains(part))
        .ok_or_else(|| "expected PART/PARTS with PART from 1 to PARTS, as in 2/5".into())
}
