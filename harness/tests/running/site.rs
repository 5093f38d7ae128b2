//! A project with a temporary folder of its own, in which every process and file of a run can be found.

use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use crate::common::foreground::Foreground;
use crate::common::{Project, Ran};

pub const PASSES: &str = "input: {apiVersion: v1, kind: ConfigMap, metadata: {name: fine}}\nexpect: {admitted: true}\n";
pub const FAILS: &str = "input: {apiVersion: v1, kind: ConfigMap, metadata: {name: fine}}\nexpect: {denied: refused}\n";
/// How soon a fault must show, with room for a busy machine.
pub const SOON: Duration = Duration::from_secs(20);
/// For what may include a download and a start.
const AT_LENGTH: Duration = Duration::from_secs(300);

pub struct Site {
    project: Project,
    temp: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Process {
    pub id: i32,
    parent: i32,
    pub words: Vec<String>,
}

/// A run in the background, which leads a process group as a shell's job does.
pub struct Job {
    child: Child,
    output: tempfile::TempDir,
}

/// A start takes two cores, so these tests take turns at it.
pub fn turn() -> MutexGuard<'static, ()> {
    static TURNS: Mutex<()> = Mutex::new(());
    TURNS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[track_caller]
pub fn wait_for<T>(what: &str, limit: Duration, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < limit, "waited {limit:?} for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Site {
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self { project: Project::new(files), temp: tempfile::tempdir().unwrap() }
    }

    pub fn temp(&self) -> &Path {
        self.temp.path()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.project.command(args);
        // These tests know the local backend's processes by name.
        command.env("TMPDIR", self.temp()).env_remove("KUBETRIAL_BACKEND").env_remove("KUBETRIAL_IMAGE");
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    pub fn start(&self, args: &[&str]) -> Job {
        Job::start(self.command(args))
    }

    /// The living processes that were started from here. Each has our temporary folder in its environment.
    pub fn processes(&self) -> Vec<Process> {
        let mark = format!("TMPDIR={}", self.temp().display());
        let ours = |entry: fs::DirEntry| {
            let read = |file| Some(String::from_utf8_lossy(&fs::read(entry.path().join(file)).ok()?).into_owned());
            let id = entry.file_name().to_str()?.parse().ok()?;
            read("environ")?.contains(&mark).then_some(())?;
            let parent = read("stat")?.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?;
            Some(Process { id, parent, words: read("cmdline")?.split('\0').map(Into::into).collect() })
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(ours).collect()
    }

    /// The ids of the processes that have this program or argument.
    pub fn ids_of(&self, word: &str) -> Vec<i32> {
        self.processes().iter().filter(|process| process.has(word)).map(|process| process.id).collect()
    }

    /// Waits for a descendant of `job` that has this program or argument.
    #[track_caller]
    pub fn descendant(&self, job: &Job, word: &str) -> Process {
        wait_for(word, AT_LENGTH, || {
            let mut all = self.processes();
            let parent = |id: &i32| all.iter().find(|process| process.id == *id).map(|process| process.parent);
            let descends = |id| std::iter::successors(parent(&id), parent).any(|ancestor| ancestor == job.id());
            let index = all.iter().position(|process| process.has(word) && descends(process.id))?;
            Some(all.swap_remove(index))
        })
    }

    /// Where etcd keeps its data, which may be outside the temporary folder.
    pub fn data_folders(&self) -> Vec<PathBuf> {
        let words = self.processes().into_iter().flat_map(|process| process.words);
        words.filter_map(|word| Some(Path::new(word.strip_prefix("--data-dir=")?).parent()?.to_owned())).collect()
    }

    pub fn leftovers(&self) -> Vec<String> {
        let files = fs::read_dir(self.temp()).unwrap().map(|entry| entry.unwrap().path().display().to_string());
        self.processes().iter().map(|process| process.words.join(" ")).chain(files).collect()
    }

    #[track_caller]
    pub fn is_soon_clean(&self) {
        let began = Instant::now();
        wait_for("the clean-up", 2 * SOON, || (self.leftovers().is_empty() || began.elapsed() > SOON).then_some(()));
        assert_eq!(self.leftovers(), [""; 0]);
    }
}

impl Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.command(&["down"]).output();
        }
    }
}

impl Process {
    fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own.rsplit('/').next() == Some(word))
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_raw(self.id).unwrap(), signal).unwrap();
    }
}

impl Job {
    pub fn start(mut command: Command) -> Self {
        let output = tempfile::tempdir().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        Self { child: command.stdout(file("out")).stderr(file("err")).foreground().spawn().unwrap(), output }
    }

    fn id(&self) -> i32 {
        self.child.id().cast_signed()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.output.path().join(name)).unwrap()
    }

    /// Waits until the run has got as far as `reached` says.
    #[track_caller]
    pub fn until(&mut self, reached: impl Fn() -> bool) {
        wait_for("the run to get going", AT_LENGTH, || {
            assert!(!self.has_ended(), "it ended early:\n{}\n{}", self.read("out"), self.read("err"));
            reached().then_some(())
        });
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    /// What a terminal does on Ctrl-C.
    pub fn interrupt(&self) {
        rustix::process::kill_process_group(Pid::from_raw(self.id()).unwrap(), Signal::INT).unwrap();
    }

    #[track_caller]
    pub fn ends_soon(self) -> Ran {
        self.ends_within(SOON)
    }

    #[track_caller]
    pub fn ends(self) -> Ran {
        self.ends_within(AT_LENGTH)
    }

    #[track_caller]
    fn ends_within(mut self, limit: Duration) -> Ran {
        let status = wait_for("the run to end", limit, || self.child.try_wait().unwrap());
        Ran { code: status.code(), stdout: self.read("out"), stderr: self.read("err") }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
