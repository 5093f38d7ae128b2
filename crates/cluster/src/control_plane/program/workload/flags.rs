//! Edits to a container's arguments and variables, for a process. All but `command_line` are for one that has no sandbox.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use kubetrial_model::Json;
use regex::Regex;
use serde_json::Value;

static LEADER_ELECTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)^--?(enable[-_]?)?leader[-_]?elect(ion)?([-_.]?enabled?)?$").expect("it is a valid pattern")
});
/// A port alone, or at an address of the pod itself. The port of another host is not the program's to move.
static PORT: LazyLock<Regex> = LazyLock::new(|| {
    let address = r"(?:(?:[a-z]+://)?(?:0\.0\.0\.0|127\.0\.0\.1|localhost|\[::1?\])?:)?";
    Regex::new(&format!(r"^(?:-[^=]*=)?{address}([0-9]{{1,5}})(?:/.*)?$")).expect("it is a valid pattern")
});

/// The container's `command` and `args`. A process has a command already, and takes only the flags from this one.
pub fn command_line(container: &Value, own_args: Option<&[String]>, is_process: bool) -> (Vec<String>, Vec<String>) {
    let words = |key: &str| container[key].items().iter().map(|word| word.text().to_owned()).collect::<Vec<_>>();
    let (command, args) = (words("command"), words("args"));
    if !is_process {
        return (command, own_args.map_or(args, <[_]>::to_vec));
    }
    let args = match (own_args, command.first().and_then(|program| program.rsplit('/').next())) {
        (Some(own), _) => own.to_vec(),
        // What follows is a script, or is for the JVM.
        (_, Some("sh" | "bash")) if command.iter().chain(&args).any(|word| word == "-c") => Vec::new(),
        (_, Some("java")) => args,
        // A flag of one letter is an interpreter's.
        _ => command.into_iter().skip_while(|word| !word.starts_with('-') || word.len() <= 2).chain(args).collect(),
    };
    (Vec::new(), args)
}

/// Leader election reads the namespace from a fixed path, which the host lacks.
pub fn without_leader_election(words: Vec<String>) -> Vec<String> {
    let is_boolean = |word: &String| ["true", "false"].contains(&word.to_lowercase().as_str());
    let (mut words, mut kept) = (words.into_iter().peekable(), Vec::new());
    while let Some(word) = words.next() {
        match word.split_once('=') {
            Some((flag, _)) if LEADER_ELECTION.is_match(flag) => kept.push(format!("{flag}=false")),
            // Only Go's flags take `=false` where they take no value, so a bare one is dropped.
            None if LEADER_ELECTION.is_match(&word) => {
                kept.extend(words.next_if(is_boolean).into_iter().flat_map(|_| [word.clone(), "false".to_owned()]));
            }
            _ => kept.push(word),
        }
    }
    kept
}

/// The port that a word gives, and where in the word.
pub fn port(word: &str) -> Option<(u16, Range<usize>)> {
    let digits = PORT.captures(word)?.get(1)?;
    Some((digits.as_str().parse().ok().filter(|port| *port > 0)?, digits.range()))
}

/// Those of flags such as `--metrics-bind-address=:8080`, which a pod need not declare.
pub fn listening_ports(args: &[String]) -> impl Iterator<Item = u16> {
    let listens = |word: &&String| {
        word.split_once('=')
            .is_some_and(|(flag, value)| value.contains(':') && (flag.contains("bind") || flag.contains("listen")))
    };
    args.iter().filter(listens).filter_map(|word| Some(port(word)?.0))
}

pub fn with_ports(word: &str, ports: &BTreeMap<u16, u16>) -> String {
    let mut word = word.to_owned();
    if let Some((free, place)) = port(&word).and_then(|(port, place)| Some((ports.get(&port)?, place))) {
        word.replace_range(place, &free.to_string());
    }
    word
}

/// Puts `root` before each path in `word` that is one of `mount_paths`, or is below one.
pub fn with_root(word: &str, mount_paths: &[String], root: &str) -> String {
    const SEPARATORS: [char; 8] = ['=', ',', ':', ';', ' ', '"', '\'', '\n'];
    let moved = |piece: &str| {
        // After `file:`.
        let slashes = if piece.starts_with("///") { "//" } else { "" };
        let path = &piece[slashes.len()..];
        let ends_there = |rest: &str| rest.chars().next().is_none_or(|next| next == '/' || SEPARATORS.contains(&next));
        let is_mounted = mount_paths.iter().any(|mount| path.strip_prefix(mount).is_some_and(ends_there));
        [slashes, if is_mounted { root } else { "" }, path].concat()
    };
    word.split_inclusive(SEPARATORS).map(moved).collect()
}
