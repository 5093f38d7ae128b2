//! The program that the suites install. It lives in this package so that `cargo test -p scenarios` rebuilds it.

fn main() -> std::process::ExitCode {
    kubetrial_validators::main()
}
