//! The flags that choose how results are printed.

use crate::output::listing::{Format, ListOptions, SortKey};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// wide, name, json, yaml, jsonpath=TEMPLATE or custom-columns=SPEC
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Leave out the table's header
    #[arg(long)]
    no_headers: bool,
    /// Add a column of labels
    #[arg(long)]
    show_labels: bool,
    /// Add a column for each of these labels
    #[arg(short = 'L', long, value_name = "LIST", value_delimiter = ',')]
    label_columns: Vec<String>,
    /// Keep managedFields in JSON and YAML
    #[arg(long)]
    show_managed_fields: bool,
    /// A column's name, or a field path such as .spec.renewTime
    #[arg(long, value_name = "KEY")]
    sort_by: Option<SortKey>,
}

impl OutputFlags {
    pub fn options(&self) -> ListOptions {
        ListOptions {
            format: self.output.clone(),
            no_headers: self.no_headers,
            show_labels: self.show_labels,
            label_columns: self.label_columns.clone(),
            show_managed_fields: self.show_managed_fields,
            sort_by: self.sort_by.clone(),
        }
    }
}

/// `-o` for a command whose only other format is text.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum JsonOnly {
    Json,
}
