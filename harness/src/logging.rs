//! `-v` and `KUBETRIAL_LOG`. Most events arise in a supervisor, which outlives runs and serves several at once, so
//! each run subscribes with its own filter and prints the lines itself.

use std::io::{self, Write};
use std::sync::{Mutex, OnceLock};

use kubetrial_model::lock;
use tokio::sync::mpsc;
use tracing::Metadata;
use tracing_subscriber::filter::{Targets, dynamic_filter_fn, filter_fn};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct LogArgs {
    /// Log what happens to standard error; -vv adds each wait, and -vvv each request
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// A level, or levels by crate as in kubetrial_kube=trace,info [default: warn]
    #[arg(long, global = true, env = "KUBETRIAL_LOG", value_name = "FILTER", value_parser = checked)]
    log: Option<String>,
}

static FILTER: OnceLock<String> = OnceLock::new();
static SUBSCRIBERS: Mutex<Vec<(Targets, mpsc::Sender<Vec<u8>>)>> = Mutex::new(Vec::new());

fn checked(filter: &str) -> Result<String, String> {
    let targets = filter.parse::<Targets>().map_err(|error| error.to_string())?;
    match targets.iter().find(|(target, _)| !target.starts_with("kubetrial")) {
        Some((other, _)) => Err(format!("`{other}` is neither a level, such as debug, nor a crate of kubetrial")),
        None => Ok(filter.to_owned()),
    }
}

impl LogArgs {
    pub fn apply(self) {
        let level = ["warn", "info", "debug", "trace"][usize::from(self.verbose.min(3))];
        _ = FILTER.set(self.log.filter(|_| self.verbose == 0).unwrap_or(level.into()));
    }
}

/// What this run asks its supervisors for.
pub fn filter() -> String {
    FILTER.get().cloned().unwrap_or_default()
}

/// In a supervisor. Libraries are left out, as their events could show a token or a Secret.
pub fn publish() {
    let is_wanted = |event: &Metadata| Fanout.make_writer_for(event).0.iter().any(|sender| !sender.is_closed());
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(Fanout)
        .with_filter(dynamic_filter_fn(move |event, _| is_wanted(event)));
    _ = tracing_subscriber::registry()
        .with(filter_fn(|event| event.target().starts_with("kubetrial")))
        .with(lines)
        .try_init();
}

/// A subscriber that falls far behind loses lines.
pub fn subscribe(filter: &str) -> mpsc::Receiver<Vec<u8>> {
    let ((sender, lines), mut subscribers) = (mpsc::channel(10_000), lock(&SUBSCRIBERS));
    subscribers.retain(|(_, sender)| !sender.is_closed());
    subscribers.push((filter.parse().unwrap_or_default(), sender));
    lines
}

struct Fanout;
#[derive(Default)]
struct Recipients(Vec<mpsc::Sender<Vec<u8>>>);

impl MakeWriter<'_> for Fanout {
    type Writer = Recipients;

    fn make_writer(&self) -> Recipients {
        Recipients::default()
    }

    fn make_writer_for(&self, event: &Metadata) -> Recipients {
        let subscribers = lock(&SUBSCRIBERS);
        let wanting = subscribers.iter().filter(|(targets, _)| targets.would_enable(event.target(), event.level()));
        Recipients(wanting.map(|(_, sender)| sender.clone()).collect())
    }
}

impl Write for Recipients {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.iter().for_each(|sender| _ = sender.try_send(line.to_vec()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
