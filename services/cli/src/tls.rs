//! Reads the files that the TLS flags name, and builds the TLS settings of each kind of connection.

use std::path::{Path, PathBuf};

use proofmill_client::Tls;
use proofmill_jobs::RedisTls;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};

use crate::args::{Global, Servers};
use crate::failure::{Failure, Result};
use crate::files::read_secret;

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

pub(crate) fn of_server(
    global: &Global,
    client_ca: &Option<PathBuf>,
) -> Result<Option<ServerTlsConfig>> {
    let client_ca = certificates("tls-client-ca", client_ca)?;
    let Some((certificate, key)) = identity("tls", &global.tls_cert, &global.tls_key)? else {
        return client_ca.map_or(Ok(None), |_| {
            Err(Failure::input("--tls-client-ca needs --tls-cert and --tls-key"))
        });
    };
    let config = ServerTlsConfig::new().identity(Identity::from_pem(certificate, key));
    let config = client_ca
        .into_iter()
        .map(Certificate::from_pem)
        .fold(config, ServerTlsConfig::client_ca_root);
    Server::builder().tls_config(config.clone()).map_err(|why| {
        let cause =
            std::error::Error::source(&why).map_or_else(|| why.to_string(), ToString::to_string);
        Failure::input(format!("cannot use the TLS certificates and key: {cause}"))
    })?;
    Ok(Some(config))
}

/// Returns a client's TLS settings, or `None` if no TLS flag was given.
pub(crate) fn of_client(global: &Global) -> Result<Option<Tls>> {
    let mut tls = certificates("tls-ca", &global.tls_ca)?.map(|ca| Tls::default().ca(ca));
    if let Some((certificate, key)) = identity("tls", &global.tls_cert, &global.tls_key)? {
        tls = Some(tls.unwrap_or_default().identity(certificate, key));
    }
    Ok(tls)
}

pub(crate) fn of_redis(servers: &Servers) -> Result<RedisTls> {
    Ok(RedisTls {
        ca: certificates("redis-tls-ca", &servers.redis_tls_ca)?,
        identity: identity("redis-tls", &servers.redis_tls_cert, &servers.redis_tls_key)?,
    })
}
