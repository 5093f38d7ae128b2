//! Whether a program's processes are at work, from `/proc`. Silence alone does not tell: on a busy machine, a program
//! may be silent only because it has not been given a processor.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kubetrial_model::lock;
use kubetrial_model::traffic::IdleTime;

const SAMPLE_EVERY: Duration = Duration::from_millis(20);
/// A later sample vouches for no more than this: we were kept from the program's requests meanwhile.
const MOST_PER_SAMPLE: Duration = Duration::from_millis(30);

/// Samples the process group of the moment for as long as the result is held. With no group, only we can be late.
pub fn record_idle_time(group: Arc<Mutex<Option<i32>>>) -> Arc<Mutex<IdleTime>> {
    let idle = Arc::new(Mutex::new(IdleTime::default()));
    let (held, mut last) = (Arc::downgrade(&idle), Instant::now());
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(SAMPLE_EVERY).await;
            let Some(idle) = held.upgrade() else { return };
            let (group, now) = (*lock(&group), Instant::now());
            if !group.is_some_and(is_runnable) {
                lock(&idle).add(now - MOST_PER_SAMPLE.min(now - last)..now);
            }
            last = now;
        }
    });
    idle
}

/// In tenths of a second, so that a loop that mostly sleeps does not count as work. 0 without `/proc`.
pub fn processor_time(group: i32) -> u64 {
    let ticks = |stat: String| stat.split(' ').skip(11).take(4).filter_map(|it| it.parse::<u64>().ok()).sum::<u64>();
    members(group).filter_map(stat).map(ticks).sum::<u64>() / 10
}

/// Whether a thread of the group is running, queued for a processor or a disk, or stopped.
fn is_runnable(group: i32) -> bool {
    let mut threads = members(group).flat_map(|process| folders(process.join("task"))).filter_map(stat);
    threads.any(|stat| stat.starts_with(['R', 'D', 'T']))
}

/// This is asked many times a second, so no file is read of a process outside the group.
#[expect(unsafe_code, reason = "rustix's `getpgid` asserts that no group is 0, which a kernel thread's is")]
fn members(group: i32) -> impl Iterator<Item = PathBuf> {
    let id = |folder: &Path| folder.file_name()?.to_str()?.parse().ok();
    // SAFETY: it takes and returns a number.
    folders("/proc".into()).filter(move |folder| id(folder).is_some_and(|id| unsafe { libc::getpgid(id) } == group))
}

fn folders(parent: PathBuf) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The fields of proc_pid_stat(5) that follow the name of a process or thread.
fn stat(folder: PathBuf) -> Option<String> {
    let stat = std::fs::read_to_string(folder.join("stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.to_owned())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::process::CommandExt;

    use super::*;

    #[tokio::test]
    async fn a_program_that_computes_is_never_idle_and_one_that_sleeps_is() {
        let start = |script| std::process::Command::new("sh").args(["-c", script]).process_group(0).spawn().unwrap();
        let (mut programs, began) = (["while :; do :; done", "exec sleep 600"].map(start), Instant::now());
        let [busy, asleep] = [0, 1].map(|it| record_idle_time(Arc::new(Mutex::new(Some(programs[it].id() as i32)))));
        let idle = |time: &Mutex<IdleTime>| lock(time).between(began, Instant::now());
        while idle(&asleep) < 5 * SAMPLE_EVERY {
            tokio::time::sleep(SAMPLE_EVERY).await;
        }
        let while_busy = idle(&busy);
        for program in &mut programs {
            program.kill().and_then(|()| program.wait()).unwrap();
        }
        assert_eq!(while_busy, Duration::ZERO);
    }
}
