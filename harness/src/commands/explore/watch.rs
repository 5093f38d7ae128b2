//! Shows an exploration's progress, and stops waiting for it on a signal or when it is well past its budget.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kubetrial_model::lock;
use tokio::signal::unix::{SignalKind, signal};

use super::Exploration;

const OVERTIME: Duration = Duration::from_secs(60);
const CUT_SHORT: &str = "it was stopped before its budget was spent, so it may have missed findings";
const TICK: Duration = Duration::from_millis(250);
/// In a log, where a line cannot be rewritten.
const LINE_EVERY: Duration = Duration::from_secs(15);

/// Work that is left behind ends with the process, and the cluster's supervisor then cleans up.
pub fn until_done(
    exploration: &Arc<Exploration>,
    work: impl FnOnce(&Exploration) + Send + 'static,
) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (shared, end) = (exploration.clone(), exploration.end + OVERTIME);
    let ended = runtime.block_on(async {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        tokio::select! {
            done = tokio::task::spawn_blocking(move || work(&shared)) => done?,
            _ = interrupt.recv() => exploration.warn(CUT_SHORT.into()),
            _ = terminate.recv() => exploration.warn(CUT_SHORT.into()),
            () = tokio::time::sleep_until(end.into()) => {}
            () = show_progress(exploration) => {}
        }
        Ok(())
    });
    runtime.shutdown_background();
    _ = write!(std::io::stderr(), "{}", clear_line());
    ended
}

fn clear_line() -> &'static str {
    if std::io::stderr().is_terminal() { "\r\x1b[K" } else { "" }
}

async fn show_progress(exploration: &Exploration) {
    let (mut shown, mut last_line, clear) = (0, Instant::now(), clear_line());
    loop {
        tokio::time::sleep(TICK).await;
        let (results, mut stderr) = (lock(&exploration.results), std::io::stderr());
        for finding in &results.findings[shown..] {
            _ = writeln!(stderr, "{clear}{}", finding.headline());
        }
        shown = results.findings.len();
        let progress = results.progress(exploration.began.elapsed());
        if !clear.is_empty() {
            _ = write!(stderr, "{clear}{progress}");
        } else if last_line.elapsed() >= LINE_EVERY {
            last_line = Instant::now();
            _ = writeln!(stderr, "{progress}");
        }
    }
}
