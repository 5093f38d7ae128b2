//! Chooses the one TLS provider of this process, since rustls cannot choose by itself where two are linked in.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// Makes ring the process's provider, unless the program that embeds us has chosen one.
pub fn choose_tls_provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring lacks post-quantum algorithms, but builds far sooner than the other provider")]
    let _already_chosen = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default().expect("one is installed").clone()
}
