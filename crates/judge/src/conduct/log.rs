//! Finds panics and errors in a log by their wording. A program that recovers from a panic shows it nowhere else.

use std::sync::{Arc, LazyLock};

use kubetrial_model::traffic::Line;
use regex::Regex;

const FRAMES: usize = 5;
/// How far below its first line a panic's stack is looked for.
const STACK_LINES: usize = 60;

#[derive(Clone, Debug)]
pub struct Panic {
    /// The whole line that reports it, which may name the object that was being reconciled.
    pub line: Arc<Line>,
    pub message: String,
    /// From where it was raised, outwards: `function (file:line)`, or a place alone.
    pub frames: Vec<String>,
}

macro_rules! pattern {
    ($name:ident, $pattern:expr) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("it is a valid pattern"));
    };
}

// The one group that matches is the message, if the line has it there.
pattern!(
    GO,
    r#"Observed a panic(?:(?: in [a-zA-Z ]+)?: ((?:[^"\t\\]|\\.)+|".*))?|http2?: panic serving \S+ (.*)|panic: (.*?) \[recovered\]"#
);
pattern!(GO_VALUE, r#"[ "]panic(?:": ?|=)"((?:[^"\\]|\\.)*)""#);
pattern!(GO_FRAME, r"(?m)^[ \t]*(\S+?)(?:\([^()\n]*\))?\n[ \t]+(\S+\.go:[0-9]+)");
pattern!(RUST, r"thread '.*' (?:\([0-9]+\) )?panicked at (?:'(.*)', )?(\S+:[0-9]+:[0-9]+)");
pattern!(RUST_FRAME, r"(?m)^ *[0-9]+: (.+)\n +at (\S+)");
pattern!(DYING, r"(?m)^(?:panic|fatal error): (.*)|panicked at \S+\n(.*)");
pattern!(PLACE, r#"(\S+\.(?:go|rs):[0-9]+)|File "(.+", line [0-9]+)"#);
pattern!(COLOUR, r"\x1b\[[0-9;]*m");
pattern!(
    LEVEL,
    r#"^([IWEF])[0-9]{4} |(?i-u:\b(?:level|lvl|severity|levelname)"?[=:] ?"?([a-z]+))|(?-u:\b)(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|DPANIC|PANIC|FATAL|CRITICAL)(?-u:\b)|^([Ee]rror|panic|fatal|Traceback)[: ]"#
);

/// `own` is the program's `panics` key. Frames that have not arrived yet are missing.
pub fn find_panics(lines: &[Arc<Line>], own: Option<&Regex>) -> Vec<Panic> {
    // `contains` is much the faster, and most lines end there.
    let is_known = |text: &str| text.contains("panic") && (GO.is_match(text) || RUST.is_match(text));
    let reports = |line: &Line| is_known(&line.text) || own.is_some_and(|own| own.is_match(&line.text));
    let found = lines.iter().enumerate().filter(|(_, line)| reports(line));
    let read = |(index, line): (usize, &Arc<Line>)| {
        let below = lines[index + 1..].iter().take(STACK_LINES).take_while(|line| !reports(line));
        read(line, &below.map(|line| line.text.as_str()).collect::<Vec<_>>())
    };
    found.map(read).collect()
}

fn read(line: &Arc<Line>, below: &[&str]) -> Panic {
    let text = line.text.as_str();
    let stack = format!("{}\n{}", text.replace("\\n", "\n").replace("\\t", "\t"), below.join("\n"));
    let frames = |pattern: &Regex| -> Vec<String> {
        pattern.captures_iter(&stack).map(|frame| format!("{} ({})", &frame[1], &frame[2])).collect()
    };
    let (message, frames): (_, Vec<String>) = if let Some(rust) = RUST.captures(text) {
        let is_runtime = |frame: &String| frame.contains("(/rustc/");
        let frames = frames(&RUST_FRAME).into_iter().filter(|frame| !is_runtime(frame));
        let message = rust.get(1).map(|old| old.as_str()).or(below.first().copied());
        (message, [rust[2].to_owned()].into_iter().chain(frames).take(FRAMES).collect())
    } else {
        // The frames above `panic` are those of the code that recovered.
        let frames = frames(&GO_FRAME);
        let is_panic = |frame: &String| frame.starts_with("panic (") || frame.starts_with("runtime.gopanic ");
        let raised = frames.iter().position(is_panic).map_or(0, |index| index + 1);
        let frames = frames.into_iter().skip(raised).skip_while(|frame| frame.starts_with("runtime."));
        let group = |pattern: &Regex| Some(pattern.captures(text)?.iter().skip(1).flatten().next()?.as_str());
        (group(&GO_VALUE).or_else(|| group(&GO)), frames.take(FRAMES).collect())
    };
    let message = message.unwrap_or(text);
    let message = message.split("\\n").next().unwrap_or(message).replace("\\\"", "\"");
    Panic { line: line.clone(), message: format!("{:.500}", message.trim()), frames }
}

/// Why and where a program died, from the end of its log. Go and Rust give the reason and then the innermost place;
/// Python gives both last.
pub fn last_words(log: &str) -> (String, Vec<String>) {
    let places = |text| {
        let found = PLACE.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
        found.map(|place| place.as_str().replace("\", line ", ":")).filter(|place| !place.contains("/runtime/"))
    };
    let (message, place) = match DYING.captures(log).and_then(|it| Some((it.get(0)?, it.get(1).or(it.get(2))?))) {
        Some((all, reason)) => (reason.as_str(), places(&log[all.start()..]).next()),
        None => (log.lines().last().unwrap_or("its log is empty"), places(log).last()),
    };
    (format!("{:.500}", message.trim()), place.into_iter().collect())
}

/// Whether the first level that a line names is an error or worse: klog, zap, logrus, slog, tracing and Python.
pub fn is_error(line: &str) -> bool {
    let line = COLOUR.replace_all(line, "");
    let level = LEVEL.captures(&line).and_then(|found| Some(found.iter().skip(1).flatten().next()?.as_str()));
    let errors = ["e", "f", "error", "dpanic", "panic", "fatal", "critical", "traceback"];
    level.is_some_and(|level| errors.iter().any(|error| level.eq_ignore_ascii_case(error)))
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use rstest::rstest;

    use super::*;

    const STACK: &str = "goroutine 9 [running]:\nk8s.io/apimachinery/pkg/util/runtime.logPanic({0x1, 0x2})\n\
        \t/go/runtime.go:107 +0xbc\npanic({0x1?, 0x2?})\n\t/go/src/runtime/panic.go:785 +0x132\n\
        main.(*Reconciler).Reconcile(0xc0, {0x1, 0x2})\n\t/src/main.go:42 +0x1d\n";

    #[rstest]
    #[case(&format!("INFO a.go:1 ready\npanic: no\n\n{STACK}").replace("/go/runtime.go", "/go/runtime/x.go"), "no", "/src/main.go:42")]
    #[case("thread 'main' panicked at src/a.rs:3:5:\nno\nnote: run with", "no", "src/a.rs:3")]
    #[case("  File \"a.py\", line 9, in run\n  File \"b.py\", line 2, in f\nKeyError: 'x'", "KeyError: 'x'", "b.py:2")]
    fn a_death_has_its_reason_and_its_innermost_place(#[case] log: &str, #[case] reason: &str, #[case] place: &str) {
        assert_eq!(last_words(log), (reason.to_owned(), vec![place.to_owned()]));
    }

    fn panics(log: &str, own: Option<&Regex>) -> Vec<Panic> {
        let inline = STACK.replace('\n', "\\n").replace('\t', "\\t");
        let log =
            log.replace("INLINE", &inline).replace("INDENTED", &STACK.replace('\n', "\n\t")).replace("STACK", STACK);
        let line = |text: &str| Arc::new(Line { number: 0, at: Instant::now(), text: text.into() });
        find_panics(&log.lines().map(line).collect::<Vec<_>>(), own)
    }

    #[rstest]
    #[case(
        "2025-01-01T00:00:00Z\tERROR\tObserved a panic\t{\"name\": \"a\", \"panic\": \"boom\", \"stacktrace\": \"INLINE\"}"
    )]
    #[case(r#"{"level":"error","msg":"Observed a panic","name":"a","panic":"boom","stacktrace":"INLINE"}"#)]
    #[case("E0101 00:00:00.0 1 panic.go:262] \"Observed a panic\" panic=\"boom\" stacktrace=<\n\tINDENTED >")]
    #[case("E0101 00:00:00.0 1 runtime.go:79] Observed a panic: boom\nSTACK")]
    #[case(r#"{"level":"info","msg":"Observed a panic in reconciler: boom","stacktrace":"INLINE"}"#)]
    #[case("2025/01/01 00:00:00 http: panic serving 127.0.0.1:4711: boom\nSTACK")]
    #[case("2025/01/01 00:00:00 http2: panic serving [::1]:4711: boom\nSTACK")]
    fn a_go_panic_has_its_message_and_the_frame_that_raised_it(#[case] log: &str) {
        let [panic] = &panics(&format!("starting\n{log}"), None)[..] else { panic!("not one panic in {log}") };
        assert_eq!(panic.message, "boom");
        assert_eq!(panic.frames, ["main.(*Reconciler).Reconcile (/src/main.go:42)"]);
    }

    #[rstest]
    #[case("thread 'tokio-runtime-worker' panicked at src/main.rs:2:5:\nboom\nnote: run with `RUST_BACKTRACE=1`")]
    #[case("thread 'main' (4711) panicked at src/main.rs:2:5:\nboom")]
    #[case("thread 'main' panicked at 'boom', src/main.rs:2:5")]
    fn a_rust_panic_has_its_message_and_place(#[case] log: &str) {
        let panic = panics(log, None).remove(0);
        assert_eq!((panic.message.as_str(), panic.frames), ("boom", vec!["src/main.rs:2:5".to_owned()]));
    }

    #[test]
    fn other_wording_counts_only_if_the_program_names_it() {
        let log = "INFO recover-panic=true\nUnhandled exception in a/b\nERROR \"Reconciler error\" err=\"panic: x [recovered]\"";
        let messages = |own| panics(log, own).into_iter().map(|panic| panic.message).collect::<Vec<_>>();
        assert_eq!(messages(None), ["x"]);
        assert_eq!(messages(Some(&Regex::new("^Unhandled").unwrap())), ["Unhandled exception in a/b", "x"]);
    }

    #[rstest]
    #[case("E0101 00:00:00.0 1 reflector.go:1] failed", true)]
    #[case("I0101 00:00:00.0 1 main.go:1] no ERROR", false)]
    #[case("2025-01-01T00:00:00Z\tERROR\tReconciler error", true)]
    #[case("2025-01-01T00:00:00Z\tINFO\tstate is ERROR", false)]
    #[case(r#"{"level":"error","msg":"x"}"#, true)]
    #[case(r#"{"level":"info","error":"x"}"#, false)]
    #[case("time=now level=error msg=x", true)]
    #[case("2025 \x1b[31mERROR\x1b[0m controller: x", true)]
    #[case("Traceback (most recent call last):", true)]
    #[case("0 errors", false)]
    fn an_error_line_is_told_by_its_level(#[case] line: &str, #[case] expected: bool) {
        assert_eq!(is_error(line), expected);
    }
}
