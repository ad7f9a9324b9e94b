use std::fmt;
use std::net::IpAddr;

use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};
use tonic::{Request, Status};

use crate::error::root_cause;
use crate::{Client, Error, Result, StatusCode, TIMEOUT};

/// TLS settings: the certificate authorities to trust, and the client's certificate. The default
/// trusts the system's authorities and presents no certificate.
#[derive(Clone, Default)]
pub struct Tls {
    ca: Option<Certificate>,
    identity: Option<Identity>,
}

impl Tls {
    /// Trusts the authorities in this PEM, and not the system's.
    #[must_use]
    pub fn ca(self, pem: impl AsRef<[u8]>) -> Self {
        Self { ca: Some(Certificate::from_pem(pem)), ..self }
    }

    /// Presents this certificate to a service that asks for one. The certificate and its key are in
    /// PEM.
    #[must_use]
    pub fn identity(self, certificate: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        Self { identity: Some(Identity::from_pem(certificate, key)), ..self }
    }

    fn config(self) -> ClientTlsConfig {
        let config = ClientTlsConfig::new().timeout(TIMEOUT);
        let config = match self.ca {
            Some(ca) => config.ca_certificate(ca),
            None => config.with_native_roots(),
        };
        self.identity.into_iter().fold(config, ClientTlsConfig::identity)
    }
}

/// Omits the private key.
impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

/// The headers sent with every call. The API key is marked sensitive, so `Debug` hides it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Headers {
    key: Option<MetadataValue<Ascii>>,
    traceparent: Option<MetadataValue<Ascii>>,
}

impl Interceptor for Headers {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        for (name, value) in [("authorization", &self.key), ("traceparent", &self.traceparent)] {
            if let Some(value) = value {
                request.metadata_mut().insert(name, value.clone());
            }
        }
        Ok(request)
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(StatusCode::InvalidArgument, message)
}

fn wants_tls(url: &str) -> bool {
    if let Some((scheme, _)) = url.split_once("://") {
        return scheme == "https";
    }
    let uri = format!("http://{url}").parse::<http::Uri>().unwrap_or_default();
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local =
        |address: IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    !(host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_local))
}

impl Client {
    /// Connects to `https://HOST:PORT`, trusting the system's authorities, or to `http://HOST:PORT`
    /// with no encryption. A bare `HOST:PORT` means `https://`, unless the host is this machine.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::dial(url, wants_tls(url).then(Tls::default)).await
    }

    /// Connects to `https://HOST:PORT` or `HOST:PORT` with these TLS settings. An `http://` URL is
    /// refused.
    pub async fn connect_with_tls(url: &str, tls: Tls) -> Result<Self> {
        if url.starts_with("http://") {
            return Err(invalid("certificates need an https:// URL; http:// is not encrypted"));
        }
        Self::dial(url, Some(tls)).await
    }

    /// Sends this API key with each call. Clones of one connection can have different keys.
    pub fn with_api_key(mut self, key: &str) -> Result<Self> {
        let value = format!("Bearer {}", key.trim()).parse::<MetadataValue<Ascii>>();
        let mut value = value
            .ok()
            .filter(|_| key.is_ascii())
            .ok_or_else(|| invalid("an API key is one line of ASCII"))?;
        value.set_sensitive(true);
        self.headers.key = Some(value);
        Ok(self)
    }

    /// Sends this W3C `traceparent` with each call, so that the service's spans join that trace.
    pub fn with_traceparent(mut self, traceparent: &str) -> Result<Self> {
        self.headers.traceparent =
            Some(traceparent.parse().map_err(|_| invalid("a traceparent is one line of ASCII"))?);
        Ok(self)
    }

    async fn dial(url: &str, tls: Option<Tls>) -> Result<Self> {
        let scheme = if tls.is_some() { "https" } else { "http" };
        let is_bare = !url.contains("://");
        let url = if is_bare { format!("{scheme}://{url}") } else { url.into() };
        let endpoint = (!url.contains('@')).then(|| Endpoint::from_shared(url).ok()).flatten();
        let mut endpoint = endpoint
            .filter(|endpoint| endpoint.uri().scheme_str() == Some(scheme))
            .ok_or_else(|| invalid("the server's URL is not of the form http[s]://HOST:PORT"))?;
        if let Some(tls) = tls {
            endpoint = endpoint
                .tls_config(tls.config())
                .map_err(|error| invalid(format!("cannot set up TLS: {}", root_cause(&error))))?;
        }
        // Without pings, a call would wait for ever on a server that has vanished.
        let endpoint = endpoint
            .connect_timeout(TIMEOUT)
            .http2_keep_alive_interval(TIMEOUT)
            .keep_alive_timeout(2 * TIMEOUT);
        let channel = endpoint.connect().await.map_err(|error| {
            let mut message = format!("cannot reach {}: {}", endpoint.uri(), root_cause(&error));
            if is_bare && scheme == "https" {
                message += "; for a service without TLS, write http://HOST:PORT";
            }
            Error::new(StatusCode::Unavailable, message)
        })?;
        Ok(Self::from_channel(channel))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_address_gets_tls_unless_it_is_this_machines() {
        for local in
            ["127.0.0.1:1", "127.9.9.9:1", "localhost:1", "[::1]:1", "http://example.org:1"]
        {
            assert!(!wants_tls(local), "{local}");
        }
        for other in ["192.0.2.1:1", "api:1", "localhost.example.org:1", "https://localhost:1"] {
            assert!(wants_tls(other), "{other}");
        }
    }

    #[tokio::test]
    async fn debug_does_not_show_a_key() {
        let channel = Endpoint::from_static("http://127.0.0.1:1").connect_lazy();
        let client = Client::from_channel(channel).with_api_key("hunter2").unwrap();
        assert!(
            !format!("{client:?} {:?}", Tls::default().identity("", "hunter2")).contains("hunter2")
        );
    }
}
