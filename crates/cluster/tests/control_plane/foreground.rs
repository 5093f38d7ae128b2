//! Starts a program as a terminal would. The harness's tests use this file too.

use std::os::unix::process::CommandExt;
use std::process::Command;

pub trait Foreground {
    /// Gives it a process group, and lets Ctrl-C act: tests that a script runs with `&` inherit an ignored SIGINT.
    fn foreground(&mut self) -> &mut Self;
}

impl Foreground for Command {
    #[expect(unsafe_code, reason = "`Command` cannot reset a signal")]
    fn foreground(&mut self) -> &mut Self {
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            self.process_group(0).pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        }
    }
}
