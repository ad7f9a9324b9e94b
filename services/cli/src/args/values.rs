//! Parsers for the durations, times, sizes and addresses in flags.

use std::net::SocketAddr;
use std::time::{Duration, SystemTime};

use proofmill_jobs::{Day, micros_of};
use prost_types::Timestamp;

/// Durations are capped at this value, so that no clock or database overflows when it adds one.
const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// The minimum of `--max-bytes-in-flight`. With less, the calls that reserve the most memory could
/// not run beside any other call.
pub(super) const MIN_IN_FLIGHT: u64 = 64 << 20;

/// Parses a number of seconds, or a duration such as `90m`.
pub(super) fn seconds(text: &str) -> Result<Duration, String> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    duration
        .map(|time| time.min(MAX_DURATION))
        .ok_or_else(|| "give seconds, or a duration such as 90m or 7d".into())
}

pub(super) fn positive_seconds(text: &str) -> Result<Duration, String> {
    Some(seconds(text)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| "it must be more than 0".into())
}

pub(super) fn at_least_a_second(text: &str) -> Result<Duration, String> {
    Some(seconds(text)?)
        .filter(|time| time.as_secs() >= 1)
        .ok_or_else(|| "it must be at least 1 second".into())
}

/// Parses a day, a time, or how long ago. Returns microseconds since 1970.
fn time(text: &str, of_day: fn(Day) -> i64) -> Result<i64, String> {
    let exact = || Some(micros_of(text.parse::<Timestamp>().ok()?.try_into().ok()?));
    // A bare number might be meant as a year, or as seconds since 1970.
    let ago = || {
        Some(micros_of(SystemTime::now() - humantime::parse_duration(text).ok()?.min(MAX_DURATION)))
    };
    text.parse().map(of_day).ok().or_else(|| exact().filter(|_| text.contains(':'))).or_else(ago).ok_or_else(|| {
        "give a day such as 2030-01-31, a time such as 2030-01-31T12:00:00Z, or a duration such as 2h".into()
    })
}

/// Parses the start of a period. A day counts from its start.
pub(super) fn period_start(text: &str) -> Result<i64, String> {
    time(text, Day::start_us)
}

/// Parses the end of a period. A day counts to its end.
pub(super) fn period_end(text: &str) -> Result<i64, String> {
    time(text, Day::end_us)
}

pub(super) fn size(text: &str) -> Result<u64, String> {
    let bytes = parse_size::parse_size(text).map_err(|_| "give bytes, or a size such as 256MiB")?;
    Ok(bytes.min(i64::MAX as u64))
}

pub(super) fn at_least_64_mib(text: &str) -> Result<u64, String> {
    Some(size(text)?)
        .filter(|&bytes| bytes >= MIN_IN_FLIGHT)
        .ok_or_else(|| "it must be at least 64MiB".into())
}

pub(super) fn address(text: &str) -> Result<SocketAddr, String> {
    let mut found = std::net::ToSocketAddrs::to_socket_addrs(text).into_iter().flatten();
    found.next().ok_or_else(|| "give HOST:PORT, such as 127.0.0.1:50051".into())
}

/// Reads a web page's origin, and spells it as a browser does.
pub(super) fn origin(text: &str) -> Result<http::HeaderValue, String> {
    let url = url::Url::parse(text).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https") && url.path() == "/" && !text.contains('*')
    });
    url.and_then(|url| url.origin().ascii_serialization().parse().ok()).ok_or_else(|| {
        "give a page's origin with no path and no wildcard, such as https://app.example.com".into()
    })
}

pub(super) fn host_name(text: &str) -> Result<String, String> {
    let host = url::Host::parse(text.trim()).ok().filter(|_| !text.contains('*'));
    host.map(|host| host.to_string()).ok_or_else(|| {
        "give a host's name with no scheme, port or wildcard, such as prover.internal".into()
    })
}
