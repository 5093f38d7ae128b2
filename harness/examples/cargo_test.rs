//! All that a project's `tests/cluster.rs` needs, given `[[test]] name = "cluster"` and `harness = false`.

fn main() -> std::process::ExitCode {
    kubetrial::Runner::new("tests/cluster").run()
}
