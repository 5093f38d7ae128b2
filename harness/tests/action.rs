//! The script behind `action.yml`, against a release in a folder.
#![cfg(target_os = "linux")]

mod common;

use std::process::Command;

use common::{Project, Ran};

const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// A release whose program prints its arguments.
fn release() -> Project {
    let project = Project::new(&[("kubetrial", "#!/bin/sh\nprintf '[%s]' \"$@\"\n")]);
    let publish = r#"chmod +x kubetrial && mkdir -p "$0" && archive=kubetrial-linux-$(uname -m).tar.gz &&
        tar -czf "$0/$archive" kubetrial && cd "$0" && sha256sum "$archive" >"$archive.sha256""#;
    let folder = format!("owner/name/releases/download/{TAG}");
    Ran::from(Command::new("sh").args(["-c", publish, &folder]).current_dir(project.root()).output().unwrap()).exits(0);
    project
}

fn step(project: &Project, name: &str, inputs: &[(&str, &str)]) -> Ran {
    let mut command = Command::new("bash");
    command.args([concat!(env!("CARGO_MANIFEST_DIR"), "/../ci/action"), name]).current_dir(project.root());
    for name in ["RUNNER_TEMP", "GITHUB_PATH", "GITHUB_ENV", "GITHUB_OUTPUT"] {
        command.env(name, project.path(name));
    }
    command.env("GITHUB_SERVER_URL", format!("file://{}", project.root().display()));
    command.env("ACTION_REPOSITORY", "owner/name").env("ACTION_REF", TAG).envs(inputs.iter().copied());
    command.output().unwrap().into()
}

#[test]
fn it_installs_the_release_once_and_passes_inputs_on_as_words() {
    let project = release();
    step(&project, "install", &[]).exits(0);
    assert!(project.read("GITHUB_PATH").ends_with("/kubetrial/bin\n"));
    step(&project, "install", &[]).exits(0).shows("cached");

    let inputs = [
        ("INPUT_PATHS", "my tests\n\n  $(echo other)\n"),
        ("INPUT_KUBERNETES", "1.30"),
        ("INPUT_ARGS", "--tag *\n--var=a=$HOME;b"),
    ];
    let ran = step(&project, "run", &inputs);
    assert_eq!(ran.exits(0).stdout, "[run][--tag][*][--var=a=$HOME;b][--kubernetes=1.30][--][my tests][$(echo other)]");
}

#[test]
fn only_the_commit_of_the_release_gets_its_download() {
    let project = release();
    let history = r#"git init -q && git config user.name test && git config user.email test@example.com &&
        git commit -q --allow-empty -m released && git tag -a -m released "$0" &&
        git commit -q --allow-empty -m later && git rev-list HEAD &&
        printf '#!/bin/sh\necho built\n' >cargo && chmod +x cargo"#;
    let repository = project.path("owner/name");
    let made = Ran::from(Command::new("sh").args(["-c", history, TAG]).current_dir(&repository).output().unwrap());
    let (later, released) = made.exits(0).stdout.trim().split_once('\n').unwrap();
    let path = format!("{}:{}", repository.display(), std::env::var("PATH").unwrap());
    let program = project.path("RUNNER_TEMP/kubetrial/bin/kubetrial");

    step(&project, "install", &[("ACTION_REF", later), ("PATH", &path)]).exits(0).shows("built");
    assert!(!program.exists());
    step(&project, "install", &[("ACTION_REF", released), ("PATH", &path)]).exits(0);
    assert!(program.exists());
}

#[test]
fn a_download_with_another_sum_is_not_installed() {
    let project = release();
    project
        .write(&format!("owner/name/releases/download/{TAG}/kubetrial-linux-{}.tar.gz", std::env::consts::ARCH), "cut");
    step(&project, "install", &[]).exits(1).shows("FAILED");
    assert!(!project.path("RUNNER_TEMP/kubetrial/bin/kubetrial").exists());
}

#[test]
fn each_kubernetes_version_has_its_own_cache() {
    let project = Project::new(&[]);
    for version in ["1.33", "1.34", "1.33"] {
        step(&project, "key", &[("INPUT_KUBERNETES", version)]).exits(0);
    }
    let keys = project.read("GITHUB_OUTPUT");
    let keys: Vec<_> = keys.lines().collect();
    assert!(keys[0].starts_with("key=kubetrial-Linux-") && keys[0] != keys[1] && keys[0] == keys[2], "{keys:?}");
}
