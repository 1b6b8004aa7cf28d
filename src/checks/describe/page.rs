//! The layout of `describe`: labelled fields, headings and small tables, as `kubectl describe` has them.

use std::io::{self, Write};

use crate::checks::finding::{Finding, Step};
use crate::checks::report::{write_finding, write_step};
use crate::error::Origin;
use crate::output::escape::escape;
use crate::output::style::OutputStyle;
use crate::output::table::Table;

const LABEL_WIDTH: usize = 20;
const MOST_ROWS: usize = 20;

pub struct Page<'a> {
    pub out: &'a mut dyn Write,
    pub origin: &'a Origin,
    pub style: OutputStyle,
}

impl Page<'_> {
    pub fn heading(&mut self, title: &str) -> io::Result<()> {
        writeln!(self.out, "{title}:")
    }

    pub fn field(&mut self, label: &str, value: &str) -> io::Result<()> {
        let label = format!("{:LABEL_WIDTH$}", format!("{label}:"));
        let line = self
            .style
            .wrap(&label, &" ".repeat(LABEL_WIDTH), &escape(value));
        writeln!(self.out, "{line}")
    }

    /// Writes nothing if there is no value.
    pub fn optional(&mut self, label: &str, value: Option<impl AsRef<str>>) -> io::Result<()> {
        match value {
            Some(value) => self.field(label, value.as_ref()),
            None => Ok(()),
        }
    }

    pub fn rows<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: &[[String; N]],
    ) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut table = Table::default();
        table.row(header);
        for row in rows.iter().take(MOST_ROWS) {
            table.row(row);
        }
        for line in table.lines() {
            writeln!(self.out, "  {line}")?;
        }
        match rows.len().saturating_sub(MOST_ROWS) {
            0 => Ok(()),
            more => writeln!(self.out, "  ... and {more} more"),
        }
    }

    pub fn findings(&mut self, findings: &[Finding]) -> io::Result<()> {
        if !findings.is_empty() {
            self.heading("Findings")?;
        }
        for finding in findings {
            write_finding(
                self.out,
                finding,
                &finding
                    .beside_verdict
                    .clone()
                    .unwrap_or_else(|| finding.message()),
                "  ",
                self.style,
            )?;
        }
        Ok(())
    }

    pub fn next_steps(&mut self, steps: &[&Step]) -> io::Result<()> {
        self.heading("Next")?;
        for step in steps {
            write_step(self.out, &step.hint, self.origin, self.style)?;
        }
        Ok(())
    }
}
