//! aicr checks its input "by the API server's rules". This holds it to that: seeded random inputs go to a real API
//! server, as scenarios that expect whatever aicr's own checks said. `AICR_SEED=7` tries other inputs.

use std::path::Path;
use std::process::ExitCode;

use fastrand::Rng;
use kubetrial_validators::aicr::{Scheduling, Toleration};
use serde_json::{Value, json};

const INPUTS: usize = 250;

fn main() -> ExitCode {
    let seed = std::env::var("AICR_SEED").map_or(1, |seed| seed.parse().expect("AICR_SEED is a number"));
    let suite = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("aicr-checks-{seed}"));
    let mut rng = Rng::with_seed(seed);
    write(&suite.join("kubetrial.yaml"), "name: aicr-checks\n");
    write(&suite.join("selectors.scenario.yaml"), &scenario(|| selector(&mut rng)));
    write(&suite.join("tolerations.scenario.yaml"), &scenario(|| toleration(&mut rng)));
    kubetrial::Runner::new(suite).run()
}

/// One step to a line, so that the line that a failure names holds the input.
fn scenario(mut generate: impl FnMut() -> Scheduling) -> String {
    let inputs: Vec<_> = std::iter::repeat_with(&mut generate).take(INPUTS).collect();
    let valid = inputs.iter().filter(|input| input.check().is_ok()).count();
    assert!((INPUTS / 5..INPUTS * 4 / 5).contains(&valid), "{valid} valid of {INPUTS} is too one-sided to test much");

    let mut text = format!("input: {}\nthen:\n", template("empty", &Scheduling::default()));
    for (index, input) in inputs.iter().enumerate() {
        let expect = match input.check() {
            Ok(()) => json!({"admitted": true}),
            Err(_) => json!({"denied": {"by": "schema", "message": "template.spec."}}),
        };
        text += &format!("  - {}\n", json!({"input": template(&format!("input-{index}"), input), "expect": expect}));
    }
    text
}

/// A PodTemplate is validated as a pod is, and starts nothing.
fn template(name: &str, scheduling: &Scheduling) -> Value {
    let mut spec = json!(scheduling);
    spec["containers"] = json!([{"name": "gate", "image": "gate"}]);
    json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": name}, "template": {"spec": spec}})
}

fn selector(rng: &mut Rng) -> Scheduling {
    Scheduling { node_selector: [(key(rng), name(rng))].into(), ..Scheduling::default() }
}

fn toleration(rng: &mut Rng) -> Scheduling {
    let toleration = Toleration {
        key: if rng.u8(..4) == 0 { String::new() } else { key(rng) },
        operator: mostly(rng, &["", "Equal", "Exists", "Exists"], &["Lt", "Gt", "exists", "In", "{{ x }}"]),
        value: if rng.u8(..3) == 0 { name(rng) } else { String::new() },
        effect: mostly(rng, &["", "NoSchedule", "PreferNoSchedule", "NoExecute"], &["noexecute", "NoAdmit", "{{ x }}"]),
        toleration_seconds: (rng.u8(..4) == 0).then(|| rng.i64(-1..=1)),
    };
    Scheduling { tolerations: vec![toleration], ..Scheduling::default() }
}

fn key(rng: &mut Rng) -> String {
    match rng.u8(..6) {
        0 => format!("{}/{}", "a".repeat(rng.usize(252..=254)), name(rng)),
        1 => format!("{}/{}", name(rng), name(rng)),
        2 => format!("{}.{}/{}", name(rng), name(rng), name(rng)),
        _ => name(rng),
    }
}

fn name(rng: &mut Rng) -> String {
    let mut name: String = (0..rng.usize(1..=3))
        .map(|_| {
            mostly(rng, &["a", "z", "0", "9", "a-b", "a.b", "a_b", "Z"], &["-", "_", ".", "/", " ", "é", "\n", "{{"])
        })
        .collect();
    match rng.u8(..12) {
        0 => name.clear(),
        1 | 2 => name.insert_str(0, &"a".repeat(rng.usize(62..=64) - name.len())),
        _ => {}
    }
    name
}

/// An input with one fault tests that fault; one with many tests none. So odd choices are rare.
fn mostly(rng: &mut Rng, usual: &[&str], odd: &[&str]) -> String {
    let choices = if rng.u8(..10) == 0 { odd } else { usual };
    choices[rng.usize(..choices.len())].into()
}

/// nextest and the supervisor start this program many times at once, so a file appears whole and then stays.
fn write(path: &Path, text: &str) {
    if std::fs::read_to_string(path).is_ok_and(|old| old == text) {
        return;
    }
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let draft = path.with_extension(std::process::id().to_string());
    std::fs::write(&draft, text).unwrap();
    std::fs::rename(draft, path).unwrap();
}
