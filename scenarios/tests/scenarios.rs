//! Every suite in this package, with one test for each case.

fn main() -> std::process::ExitCode {
    kubetrial::Runner::new(env!("CARGO_MANIFEST_DIR")).run()
}
