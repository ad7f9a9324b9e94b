use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// The cryptography of our own TLS settings. The gRPC and Redis libraries use the same, and rustls allows them only one.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, which the threat model says")]
pub fn tls_provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// The certificates of one end of a TLS connection, in PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Certificates {
    /// The authorities that the other end's certificate must come from.
    pub ca: Option<Vec<u8>>,
    /// This end's certificate and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

/// Gives the certificates as they are now, so that a renewal needs no restart. The default gives none.
#[derive(Clone)]
pub struct CertificateSource(Arc<dyn Fn() -> Certificates + Send + Sync>);

impl CertificateSource {
    /// `read` may read small files.
    pub fn new(read: impl Fn() -> Certificates + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    /// The current certificates.
    pub fn read(&self) -> Certificates {
        self.0()
    }
}

impl Default for CertificateSource {
    fn default() -> Self {
        Self::new(Certificates::default)
    }
}
