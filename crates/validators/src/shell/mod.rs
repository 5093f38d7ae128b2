//! What the validators share: the input and output of a command, a webhook and a controller.

pub mod command;
pub mod controller;
pub mod json;
pub mod owner;
pub mod webhook;

use std::io::Write;

/// Unlike `eprintln!`, survives a closed standard error.
pub fn log(line: std::fmt::Arguments) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    // It fails only when a provider is installed already.
    let _ = crypto().install_default();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which a test cluster does not need")]
fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
