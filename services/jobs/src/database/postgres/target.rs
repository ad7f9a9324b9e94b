//! Reads a PostgreSQL URL as libpq does. A parameter is either obeyed or refused, since one that was passed over
//! could be a misspelt demand for TLS.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use tokio_postgres::Config;

use super::tls::Tls;
use crate::url::{Url, decoded};
use crate::{Error, Result};

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Each parameter, and the variable that gives its value if the URL does not.
const PARAMETERS: [(&str, Option<&str>); 22] = [
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("options", Some("PGOPTIONS")),
    ("password", Some("PGPASSWORD")),
    ("pgbouncer", None),
    ("port", Some("PGPORT")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("supa", None),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];
/// libpq's variables that can make a connection safer, and that have no equivalent here.
const REFUSED_VARIABLES: [&str; 10] = [
    "PGGSSENCMODE",
    "PGREQUIREAUTH",
    "PGREQUIREPEER",
    "PGREQUIRESSL",
    "PGSERVICE",
    "PGSSLCERTMODE",
    "PGSSLCRL",
    "PGSSLCRLDIR",
    "PGSSLMAXPROTOCOLVERSION",
    "PGSSLMINPROTOCOLVERSION",
];
/// With these values, such a variable demands nothing.
const LENIENT_VALUES: [&str; 5] = ["", "0", "allow", "disable", "prefer"];
/// Hosted services add these to say that the host is a pooler. Each connection finds that out for itself.
const POOLER_HINTS: [&str; 2] = ["pgbouncer", "supa"];
/// With the keepalives, a connection that a firewall has forgotten is closed before it is needed.
const DEFAULTS: [(&str, &str); 5] = [
    ("application_name", "proofmill"),
    ("host", "localhost"),
    ("keepalives_idle", "30"),
    ("keepalives_interval", "10"),
    ("port", "5432"),
];

pub(super) type Parameters = HashMap<&'static str, String>;

/// One host of a URL, and how to connect to it.
pub(super) struct Target {
    /// `HOST:PORT`, for messages.
    pub(super) address: String,
    pub(super) config: Config,
    pub(super) tls: Tls,
    pub(super) connect_timeout: Duration,
    /// Whether the URL forbids starting on a read-only server.
    pub(super) must_take_writes: bool,
}

pub(super) fn malformed(name: &str) -> Error {
    Error::Setting(format!("the database URL's {name} has a value that cannot be used"))
}

/// Returns one target for each host of the URL. `variable` reads the environment.
pub(super) fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Vec<Target>> {
    let mut given = parameters_of(url)?;
    for (name, variable_name) in PARAMETERS {
        if let Some(value) = variable_name.and_then(&variable).filter(|value| !value.is_empty()) {
            given.entry(name).or_insert(value);
        }
    }
    for (name, value) in DEFAULTS {
        given.entry(name).or_insert(value.into());
    }
    given.retain(|name, _| !POOLER_HINTS.contains(name));
    let is_demanded =
        |name: &&str| variable(name).is_some_and(|it| !LENIENT_VALUES.contains(&&*it));
    if let Some(name) = REFUSED_VARIABLES.into_iter().find(is_demanded) {
        return Err(Error::Setting(format!(
            "{name} is set, and proofmill cannot obey it; unset it"
        )));
    }
    if let Some(root) = default_root(&given, variable("HOME")) {
        given.entry("sslrootcert").or_insert(root);
    }

    let tls = Tls::take_from(&mut given)?;
    let must_take_writes = match given.remove("target_session_attrs").as_deref() {
        None | Some("any") => false,
        Some("read-write" | "primary") => true,
        Some(_) => {
            return Err(Error::Setting(
                "the database URL's target_session_attrs must be any, read-write or primary, since the service writes"
                    .into(),
            ));
        }
    };
    let connect_timeout = match given.remove("connect_timeout").map(|text| text.parse::<u32>()) {
        None | Some(Ok(0)) => DEFAULT_CONNECT_TIMEOUT,
        Some(Ok(seconds)) => Duration::from_secs(seconds.into()),
        Some(Err(_)) => return Err(malformed("connect_timeout")),
    };

    let (hosts, ports) = (given["host"].clone(), given["port"].clone());
    let targets = hosts.split(',').zip(ports.split(',').cycle()).map(|(host, port)| {
        let port = if port.is_empty() { "5432" } else { port };
        given.extend([("host", host.into()), ("port", port.into())]);
        let config = config_of(&given)?;
        let address = format!("{host}:{port}");
        Ok(Target { address, config, tls: tls.clone(), connect_timeout, must_take_writes })
    });
    targets.collect()
}

/// The file of authorities that libpq uses unasked, if it exists and the URL demands TLS.
fn default_root(given: &Parameters, home: Option<String>) -> Option<String> {
    let demands_tls = ["require", "verify-ca", "verify-full"].contains(&&given.get("sslmode")?[..]);
    let path = format!("{}/.postgresql/root.crt", home?);
    (demands_tls && Path::new(&path).exists()).then_some(path)
}

/// The parts of a URL as parameters. One in the query replaces one that comes before the query.
fn parameters_of(url: &str) -> Result<Parameters> {
    let url = Url::split("the database URL", url)?;
    if !["postgres", "postgresql"].contains(&url.scheme) {
        return Err(Error::Setting(
            "the database URL is not of the form postgres://USER:PASSWORD@HOST/NAME[?sslmode=verify-full]".into(),
        ));
    }
    let (user, password) = url.credentials.split_once(':').unwrap_or((url.credentials, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = url.hosts.split(',').map(host_and_port).unzip();
    let (host, port) = (hosts.join(","), ports.join(","));
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &host),
        ("port", &port),
        ("dbname", url.path),
    ];
    let mut given = Parameters::from(parts.map(|(name, value)| (name, decoded(value))));
    for (index, (name, value)) in url.parameters().enumerate() {
        let names = PARAMETERS.map(|(name, _)| name);
        // The name is not shown, because it could be part of a password.
        let name = names.into_iter().find(|known| *known == name).ok_or_else(|| {
            Error::Setting(format!(
                "parameter {} of the database URL is none of {}",
                index + 1,
                names.join(", ")
            ))
        })?;
        given.insert(name, value);
    }
    given.retain(|_, value| !value.is_empty());
    Ok(given)
}

fn host_and_port(text: &str) -> (&str, &str) {
    let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, ""));
    (host.trim_matches(['[', ']']), port)
}

