//! Fresh keys, certificates and secrets. Keys are ECDSA: an RSA key takes a noticeable time to make.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use ring::rand::SystemRandom;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::Error;

/// A certificate for a server or its client, its key, and an authority that has signed nothing else. All are PEM.
pub struct Serving {
    pub authority: String,
    pub authority_key: String,
    pub certificate: String,
    pub key: String,
}

impl Serving {
    /// For loopback, and for `hosts`, which are names or addresses.
    pub fn new(hosts: &[&str]) -> Result<Self, Error> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, format!("kubetrial authority {}", &secret()[..8]));
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let hosts: Vec<String> = ["127.0.0.1", "localhost"].iter().chain(hosts).map(ToString::to_string).collect();
        let mut server = CertificateParams::new(hosts)?;
        server.distinguished_name.push(DnType::CommonName, "kubetrial server");
        server.use_authority_key_identifier_extension = true;
        server.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        let key = KeyPair::generate()?;
        Ok(Self {
            certificate: server.signed_by(&key, &authority)?.pem(),
            key: key.serialize_pem(),
            authority: authority.pem(),
            authority_key: authority.key().serialize_pem(),
        })
    }
}

/// Trusts the certificates of a PEM bundle, and skips what is none.
pub fn parse_roots(bundle: &[u8]) -> rustls::RootCertStore {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle).flatten());
    roots
}

/// The private and the public PEM of a key that signs ServiceAccount tokens.
pub fn signing_key() -> Result<(String, String), Error> {
    let key = KeyPair::generate()?;
    Ok((key.serialize_pem(), key.public_key_pem()))
}

/// 32 hexadecimal digits that nobody can guess.
pub fn secret() -> String {
    let random = ring::rand::generate(&SystemRandom::new()).expect("the system gives random numbers");
    format!("{:032x}", u128::from_ne_bytes(random.expose()))
}

impl From<rcgen::Error> for Error {
    fn from(error: rcgen::Error) -> Self {
        Self(format!("cannot make a certificate: {error}"))
    }
}
