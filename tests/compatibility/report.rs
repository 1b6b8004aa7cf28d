//! The tables on standard output, and what went wrong on standard error.

use std::process::ExitCode;

#[derive(Default)]
pub struct Report {
    problems: Vec<String>,
}

impl Report {
    /// Prints a Markdown table. `header` has its columns between bars.
    pub fn table(&mut self, header: &str, rows: &[Vec<String>]) {
        self.require(!rows.is_empty(), "--only matches no row");
        println!("\n| {header} |");
        println!("|{}", "---|".repeat(header.split('|').count()));
        for row in rows {
            println!("| {} |", row.join(" | "));
        }
    }

    /// The run fails with `problem` unless `holds`.
    pub fn require(&mut self, holds: bool, problem: &str) {
        if !holds {
            self.problems.push(problem.to_owned());
        }
    }

    pub fn finish(self) -> ExitCode {
        for problem in &self.problems {
            eprintln!("error: {problem}");
        }
        if self.problems.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some((values[(values.len() - 1) / 2] + upper) / 2.0)
}

pub fn seconds(value: Option<f64>) -> String {
    value.map_or("-".to_owned(), |value| format!("{value:.1} s"))
}