/// Hands the parameters to the library, and names the first that it refuses.
fn config_of(given: &Parameters) -> Result<Config> {
    let settings = given.iter().map(|(name, value)| {
        let setting = format!("{name}='{}' ", value.replace('\\', "\\\\").replace('\'', "\\'"));
        setting.parse::<Config>().map(|_| setting).map_err(|_| malformed(name))
    });
    settings.collect::<Result<String>>()?.parse().map_err(|_| malformed("query"))
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::{ChannelBinding, SslMode};

    use super::*;

    fn read(url: &str) -> Result<Vec<Target>> {
        parse(url, |_| None)
    }

    #[test]
    fn each_host_gets_its_port_and_all_other_parts() {
        let url = "postgresql://us%65r:p%2F'\\@a:1,[::1],[::2]:3/my%20db?target_session_attrs=read-write\
                   &connect_timeout=15&channel_binding=require&sslmode=require&options=endpoint%3Dx&pgbouncer=true";
        let targets = read(url).unwrap();
        let addresses: Vec<_> = targets.iter().map(|target| &target.address[..]).collect();
        assert_eq!(addresses, ["a:1", "::1:5432", "::2:3"]);
        for Target { config, connect_timeout, must_take_writes, .. } in targets {
            assert_eq!((config.get_user(), config.get_dbname()), (Some("user"), Some("my db")));
            assert_eq!(config.get_password(), Some(&b"p/'\\"[..]));
            assert_eq!(config.get_options(), Some("endpoint=x"));
            assert_eq!(config.get_channel_binding(), ChannelBinding::Require);
            assert_eq!((connect_timeout.as_secs(), must_take_writes), (15, true));
        }
    }

    #[test]
    fn the_query_comes_first_then_the_rest_of_the_url_then_the_environment() {
        let variable = |name: &str| match name {
            "PGSSLMODE" => Some("require".into()),
            "PGUSER" | "PGPASSWORD" => Some("environment".into()),
            _ => None,
        };
        let target = parse("postgres://url@a/db?host=/run/postgresql", variable).unwrap().remove(0);
        assert_eq!(target.address, "/run/postgresql:5432");
        assert_eq!(target.config.get_user(), Some("url"));
        assert_eq!(target.config.get_password(), Some(&b"environment"[..]));
        assert_eq!(target.config.get_ssl_mode(), SslMode::Require);
    }

    #[test]
    fn a_demand_in_the_environment_or_the_home_folder_is_not_passed_over() {
        let with = |name: &str, value: &str| {
            parse("postgres://a?sslmode=require", |asked| (asked == name).then(|| value.into()))
        };
        assert!(
            with("PGGSSENCMODE", "require").err().unwrap().to_string().contains("PGGSSENCMODE")
        );
        assert!(with("PGGSSENCMODE", "disable").is_ok());

        let home = tempfile::tempdir().unwrap();
        let tls = || with("HOME", home.path().to_str().unwrap()).unwrap()[0].tls.config();
        assert!(tls().is_ok());
        std::fs::create_dir(home.path().join(".postgresql")).unwrap();
        std::fs::write(home.path().join(".postgresql/root.crt"), "").unwrap();
        assert!(tls().unwrap_err().contains("sslrootcert holds no certificate"));
    }

    #[test]
    fn what_cannot_be_obeyed_is_refused_by_name() {
        let cases = [
            ("?channel_binding=yes", "channel_binding has a value"),
            ("?connect_timeout=soon", "connect_timeout has a value"),
            ("?target_session_attrs=standby", "since the service writes"),
            ("?sslrootcert=system&sslmode=require", "needs sslmode=verify-full"),
            ("?sslrootcert=ca.pem&sslmode=disable", "sslmode=disable"),
            ("?sslcert=client.pem", "both sslcert and sslkey"),
            ("?sslmode=require&sslcrl=revoked.pem", "parameter 2"),
            (":hunter2", "port has a value"),
        ];
        for (rest, cause) in cases {
            let message = read(&format!("postgres://a{rest}")).err().unwrap().to_string();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
