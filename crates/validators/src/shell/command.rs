//! Reads YAML and prints one object, so that a validator can be a scenario's `command` source.

use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

const MAX_INPUT_MB: u64 = 16;

/// Reads a YAML or JSON file; `-` is standard input.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    if path == "-" {
        return parse(std::io::stdin()).context("standard input");
    }
    std::fs::File::open(path).map_err(Into::into).and_then(parse).with_context(|| path.display().to_string())
}

fn parse<T: DeserializeOwned>(input: impl Read) -> Result<T> {
    let limit = MAX_INPUT_MB << 20;
    let mut bytes = Vec::new();
    input.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "larger than the limit of {MAX_INPUT_MB} MB");
    // kubectl reads `defaultMode: 0644` as octal.
    let options = serde_saphyr::options! { legacy_octal_numbers: true };
    serde_saphyr::from_reader_with_options(bytes.as_slice(), options).map_err(|error| anyhow!("{error}"))
}

/// Prints JSON, which every YAML reader reads alike.
pub fn print(object: &Value) -> Result<()> {
    writeln!(std::io::stdout(), "{object:#}").context("cannot write to standard output")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::octal(b"mode: 0644".to_vec())]
    #[case::json(br#"{"mode": 420}"#.to_vec())]
    #[case::bom_and_crlf("\u{feff}# saved on Windows\r\nmode: 420\r\n".into())]
    #[case::utf16("\u{feff}mode: 420".encode_utf16().flat_map(u16::to_le_bytes).collect())]
    fn reads_as_kubectl_does(#[case] bytes: Vec<u8>) {
        assert_eq!(parse::<Value>(bytes.as_slice()).unwrap(), json!({"mode": 420}));
    }

    #[test]
    fn endless_input_is_refused() {
        assert!(parse::<Value>(std::io::repeat(b' ')).unwrap_err().to_string().contains("16 MB"));
    }

    #[test]
    fn a_missing_file_is_named() {
        assert_eq!(read::<Value>(Path::new("no-such.yaml")).unwrap_err().to_string(), "no-such.yaml");
    }
}
