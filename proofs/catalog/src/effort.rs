//! Turns a request's effort and parameters into a system's [`Options`].

use proofmill_core::{Error, Params, Result};
use proofmill_system::{Level, Options};

use crate::System;

/// The one option that the API has a field for. Every other option is given among the parameters.
const REPETITIONS: &str = "repetitions";

/// How strong a proof a request asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    /// The system's default.
    #[default]
    Default,
    /// At least this many bits.
    SecurityBits(u32),
    /// Exactly this many repetitions.
    Repetitions(u32),
}

/// How many times a proof's protocol repeats. A system without that option runs its protocol once.
pub fn repetitions(level: &Level) -> u32 {
    level.options.get(REPETITIONS).and_then(|count| count.parse().ok()).unwrap_or(1)
}

impl Effort {
    /// Returns the bits that were asked for, or adds the repetitions to `options`.
    pub(crate) fn apply(self, system: &System, options: &mut Options) -> Result<Option<u32>> {
        match self {
            Self::SecurityBits(bits) => Ok(Some(bits)),
            Self::Repetitions(count) if system.options.contains(&REPETITIONS) => {
                options.insert(REPETITIONS, count.to_string());
                Ok(None)
            }
            Self::Default | Self::Repetitions(1) => Ok(None),
            Self::Repetitions(_) => {
                let message = format!("a {} proof has no repetitions", system.name);
                Err(Error::invalid(REPETITIONS, message))
            }
        }
    }
}

impl System {
    /// Splits a user's parameters into those of the statement, and this system's options.
    pub(crate) fn split_options(&self, mut given: Params) -> (Params, Options) {
        let names = self.options.iter().filter(|&&name| name != REPETITIONS);
        let options = names.filter_map(|&name| Some((name, given.remove(name)?))).collect();
        (given, options)
    }
}
