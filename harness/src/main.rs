//! The `kubetrial` command. All of it is in the library, which test targets share.

fn main() -> std::process::ExitCode {
    kubetrial::command_line()
}
