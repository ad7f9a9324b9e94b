//! Reads the files that the TLS flags name, and builds the TLS settings of each kind of connection.

use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use proofmill_api::ServerTls;
use proofmill_client::Tls;
use proofmill_jobs::{CertificateSource, Certificates, LastSeen};

use crate::args::{Global, RedisFlags};
use crate::failure::{Failure, Result};
use crate::files::{is_stream, read_secret};

const WARN_EVERY: Duration = Duration::from_secs(60);

fn pem(flag: &str, path: Option<&Path>, label: &str) -> Result<Option<Vec<u8>>> {
    let Some(path) = path else { return Ok(None) };
    let text = read_secret(flag, path)?;
    if !text.contains(&format!("{label}-----")) {
        return Err(Failure::input(format!(
            "the file of --{flag} holds no {} in PEM",
            label.to_lowercase()
        )));
    }
    Ok(Some(text.as_bytes().into()))
}

fn certificates(flag: &str, path: &Option<PathBuf>) -> Result<Option<Vec<u8>>> {
    pem(flag, path.as_deref(), "CERTIFICATE")
}

fn identity(
    prefix: &str,
    certificate: &Option<PathBuf>,
    key: &Option<PathBuf>,
) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
    if certificate.is_some() != key.is_some() {
        return Err(Failure::input(format!(
            "give both --{prefix}-cert and --{prefix}-key, or neither"
        )));
    }
    Ok(certificates(&format!("{prefix}-cert"), certificate)?.zip(pem(
        &format!("{prefix}-key"),
        key.as_deref(),
        "PRIVATE KEY",
    )?))
}

/// Reads the files of an authority, a certificate and its key, now and whenever the result is asked. If a later read
/// fails, the last certificates stay in use.
fn renewable(
    ca_flag: &'static str,
    prefix: &'static str,
    files: [&Option<PathBuf>; 3],
) -> Result<CertificateSource> {
    // A pipe can be read only once.
    let can_read_again = !files.into_iter().flatten().any(|path| is_stream(path));
    let [ca, certificate, key] = files.map(Option::clone);
    let read = move || -> Result<_> {
        Ok(Certificates {
            ca: certificates(ca_flag, &ca)?,
            identity: identity(prefix, &certificate, &key)?,
        })
    };
    let (last, warned) = (Mutex::new(read()?), LastSeen::new());
    Ok(CertificateSource::new(move || {
        match can_read_again.then(&read) {
            Some(Ok(certificates)) => *last.lock() = certificates,
            Some(Err(failure)) if warned.at_most_every(WARN_EVERY) => {
                tracing::warn!(error = failure.message, "keeping the old TLS certificates");
            }
            _ => {}
        }
        last.lock().clone()
    }))
}

pub(crate) fn of_server(global: &Global, client_ca: &Option<PathBuf>) -> Result<Option<ServerTls>> {
    let source = renewable("tls-client-ca", "tls", [client_ca, &global.tls_cert, &global.tls_key])?;
    match (&global.tls_cert, client_ca) {
        (None, None) => Ok(None),
        (None, Some(_)) => Err(Failure::input("--tls-client-ca needs --tls-cert and --tls-key")),
        (Some(_), _) => ServerTls::new(source).map(Some).map_err(|why| {
            Failure::input(format!("cannot use the TLS certificates and key: {why}"))
        }),
    }
}

/// Returns a client's TLS settings, or `None` if no TLS flag was given.
pub(crate) fn of_client(global: &Global) -> Result<Option<Tls>> {
    let mut tls = certificates("tls-ca", &global.tls_ca)?.map(|ca| Tls::default().ca(ca));
    if let Some((certificate, key)) = identity("tls", &global.tls_cert, &global.tls_key)? {
        tls = Some(tls.unwrap_or_default().identity(certificate, key));
    }
    Ok(tls)
}

pub(crate) fn of_redis(redis: &RedisFlags) -> Result<CertificateSource> {
    renewable(
        "redis-tls-ca",
        "redis-tls",
        [&redis.redis_tls_ca, &redis.redis_tls_cert, &redis.redis_tls_key],
    )
}
