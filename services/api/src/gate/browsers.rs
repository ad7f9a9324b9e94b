//! Keeps web pages out. Any page that a developer opens can send requests to that developer's loopback.
//!
//! | a page could | which is refused because |
//! |---|---|
//! | call `fetch`, or post a form | its `Origin` is not listed |
//! | load a URL as an image or a script, which sends no `Origin` | `Sec-Fetch-Site` says that it is another site |
//! | post a form from a browser that is too old to send either header | a form cannot have JSON's content type |
//! | point its own name at this service, which is called DNS rebinding | its `Host` is not listed |
//!
//! gRPC needs no such rules. Browsers speak HTTP/2 only over TLS, and ask first before sending gRPC's content type.

use std::net::IpAddr;

use http::header::{CONTENT_TYPE, HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderValue, Method, Request};
use proofmill_core::text::quoted;
use tonic::Code;

use crate::Failure;

/// The web pages and host names that may use the HTTP API.
#[derive(Clone, Debug, Default)]
pub struct WebAccess {
    /// The origins of the pages that may call, such as `https://app.example.com`.
    pub origins: Vec<HeaderValue>,
    /// The names under which a service without API keys may be called, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
}

impl WebAccess {
    pub(super) fn check<B>(&self, request: &Request<B>, checks_host: bool) -> Result<(), Failure> {
        let header = |name: &str| {
            request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
        };
        let forbidden =
            |code, message: &str| Err(Failure::new(Code::PermissionDenied, code, message));

        if let Some(origin) = header(ORIGIN.as_str()) {
            if !self.origins.iter().any(|listed| *listed == *origin) {
                let origin = quoted(&origin);
                let message =
                    format!("a page from {origin} may not call this service (--allow-origin)");
                return forbidden("ORIGIN_NOT_ALLOWED", &message);
            }
        } else if header("sec-fetch-site").is_some_and(|site| site.ends_with("-site")) {
            return forbidden("ORIGIN_NOT_ALLOWED", "a page may not embed or link to this address");
        }

        let host = request.uri().authority().map(|it| it.as_str().into());
        let host = host.or_else(|| header(HOST.as_str()));
        if let Some(host) = host.filter(|host| checks_host && !self.allows_host(host)) {
            let message = format!(
                "this service has no API keys, so it does not answer to the name {} unless --allow-host lists it",
                quoted(&host)
            );
            return forbidden("HOST_NOT_ALLOWED", &message);
        }

        let kind = header(CONTENT_TYPE.as_str()).filter(|_| request.method() == Method::POST);
        if let Some(kind) = kind.filter(|kind| !is_json(kind)) {
            let message = format!(
                "the body must be JSON, and not {}; send the header `Content-Type: application/json`",
                quoted(&kind)
            );
            return Err(Failure::new(Code::InvalidArgument, "UNSUPPORTED_MEDIA_TYPE", message));
        }
        Ok(())
    }

    fn allows_host(&self, host_and_port: &str) -> bool {
        host_and_port.parse().is_ok_and(|authority: Authority| {
            let host = authority.host().to_ascii_lowercase();
            host == "localhost"
                || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.hosts.contains(&host)
        })
    }
}

fn is_json(content_type: &str) -> bool {
    let kind = content_type.split(';').next().unwrap_or_default().trim();
    ["application/json", "application/x-ndjson"].iter().any(|json| json.eq_ignore_ascii_case(kind))
}
