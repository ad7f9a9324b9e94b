//! The figures of several rounds.

use proofmill_tests::median;

struct Row {
    name: &'static str,
    /// The rows that this one is compared with.
    against: Vec<&'static str>,
    /// One figure for each round.
    figures: Vec<f64>,
}

#[derive(Default)]
pub(crate) struct Table(Vec<Row>);

impl Table {
    pub(crate) fn add(&mut self, name: &'static str, against: Option<&'static str>, figure: f64) {
        self.add_against_all(name, against.as_slice(), figure);
    }

    pub(crate) fn add_against_all(
        &mut self,
        name: &'static str,
        against: &[&'static str],
        figure: f64,
    ) {
        match self.0.iter_mut().find(|row| row.name == name) {
            Some(row) => row.figures.push(figure),
            None => self.0.push(Row { name, against: against.into(), figures: vec![figure] }),
        }
    }

    /// Prints the medians, and the median ratios to other rows.
    pub(crate) fn print(&self, title: &str) {
        println!("\n{title}");
        for Row { name, against, figures } in &self.0 {
            let ratios = self.0.iter().filter(|other| against.contains(&other.name)).map(|other| {
                let ratios = figures.iter().zip(&other.figures).map(|(ours, theirs)| ours / theirs);
                format!("{:.2} times {}", median(ratios.collect()), other.name)
            });
            println!(
                "{name:<44}{:>10.3}  {}",
                median(figures.clone()),
                ratios.collect::<Vec<_>>().join(", ")
            );
        }
    }
}
