//! Commands with their stdout, stderr and exit code, compared with a stored copy.

use std::fmt::Write;

use crate::prelude::*;
use lab::plugin;
use lab::processes::Workspace;

/// What differs from one run against the lab to the next.
const LAB_FILTERS: [(&str, &str); 3] = [
    (r"127\.0\.0\.1:\d+", "127.0.0.1:[PORT]"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?Z?", "[TIME]"),
    (r"\b\d\d:\d\d:\d\d(\.\d+)?", "[TIME]"),
];

#[derive(Default)]
pub struct Transcript {
    text: String,
    filters: Vec<(String, String)>,
}

impl Transcript {
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs the plugin in `tests/fixtures`, with no cluster.
    #[track_caller]
    pub fn run(self, line: &str) -> Self {
        self.run_with_input(line, "")
    }

    #[track_caller]
    pub fn run_with_input(self, line: &str, input: &str) -> Self {
        let workspace = Workspace::new();
        let mut command = workspace.command(plugin::binary(), line);
        command.current_dir(plugin::repository().join("tests/fixtures"));
        let output = workspace
            .spawn_with_input(&mut command, input.as_bytes())
            .finish();
        self.hide_folder(&workspace).add(line, &output)
    }

    /// Runs the plugin in a namespace of the lab. Give the namespace a fixed name, as tables are padded to fit it.
    #[track_caller]
    pub fn run_in(self, ns: &Namespace, line: &str) -> Self {
        self.in_lab(ns.lab).add(line, &ns.run(line))
    }

    /// Hides the lab's port and folder, and all times.
    pub fn in_lab(mut self, lab: &Lab) -> Self {
        for (pattern, replacement) in LAB_FILTERS {
            self = self.filter(pattern, replacement);
        }
        self.hide_folder(&lab.workspace)
    }

    /// Adds a run that the test made itself.
    pub fn add(mut self, line: &str, output: &Output) -> Self {
        writeln!(self.text, "$ kubectl lease {line}").unwrap();
        for (name, text) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
            if !text.is_empty() {
                write!(self.text, "--- {name}\n{text}").unwrap();
            }
        }
        match output.code {
            Some(code) => writeln!(self.text, "--- exit {code}\n").unwrap(),
            None => writeln!(self.text, "--- killed\n").unwrap(),
        }
        self
    }

    /// Replaces each match of a regular expression, in the whole transcript.
    pub fn filter(mut self, pattern: &str, replacement: &str) -> Self {
        let filter = (pattern.to_owned(), replacement.to_owned());
        if !self.filters.contains(&filter) {
            self.filters.push(filter);
        }
        self
    }

    fn hide_folder(self, workspace: &Workspace) -> Self {
        let folder = workspace.folder.display().to_string();
        self.filter(&regex::escape(&folder), "[HOME]")
    }

    /// Compares the transcript with `expected/NAME.snap`.
    #[track_caller]
    pub fn check(self, name: &str) {
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path("expected");
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        for (pattern, replacement) in &self.filters {
            settings.add_filter(pattern, replacement.as_str());
        }
        settings.bind(|| insta::assert_snapshot!(name, self.text));
    }
}
