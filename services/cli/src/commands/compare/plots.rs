//! Plots a study's figures as SVG.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::case::Figures;
use super::{Row, SWEEPS, Study};
use crate::failure::{Failure, Result};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = std::result::Result<(), DrawingAreaErrorKind<std::io::Error>>;
/// A quantity to plot: its name in file names, its axis label, and a function that gives its value.
type Measure = (&'static str, &'static str, fn(&Figures) -> f64);

const PROVE: Measure = ("prove", "time to prove, ms", |of| of.prove_ms);
const VERIFY: Measure = ("verify", "time to verify, ms", |of| of.verify_ms);
const SIZE: Measure = ("size", "proof, bytes", |of| of.body_bytes as f64);
const PROVEN: Measure = ("proven", "proven bits", |of| of.security_bits.into());
const CONJECTURED: Measure =
    ("conjectured", "conjectured bits", |of| of.conjectured_security_bits.unwrap_or(0).into());

/// The Okabe-Ito palette, whose colours are distinct for colour-blind readers.
const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
];
const FONT: &str = "sans-serif";

/// Returns the file name and the SVG text of each plot of a study.
pub(super) fn of(study: &Study) -> Result<Vec<(String, String)>> {
    match study.name {
        "mimc" => [PROVE, VERIFY, SIZE]
            .into_iter()
            .map(|measure| {
                Ok((
                    format!("mimc-{}.svg", measure.0),
                    svg((720, 440), |area| by_rounds(area, &study.rows, measure))?,
                ))
            })
            .collect(),
        "stark" => {
            Ok(vec![("stark-options.svg".into(), svg((1080, 900), |area| by_option(area, study))?)])
        }
        _ => Ok(Vec::new()),
    }
}

fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> Result<String> {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
    let drawn = area.fill(&WHITE).and_then(|()| draw(&area)).and_then(|()| area.present());
    drop(area);
    drawn.map(|()| text).map_err(|why| Failure::service(format!("cannot draw a plot: {why}")))
}

fn points<'a>(rows: impl Iterator<Item = &'a Row>, (.., value): Measure) -> Vec<(f64, f64)> {
    let mut points: Vec<_> = rows
        .filter_map(|row| Some((f64::from(row.setting.1), value(row.figures.as_ref()?))))
        .collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    points
}

fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)))
}

fn short(value: &f64) -> String {
    let (value, unit) = [(1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(size, _)| value >= size)
        .map_or((*value, ""), |(size, unit)| (value / size, unit));
    format!("{}{unit}", (value * 1e3).round() / 1e3)
}

/// Draws a line for each system, with both axes logarithmic.
fn by_rounds(area: &Area, rows: &[Row], measure: Measure) -> Drawn {
    let all = points(rows.iter(), measure);
    let (x, y) = (bounds(all.iter().map(|point| point.0)), bounds(all.iter().map(|point| point.1)));
    let rounds = (x.0 / 1.3..x.1 * 1.3)
        .log_scale()
        .with_key_points(all.iter().map(|point| point.0).collect());
    let (plot, legend) = area.split_horizontally(590);
    let mut chart = ChartBuilder::on(&plot)
        .caption(format!("A MiMC preimage: {}", measure.1), (FONT, 22))
        .margin(14)
        .x_label_area_size(46)
        .y_label_area_size(64)
        .build_cartesian_2d(rounds, (y.0 / 2.0..y.1 * 2.0).log_scale())?;
    let mut mesh = chart.configure_mesh();
    mesh.x_desc("rounds").y_desc(measure.1).label_style((FONT, 16)).light_line_style(TRANSPARENT);
    mesh.x_label_formatter(&|rounds| format!("{rounds:.0}")).y_label_formatter(&short).draw()?;

    for ((system, colour), place) in
        super::compared().zip(COLOURS.into_iter().cycle()).zip((70..).step_by(26))
    {
        let own = points(rows.iter().filter(|row| row.case.system == system.name), measure);
        chart.draw_series(LineSeries::new(own, colour.filled().stroke_width(2)).point_size(4))?;
        legend.draw(&Circle::new((6, place), 5, colour.filled()))?;
        legend.draw(&Text::new(system.name, (18, place - 6), (FONT, 17)))?;
    }
    Ok(())
}

/// Draws a grid with a column for each option and a row for each measure. The panels of a row share
/// one scale.
fn by_option(area: &Area, study: &Study) -> Drawn {
    let measures = [PROVE, SIZE, PROVEN, CONJECTURED];
    let panels =
        area.titled(&study.title, (FONT, 22))?.split_evenly((measures.len(), SWEEPS.len()));
    for (index, panel) in panels.iter().enumerate() {
        let (measure, (option, _)) = (measures[index / SWEEPS.len()], SWEEPS[index % SWEEPS.len()]);
        let (_, top) = bounds(points(study.rows.iter(), measure).iter().map(|point| point.1));
        let own = points(study.rows.iter().filter(|row| row.setting.0 == option), measure);
        let mut chart = ChartBuilder::on(panel)
            .margin(8)
            .x_label_area_size(42)
            .y_label_area_size(60)
            .build_cartesian_2d((0..own.len() - 1).into_segmented(), 0.0..top * 1.08)?;
        let value = |place: &SegmentValue<usize>| match place {
            SegmentValue::CenterOf(place) => {
                own.get(*place).map(|point| point.0.to_string()).unwrap_or_default()
            }
            _ => String::new(),
        };
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(option)
            .y_desc(measure.1)
            .label_style((FONT, 15))
            .light_line_style(TRANSPARENT)
            .disable_x_mesh();
        mesh.x_label_formatter(&value).y_labels(6).y_label_formatter(&short).draw()?;
        let bars = Histogram::vertical(&chart).style(COLOURS[2].filled()).margin(5);
        chart.draw_series(bars.data(own.iter().map(|point| point.1).enumerate()))?;
    }
    Ok(())
}
