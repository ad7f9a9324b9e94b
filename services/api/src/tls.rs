//! TLS for the API's connections, with certificates that can be renewed while the API runs.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use proofmill_jobs::{CertificateSource, Certificates, LastSeen, tls_provider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

const READ_EVERY: Duration = Duration::from_secs(1);

/// The API's certificate, and the authority of its clients' certificates if it asks for those.
pub struct ServerTls {
    source: CertificateSource,
    last_read: LastSeen,
    /// The certificates that were read last, and the acceptor for the last that could be used.
    current: Mutex<(Certificates, TlsAcceptor)>,
}

impl ServerTls {
    /// Fails unless the certificates can be used now.
    pub fn new(source: CertificateSource) -> Result<Self, Box<dyn Error>> {
        let certificates = source.read();
        let acceptor = acceptor(&certificates)?;
        Ok(Self { source, last_read: LastSeen::new(), current: (certificates, acceptor).into() })
    }

    /// The acceptor for a new connection. Halfway through a renewal, the key may not match the certificate, and the
    /// old pair then stays in use.
    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        let read = self.last_read.at_most_every(READ_EVERY).then(|| self.source.read());
        let (known, current) = &mut *self.current.lock();
        if let Some(certificates) = read.filter(|read| read != known) {
            match acceptor(&certificates) {
                Ok(renewed) => {
                    tracing::info!("using the renewed TLS certificates");
                    *current = renewed;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot use the changed TLS certificates; keeping the old ones")
                }
            }
            *known = certificates;
        }
        current.clone()
    }
}

/// The parser's own errors can quote a file, so they are not passed on.
fn acceptor(Certificates { ca, identity }: &Certificates) -> Result<TlsAcceptor, Box<dyn Error>> {
    let parse = |pem: &[u8]| {
        CertificateDer::pem_slice_iter(pem)
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| "a certificate is not in PEM")
    };
    let provider = tls_provider();
    let clients = match ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(ca) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(parse(ca)?);
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?
        }
    };
    let (certificate, key) = identity.as_ref().ok_or("there is no certificate")?;
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| "the key is not an unencrypted key in PEM")?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(parse(certificate)?, key)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
