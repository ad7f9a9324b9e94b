use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use crate::{Error, Result, url};

/// sqlx passes over any other parameter, and logs its value. It could be a password, or a misspelt
/// demand for TLS.
const PARAMETERS: [&str; 12] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

pub(super) fn parse(url: &str) -> Result<PgConnectOptions> {
    url::check_credentials("the database URL", url)?;
    let query = url.split_once('?').map_or("", |(_, query)| query);
    let is_known =
        |pair: &str| pair.split_once('=').is_some_and(|(name, _)| PARAMETERS.contains(&name));
    if let Some(index) = query.split_terminator('&').position(|pair| !is_known(pair)) {
        return Err(Error::Setting(format!(
            "parameter {} of the database URL is none of {}",
            index + 1,
            PARAMETERS.join(", ")
        )));
    }
    let is_postgres = ["postgres://", "postgresql://"].iter().any(|start| url.starts_with(start));
    let options = is_postgres.then(|| url.parse::<PgConnectOptions>().ok()).flatten();
    options.map(ConnectOptions::disable_statement_logging).ok_or_else(|| {
        Error::Setting(
            "the database URL is not of the form postgres://USER:PASSWORD@HOST/NAME[?sslmode=verify-full]".into(),
        )
    })
}
