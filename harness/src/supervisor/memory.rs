//! Estimates how many clusters fit in free memory, so that a run with many suites does not exhaust it.

use std::fs;

/// The control plane's four programs take about 600 MB; a supervisor and a program under test add a little.
const CLUSTER_BYTES: u64 = 650 << 20;
/// Where free memory is not known.
const USUAL_ROOM: usize = 3;

/// How many more clusters fit in half of the free memory. Never 0.
pub fn room_for_clusters() -> usize {
    let free = [free_on_machine(), free_in_cgroup()].into_iter().flatten().min();
    free.map_or(USUAL_ROOM, |bytes| (bytes / 2 / CLUSTER_BYTES).max(1) as usize)
}

fn free_on_machine() -> Option<u64> {
    Some(field("/proc/meminfo", "MemAvailable:")? << 10)
}

/// A container's limit does not show in `/proc/meminfo`. Its file cache gives way, so only `anon` is taken.
fn free_in_cgroup() -> Option<u64> {
    let limit: u64 = fs::read_to_string("/sys/fs/cgroup/memory.max").ok()?.trim().parse().ok()?;
    Some(limit.saturating_sub(field("/sys/fs/cgroup/memory.stat", "anon ")?))
}

fn field(file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
