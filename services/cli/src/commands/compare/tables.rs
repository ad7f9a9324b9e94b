//! Formats a study's figures as text: rounded in a table, and unrounded in CSV.

use comfy_table::{CellAlignment, Table, presets};
use serde_json::Value;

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

pub(super) fn csv(study: &Study) -> csv::Result<Vec<u8>> {
    let field = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => value.to_string(),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS)?;
    for object in study.rows.iter().map(|row| row.object()) {
        writer.write_record(COLUMNS.map(|name| field(&object[name])))?;
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}

/// Rounds to three significant digits, but keeps every digit before the point.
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
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(HEADINGS).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < 2 {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    let lines = table.lines().map(|line| line.trim_end().into());
    [study.title.clone()].into_iter().chain(lines).chain([String::new()]).collect()
}
