//! What a URL's `ssl` parameters mean for rustls. The files are read for each new connection, so a renewed
//! certificate needs no restart.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::target::{Parameters, malformed};
use crate::{Error, Result, tls_provider};

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.into()
});

#[derive(Clone)]
pub(super) struct Tls {
    trust: Trust,
    /// The files of the client's certificate and key.
    identity: Option<(String, String)>,
}

/// Which certificates of a server are accepted.
#[derive(Clone)]
enum Trust {
    Any,
    /// Those that the system's authorities signed for the host. Anyone can get one for some other host.
    System,
    /// Those that an authority in this file signed.
    File {
        path: String,
        checks_host: bool,
    },
}

impl Tls {
    /// Takes out the parameters that the library does not know, and leaves it an `sslmode` that it does.
    pub(super) fn take_from(given: &mut Parameters) -> Result<Self> {
        let refuse = |why: &str| Err(Error::Setting(format!("the database URL {why}")));
        let (mode, root) = (given.remove("sslmode"), given.remove("sslrootcert"));
        let (library_mode, trust) = match (mode.as_deref(), root.as_deref()) {
            (Some("disable"), None) if !given.contains_key("sslcert") => ("disable", Trust::Any),
            (Some("disable"), _) => {
                return refuse("has a certificate, which sslmode=disable would ignore");
            }
            (None | Some("allow" | "prefer"), None) => ("prefer", Trust::Any),
            (Some("require"), None) => ("require", Trust::Any),
            (Some("verify-ca" | "verify-full"), None)
            | (None | Some("verify-full"), Some("system")) => ("require", Trust::System),
            (_, Some("system")) => {
                return refuse("has sslrootcert=system, which needs sslmode=verify-full");
            }
            (
                None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full"),
                Some(path),
            ) => (
                "require",
                Trust::File {
                    path: path.into(),
                    checks_host: mode.as_deref() == Some("verify-full"),
                },
            ),
            _ => return Err(malformed("sslmode")),
        };
        given.insert("sslmode", library_mode.into());
        match (given.remove("sslcert"), given.remove("sslkey")) {
            (Some(_), None) | (None, Some(_)) => {
                refuse("needs both sslcert and sslkey, or neither")
            }
            (certificate, key) => Ok(Self { trust, identity: certificate.zip(key) }),
        }
    }

    pub(super) fn config(&self) -> Result<ClientConfig, String> {
        let (roots, checks_host) = match &self.trust {
            Trust::Any => (None, false),
            Trust::System => (Some(SYSTEM_ROOTS.clone()), true),
            Trust::File { path, checks_host } => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates("sslrootcert", path)?);
                (Some(roots.into()), *checks_host)
            }
        };
        let provider = tls_provider();
        let algorithms = provider.signature_verification_algorithms;
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|why| why.to_string())?;
        let verifier = Arc::new(Verifier { roots, checks_host, algorithms });
        let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
        let mut config = match &self.identity {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                // The parser's error can quote the file.
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|_| "the file of sslkey cannot be read as a private key in PEM")?;
                builder
                    .with_client_auth_cert(certificates("sslcert", certificate)?, key)
                    .map_err(|why| format!("cannot use sslcert with sslkey: {why}"))?
            }
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(config)
    }
}

fn certificates(name: &str, path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let bytes =
        std::fs::read(path).map_err(|why| format!("cannot read the file of {name}: {why}"))?;
    let text = proofmill_core::text::decode(&bytes);
    let found = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
    found
        .ok()
        .filter(|found| !found.is_empty())
        .ok_or_else(|| format!("the file of {name} holds no certificate in PEM"))
}

/// rustls's own checks, each made only where the URL asks for it.
#[derive(Debug)]
struct Verifier {
    roots: Option<Arc<RootCertStore>>,
    checks_host: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.checks_host {
                verify_server_name(&parsed, host)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
