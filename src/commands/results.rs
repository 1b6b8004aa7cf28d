//! Prints the Leases that a query finds in one source or in many, and says what is missing.

use std::collections::HashSet;

use crate::commands::report;
use crate::error::{Exit, Hint, Result};
use crate::facts::Source;
use crate::facts::fleet::{Answer, Fleet};
use crate::facts::query::{Found, Query};
use crate::model::judged::Judged;
use crate::output::column::Column;
use crate::output::listing::{ListOptions, ListShape};
use crate::ui::Ui;

/// What a command that lists Leases decides.
pub struct LeaseListing<'a> {
    pub query: &'a Query,
    pub options: &'a ListOptions,
    pub columns: &'static [Column],
    /// Completes "No ... found".
    pub subject: &'a str,
    /// Orders the Leases of all sources, unless `--sort-by` does.
    pub order: fn(&mut [&Judged]),
}

pub struct Printed {
    pub exit: Exit,
    pub leases: usize,
}

/// What one source found, and the hints to show under the table.
struct SourceResult<'a> {
    source: &'a Source,
    found: Found,
    hints: Vec<Hint>,
}

impl LeaseListing<'_> {
    /// `find` gives what the query finds in one source, and the hints to show under it.
    pub async fn print(
        &self,
        ui: &Ui,
        fleet: &Fleet,
        find: impl AsyncFn(&Source) -> Result<(Found, Vec<Hint>)>,
    ) -> Result<Printed> {
        let question = async |source: &Source| {
            let (mut found, hints) = find(source).await?;
            if let Some(context) = &source.origin.context {
                for judged in &mut found.leases {
                    judged.context = Some(context.clone());
                }
            }
            Ok((found, hints))
        };
        let mut answers = fleet.ask(question);
        let mut options = self.options.clone();
        let mut printed = Printed {
            exit: Exit::Done,
            leases: 0,
        };
        let mut searched = HashSet::new();
        let mut has_misses = false;
        loop {
            let batch = if options.prints_row_by_row() {
                answers.next_batch().await
            } else {
                answers.all().await
            };
            if batch.is_empty() {
                break;
            }
            let (parts, failed) = report_failures(ui, batch);
            for SourceResult { source, found, .. } in &parts {
                report::unseen_holders(&ui.about(&source.origin), source, found);
            }
            let leases: usize = parts.iter().map(|part| part.found.leases.len()).sum();
            if leases > 0 || (!parts.is_empty() && searched.is_empty()) {
                self.print_leases(ui, fleet, &parts, &options)?;
                // Rows that come later continue the table, as with kubectl get --watch.
                options.no_headers |= leases > 0 || !options.is_table();
            }
            for part in &parts {
                printed.exit = printed.exit.max(self.print_notes(ui, part));
                searched.insert(part.found.namespace.clone());
                has_misses |= !part.found.misses.is_empty();
            }
            printed.exit = printed.exit.max(failed);
            printed.leases += leases;
        }
        if printed.leases == 0 && !searched.is_empty() && !has_misses {
            self.say_none_found(ui, fleet, &searched, printed.exit);
        }
        Ok(printed)
    }

    fn print_leases(
        &self,
        ui: &Ui,
        fleet: &Fleet,
        parts: &[SourceResult],
        options: &ListOptions,
    ) -> Result<()> {
        let mut leases: Vec<&Judged> = parts.iter().flat_map(|part| &part.found.leases).collect();
        (self.order)(&mut leases);
        let is_overview =
            |part: &SourceResult| self.query.is_overview(part.found.namespace.as_deref());
        let is_everywhere = parts.iter().all(|part| part.found.namespace.is_none());
        let spans_namespaces = leases
            .windows(2)
            .any(|pair| pair[0].lease.key.namespace != pair[1].lease.key.namespace);
        // Saved output of many contexts names them too.
        let contexts = fleet.names_contexts() || leases.iter().any(|it| it.context.is_some());
        let shape = ListShape {
            columns: self.columns,
            contexts,
            // Each context has its own namespace, and the columns are chosen before all have answered.
            namespaces: contexts
                || is_everywhere
                || spans_namespaces
                || parts.iter().any(has_lease_elsewhere),
            single: !contexts && parts.iter().all(|part| part.found.is_single),
            may_fold: parts.iter().all(is_overview),
        };
        if shape.single && parts.iter().any(|part| !part.found.misses.is_empty()) {
            return Ok(());
        }
        let mut rendered = Ok(());
        ui.print(|out| match options.write(out, leases, &shape, ui.style()) {
            Ok(written) => written,
            Err(error) => {
                rendered = Err(error);
                Ok(())
            }
        })?;
        rendered
    }

    fn print_notes(&self, ui: &Ui, part: &SourceResult) -> Exit {
        let ui = ui.about(&part.source.origin);
        let exit = report::gaps(&ui, part.source, self.query, &part.found);
        if !part.hints.is_empty() {
            report::remind_of_cluster(&ui, part.source);
        }
        for hint in &part.hints {
            ui.hint(hint, &part.source.origin);
        }
        exit
    }

    /// `searched` holds the namespace that each source looked in; `None` is all of them.
    fn say_none_found(
        &self,
        ui: &Ui,
        fleet: &Fleet,
        searched: &HashSet<Option<String>>,
        exit: Exit,
    ) {
        if !self.options.is_table() || self.query.ignore_not_found {
            return;
        }
        let namespace = searched.iter().flatten().next().map(String::as_str);
        if !fleet.names_contexts() {
            if exit != Exit::Done {
                return ui.say(&format!(
                    "No {} found in the part that could be read.",
                    self.subject
                ));
            }
            return report::nothing_found(ui, self.query, namespace, self.subject);
        }
        let namespaces = match namespace {
            None => String::new(),
            Some(only) if searched.len() == 1 => format!("namespace {only} of "),
            Some(_) => "the namespaces of ".to_owned(),
        };
        let contexts = if exit == Exit::Done {
            "these contexts"
        } else {
            "the contexts that answered"
        };
        ui.say(&format!(
            "No {} found in {namespaces}{contexts}.",
            self.subject
        ));
        if namespace.is_some() {
            ui.tip("add -A to look in all namespaces");
        }
    }
}

/// A workload's Lease need not be in the namespace that `-n` gave.
fn has_lease_elsewhere(SourceResult { found, .. }: &SourceResult) -> bool {
    let mut namespaces = found.leases.iter().map(|it| &it.lease.key.namespace);
    !found.targets.is_empty() && namespaces.any(|it| Some(it) != found.namespace.as_ref())
}

/// Reports the sources that failed, and gives the others with the exit code that follows.
fn report_failures<'a>(
    ui: &Ui,
    answers: Vec<Answer<'a, (Found, Vec<Hint>)>>,
) -> (Vec<SourceResult<'a>>, Exit) {
    let mut parts = Vec::new();
    let mut exit = Exit::Done;
    for Answer { origin, result } in answers {
        match result {
            Ok((source, (found, hints))) => parts.push(SourceResult {
                source,
                found,
                hints,
            }),
            Err(error) => exit = exit.max(ui.about(origin).report(&error, origin)),
        }
    }
    (parts, exit)
}
