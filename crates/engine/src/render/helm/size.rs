//! The size of the Secret in which Helm stores a release: its JSON, with the chart's own files, gzipped and in base64.

use std::io::{Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use kubetrial_model::{HelmSource, MAX_RELEASE_BYTES};

/// A release that is made from fewer bytes fits, even if none of them compress. Base64 adds a third.
const MAX_UNMEASURED_BYTES: u64 = MAX_RELEASE_BYTES as u64 * 2 / 3;

/// Whether a release of `source` is large enough to be worth measuring, which costs another run of Helm.
pub fn may_exceed_limit(source: &HelmSource, rendered_bytes: usize) -> bool {
    let inline_bytes = source.values.as_ref().map_or(0, |values| values.to_string().len());
    let file_bytes: u64 = source.values_files.iter().map(|file| sum_file_sizes(file)).sum();
    let other_bytes = rendered_bytes + inline_bytes + source.set.iter().map(String::len).sum::<usize>();
    get_chart_size(&source.chart) + file_bytes + other_bytes as u64 > MAX_UNMEASURED_BYTES
}

/// The size of the Secret's data, if `release_json` is too long to be sure that it fits.
pub fn measure_release(release_json: &str) -> Option<usize> {
    if release_json.len() as u64 <= MAX_UNMEASURED_BYTES {
        return None;
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(release_json.as_bytes()).ok()?;
    base64::encoded_len(encoder.finish().ok()?.len(), true)
}

/// Unpacked. An archive that cannot be read counts as large, which leaves it to Helm.
fn get_chart_size(chart: &Path) -> u64 {
    if chart.is_dir() {
        return sum_file_sizes(chart);
    }
    let unpack = |file| std::io::copy(&mut GzDecoder::new(file).take(MAX_UNMEASURED_BYTES + 1), &mut std::io::sink());
    std::fs::File::open(chart).and_then(unpack).unwrap_or(MAX_UNMEASURED_BYTES)
}

/// Leaves out a chart's subcharts, which Helm does not store.
fn sum_file_sizes(path: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(path).follow_links(true).into_iter();
    let entries = entries.filter_entry(|entry| entry.depth() != 1 || entry.file_name() != "charts").flatten();
    entries.filter_map(|entry| entry.metadata().ok()).filter(|metadata| metadata.is_file()).map(|file| file.len()).sum()
}
