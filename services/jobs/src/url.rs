//! Splits the URL of a database or a queue. Such a URL may name several hosts, which general parsers refuse.

use percent_encoding::percent_decode_str;

use crate::{Error, Result};

/// The parts of `SCHEME://CREDENTIALS@HOST,HOST/PATH?QUERY`, still percent-encoded. A part that is left out is empty.
pub(crate) struct Url<'a> {
    pub(crate) scheme: &'a str,
    pub(crate) credentials: &'a str,
    pub(crate) hosts: &'a str,
    pub(crate) path: &'a str,
    pub(crate) query: &'a str,
}

impl<'a> Url<'a> {
    /// Fails if the URL has an `@` after its host. An unescaped `/`, `?` or `#` in a password ends
    /// the host early. Parts of the password would then be read as the host and the port, and error
    /// messages show those.
    pub(crate) fn split(what: &str, url: &'a str) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if rest.contains('@') {
            return Err(Error::Setting(format!(
                "{what} has an @ after its host; in a user or a password write / as %2F, ? as %3F, # as %23 and @ as %40"
            )));
        }
        let (credentials, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        Ok(Self { scheme, credentials, hosts, path: path.trim_start_matches('/'), query })
    }

    /// The query's names and values, in order.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (&'a str, String)> {
        let pairs = self.query.split_terminator('&');
        pairs
            .map(|pair| pair.split_once('=').unwrap_or_default())
            .map(|(name, value)| (name, decoded(value)))
    }
}

pub(crate) fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
