//! A study's figures as text: rounded for a person, and whole as CSV.

use super::Study;

/// The fields of a row's JSON object, in order.
const COLUMNS: [&str; 16] = [
    "circuit",
    "system",
    "param",
    "value",
    "setup_ms",
    "prove_ms",
    "verify_ms",
    "batch_verify_ms",
    "body_bytes",
    "proving_key_bytes",
    "verifying_key_bytes",
    "peak_memory_bytes",
    "security_bits",
    "proven_security_bits",
    "trusted_setup",
    "conjectured_security_bits",
];

const HEADINGS: [&str; 13] = [
    "",
    "system",
    "setup ms",
    "prove ms",
    "verify ms",
    "in a batch",
    "proof B",
    "proving key B",
    "verifying key B",
    "peak MB",
    "bits",
    "conjectured",
    "setup",
];

/// No field has a comma or a quote.
pub(super) fn csv(study: &Study) -> String {
    let field = |value: &serde_json::Value| {
        if value.is_null() { String::new() } else { value.to_string().replace('"', "") }
    };
    let rows = study
        .rows
        .iter()
        .map(|row| row.object())
        .map(|object| COLUMNS.map(|name| field(&object[name])).join(","));
    [COLUMNS.join(",")].into_iter().chain(rows).map(|line| line + "\n").collect()
}

/// Three figures, or all that are before the point.
fn rounded(value: f64) -> String {
    let places = (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{value:.places$}")
}

pub(super) fn lines(study: &Study) -> Vec<String> {
    let or_dash = |value: Option<String>| value.unwrap_or_else(|| "-".into());
    let rows = study.rows.iter().filter_map(|row| {
        let of = row.figures.as_ref()?;
        let key = |bytes: u64| or_dash((bytes > 0).then(|| bytes.to_string()));
        Some([
            format!("{}={}", row.setting.0, row.setting.1),
            row.case.system.clone(),
            rounded(of.setup_ms),
            rounded(of.prove_ms),
            rounded(of.verify_ms),
            rounded(of.batch_verify_ms),
            of.body_bytes.to_string(),
            key(of.proving_key_bytes),
            key(of.verifying_key_bytes),
            or_dash(of.peak_memory_bytes.map(|bytes| (bytes / 1_000_000).to_string())),
            of.security_bits.to_string(),
            or_dash(of.conjectured_security_bits.map(|bits| bits.to_string())),
            if of.trusted_setup { "trusted" } else { "none" }.into(),
        ])
    });
    let rows: Vec<_> = [HEADINGS.map(String::from)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |row: &[String; 13]| {
        let cell = |(column, text)| match column {
            0 | 1 => format!("{text:<0$}", width(column)),
            _ => format!("{text:>0$}", width(column)),
        };
        row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ")
    };
    [study.title.clone()].into_iter().chain(rows.iter().map(line)).chain([String::new()]).collect()
}
