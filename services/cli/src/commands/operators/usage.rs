//! `tenants usage`: the ledger as a table, as JSON or as CSV.

use std::collections::BTreeMap;

use proofmill_jobs::{Amounts, DailyUsage, Day, Fill, Ledger, Storage};
use serde_json::{Map, Value, json};

use super::tenants::{present_json, present_rows};
use crate::args::UsageReport;
use crate::failure::{Failure, Result};
use crate::output::{Output, merged, printable, table, write_to};

const FIELDS: [&str; 7] = [
    "jobs_succeeded",
    "jobs_failed",
    "jobs_cancelled",
    "cpu_seconds",
    "gpu_seconds",
    "proof_bytes",
    "verifications",
];

pub(super) async fn print(
    storage: &Storage,
    fill: &Fill,
    report: &UsageReport,
    output: Output,
) -> Result<()> {
    let days = [report.since.unwrap_or(Day::MIN), report.until.unwrap_or(Day::MAX)];
    if days[0] > days[1] {
        return Err(Failure::input("--until is before --since"));
    }
    if report.csv && output.json {
        return Err(Failure::input("give --csv or --json, not both"));
    }
    let tenants = match &report.name {
        Some(name) => vec![storage.tenants.get(name).await?],
        None => storage.tenants.list().await?,
    };
    if report.csv {
        print_csv_row(
            ["tenant", "day", "circuit_name"].into_iter().chain(FIELDS).map(String::from),
        )?;
        for tenant in &tenants {
            read(&storage.ledger, &tenant.name, days)
                .await?
                .into_iter()
                .try_for_each(print_csv_line)?;
        }
        return Ok(());
    }

    let (mut objects, mut lines, mut totals) = (Vec::new(), Vec::new(), BTreeMap::new());
    for tenant in &tenants {
        let (mut total, mut by_circuit) = (Amounts::default(), BTreeMap::<_, Amounts>::new());
        for line in read(&storage.ledger, &tenant.name, days).await? {
            total += line.amounts;
            *by_circuit.entry(line.circuit_name).or_default() += line.amounts;
        }
        let circuit_json = |(name, amounts): (&String, &Amounts)| {
            merged([json!({ "circuit_name": name }), amounts_json(amounts)])
        };
        let own = json!({
            "removed": tenant.is_removed,
            "since": report.since.map(|day| day.to_string()),
            "until": report.until.map(|day| day.to_string()),
            "circuits": by_circuit.iter().map(circuit_json).collect::<Value>(),
        });
        objects.push(merged([present_json(tenant, fill), merged([amounts_json(&total), own])]));
        totals.insert(
            format!("{}{}", tenant.name, if tenant.is_removed { " (removed)" } else { "" }),
            total,
        );
        if report.name.is_some() {
            lines = [
                present_rows(tenant, fill),
                vec![String::new()],
                amounts_table("CIRCUIT", by_circuit),
            ]
            .concat();
        }
    }
    if report.name.is_none() {
        lines = amounts_table("TENANT", totals);
    }
    let first = report.since.map_or("the ledger's start".into(), |day| day.to_string());
    let last = report.until.map_or("now".into(), |day| format!("the end of {day}"));
    lines.push(format!("Usage from {first} to {last}. Days are in UTC."));
    output.print_all(objects, &lines)
}

/// One statement reads all the lines, so that a fold cannot move any between two pages.
async fn read(
    ledger: &Ledger,
    tenant: &str,
    [first_day, last_day]: [Day; 2],
) -> Result<Vec<DailyUsage>> {
    Ok(ledger.read(tenant, (first_day, ""), last_day, u32::MAX).await?)
}

/// The values of [`FIELDS`].
fn values(amounts: &Amounts) -> [Value; 7] {
    [
        amounts.jobs_succeeded.into(),
        amounts.jobs_failed.into(),
        amounts.jobs_cancelled.into(),
        (amounts.compute.cpu.as_micros() as f64 / 1e6).into(),
        (amounts.compute.gpu.as_micros() as f64 / 1e6).into(),
        amounts.proof_bytes.into(),
        amounts.verifications.into(),
    ]
}

fn amounts_json(amounts: &Amounts) -> Value {
    Map::from_iter(FIELDS.map(String::from).into_iter().zip(values(amounts))).into()
}

/// Writes a number with no exponent, and seconds with this many decimals.
fn cells(amounts: &Amounts, decimals: usize) -> [String; 7] {
    values(amounts).map(|value| match value.as_f64().filter(|_| value.is_f64()) {
        Some(seconds) => format!("{seconds:.decimals$}"),
        None => value.to_string(),
    })
}

fn amounts_table(heading: &str, rows: BTreeMap<String, Amounts>) -> Vec<String> {
    let mut total = Amounts::default();
    rows.values().for_each(|&amounts| total += amounts);
    let rows = rows.into_iter().chain([("(total)".into(), total)]).map(|(name, amounts)| {
        let [succeeded, failed, cancelled, cpu, gpu, bytes, verified] = cells(&amounts, 3);
        [name, succeeded, failed, cancelled, cpu, gpu, bytes, verified]
    });
    let headings = [
        heading,
        "SUCCEEDED",
        "FAILED",
        "CANCELLED",
        "CPU SECONDS",
        "GPU SECONDS",
        "PROOF BYTES",
        "VERIFICATIONS",
    ];
    table(headings, rows)
}

fn print_csv_line(DailyUsage { tenant, day, circuit_name, amounts }: DailyUsage) -> Result<()> {
    let names = [as_text(&tenant), day.to_string(), as_text(&circuit_name)];
    print_csv_row(names.into_iter().chain(cells(&amounts, 6)))
}

/// Keeps a spreadsheet from taking a name for a formula.
fn as_text(name: &str) -> String {
    let name = printable(name);
    if name.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name }
}

fn print_csv_row(cells: impl Iterator<Item = String>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells).expect("a vector takes every write");
    write_to(&mut std::io::stdout(), &writer.into_inner().expect("a vector takes every write"))
}
