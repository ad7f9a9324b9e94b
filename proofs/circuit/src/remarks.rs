use proofmill_core::Params;

use crate::bristol::Bristol;
use crate::mimc;

/// What a person should know about a statement, beyond its fields.
#[derive(Debug, Default)]
pub struct Remarks {
    /// Whether the parameters are too weak to keep a secret.
    pub benchmark_only: bool,
    /// The remarks, one line each.
    pub notes: Vec<String>,
}

impl Remarks {
    /// The remarks on the gate circuit of this name, with these parameters, under any system.
    pub fn on(circuit: &str, params: &Params) -> Self {
        let (weakness, disclosure) = match circuit {
            mimc::NAME => (mimc::weakness(params), None),
            Bristol::NAME => (None, Bristol::disclosure(params)),
            _ => (None, None),
        };
        Self {
            benchmark_only: weakness.is_some(),
            notes: weakness.into_iter().chain(disclosure).collect(),
        }
    }
}
