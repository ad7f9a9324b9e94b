//! Times and days as the database keeps them. A time is in microseconds since 1970.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

const DAY_US: i64 = 86_400_000_000;
const LAST_TIME_US: i64 = 253_402_300_799_000_000;

/// The time by this machine's clock.
pub fn now_us() -> i64 {
    micros_of(SystemTime::now())
}

/// Converts a time. One before 1970 becomes 0.
pub fn micros_of(time: SystemTime) -> i64 {
    let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since_1970.as_micros().try_into().unwrap_or(i64::MAX)
}

/// A duration in the unit of the database's times.
pub(crate) fn micros(duration: Duration) -> u64 {
    duration.as_micros() as u64
}

/// Writes a time as `2030-01-31T12:00:00Z`.
pub fn time_text(micros: i64) -> String {
    let since_1970 = Duration::from_micros(micros.clamp(0, LAST_TIME_US) as u64);
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since_1970).to_string()
}

/// A day in UTC, which is written as `2030-01-31`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Day(pub(crate) i64);

impl Day {
    /// The earliest day.
    pub const MIN: Self = Self(0);
    /// The latest day.
    pub const MAX: Self = Self(LAST_TIME_US / DAY_US);

    pub(crate) fn today() -> Self {
        Self(now_us() / DAY_US)
    }

    /// The time at which the day starts.
    pub fn start_us(self) -> i64 {
        self.0 * DAY_US
    }

    /// The time at which the next day starts.
    pub fn end_us(self) -> i64 {
        self.start_us() + DAY_US
    }
}

impl FromStr for Day {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let start = humantime::parse_rfc3339(&format!("{text}T00:00:00Z")).ok();
        let day = start.map(|time| Self(micros_of(time) / DAY_US));
        day.filter(|day| day.to_string() == text).ok_or("give a day such as 2030-01-31")
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&time_text(self.start_us())[.."2030-01-31".len()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_day_is_read() {
        assert_eq!(["1970-01-02".parse(), "9999-12-31".parse()], [Ok(Day(1)), Ok(Day::MAX)]);
        for text in ["2030-02-30", "2030-1-31", "1969-12-31", "2030-01-31T00:00:00.5", "é", ""] {
            assert!(text.parse::<Day>().is_err(), "{text}");
        }
    }
}
