//! Why `prune` keeps a Lease, and its totals.

use std::collections::BTreeMap;

use crate::error::{Hint, Subcommand};
use crate::facts::query::Query;
use crate::model::annotations;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::time::{DAY, age};
use crate::output::advice;
use crate::output::election::holder_status;
use crate::recovery::outcome::report::{OutcomeKind, Report};
use crate::recovery::prune::{Kept, KeptKind};

/// What became of the Leases that were to be deleted.
#[derive(Clone, Copy)]
pub struct Deletions {
    pub planned: usize,
    /// In a dry run, those that would be deleted.
    pub done: usize,
    /// Those whose delete may or may not have been applied.
    pub in_doubt: usize,
    pub is_dry_run: bool,
}

pub fn kept(judged: &Judged, kept: &Kept) -> Report {
    let system = judged.verdict.system_name();
    let reason = match kept {
        Kept::Awaited { workload, pods } => {
            let of = workload
                .as_ref()
                .map(|id| format!(" of {id}"))
                .unwrap_or_default();
            match pods {
                1 => format!("is waited for by 1 Pod{of}"),
                _ => format!("is waited for by {pods} Pods{of}"),
            }
        }
        Kept::InUse(Some(workload)) => format!("may be used by {workload}"),
        Kept::InUse(None) => "may be used by Pods that are named like its holder".to_owned(),
        Kept::HolderExists(holder) | Kept::HolderUnknown(Some(holder)) => {
            format!("may still have its holder: {}", holder_status(holder))
        }
        Kept::HolderUnknown(None) => "has no holder that can be looked up".to_owned(),
        Kept::CandidatesUnseen => "may have candidates, which could not be looked up".to_owned(),
        Kept::Protected => "is protected".to_owned(),
        Kept::Ignored => format!("has the annotation {}", annotations::IGNORE),
        Kept::NeverRenewed => format!("belongs to {}", system.unwrap_or("a heartbeat")),
        Kept::Managed(mark) => format!("is managed by another tool ({mark})"),
        Kept::Owned(owner) => {
            format!(
                "is owned by {} {}, which exists or cannot be read",
                owner.kind, owner.name
            )
        }
        Kept::NamedByRole(role) => format!(
            "is named by {} {}, whose controller may be unable to create it again",
            role.kind, role.name
        ),
        Kept::RolesUnseen => "may be named by a Role, and Roles could not be listed".to_owned(),
    };
    Report::new(judged, OutcomeKind::Skipped, reason)
}

/// The last line, and for each kind of Lease that was kept, its count and a command for the first of them.
pub fn totals(deletions: Deletions, kept: &[(Judged, Kept)]) -> (String, Vec<Hint>) {
    let Deletions {
        planned,
        done,
        in_doubt,
        ..
    } = deletions;
    let deleted = match (deletions.is_dry_run, done) {
        (true, _) => format!("{} would be deleted", leases(done)),
        (false, 0) if in_doubt > 0 => format!("{} may have been deleted", leases(in_doubt)),
        (false, _) if in_doubt > 0 => format!(
            "{} deleted, and {in_doubt} more may have been",
            leases(done)
        ),
        (false, 0) => "Nothing was deleted".to_owned(),
        (false, _) => format!("{} deleted", leases(done)),
    };
    let mut line = format!("{deleted}; {} kept", kept.len());
    if planned > done + in_doubt {
        line += &format!(
            ", and {} of the leftovers still there",
            planned - done - in_doubt
        );
    }
    let mut kinds: BTreeMap<KeptKind, Vec<&Key>> = BTreeMap::new();
    for (judged, reason) in kept {
        kinds
            .entry(reason.into())
            .or_default()
            .push(&judged.lease.key);
    }
    let hints = kinds
        .into_iter()
        .map(|(kind, keys)| about_kind(kind, &keys));
    (line + ".", hints.collect())
}

/// For the old Free Leases that a run did not consider. `namespace` is where `query` looked for them.
pub fn free_not_considered(count: usize, query: &Query, namespace: Option<&str>) -> Hint {
    let least_age = query.filter.older_than.unwrap_or(DAY);
    let mut words: Vec<String> = query.names.iter().map(ToString::to_string).collect();
    match namespace {
        Some(namespace) => words.extend(["-n".to_owned(), namespace.to_owned()]),
        None => words.push("-A".to_owned()),
    }
    let types: Vec<String> = query.filter.types.iter().map(ToString::to_string).collect();
    for (flag, value) in [
        ("selector", &query.label_selector),
        ("field-selector", &query.field_selector),
        ("type", &types.join(",")),
    ] {
        if !value.is_empty() {
            words.push(format!("--{flag}={value}"));
        }
    }
    if least_age != DAY {
        words.push(format!("--older-than={least_age}s"));
    }
    words.push("--state=Free".to_owned());
    let text = format!(
        "not considered: {} that nobody has held for {} or more. To delete those that no workload uses",
        leases(count),
        age(least_age)
    );
    Hint::plugin(text, Subcommand::Prune, words.iter().map(String::as_str))
}

fn about_kind(kind: KeptKind, keys: &[&Key]) -> Hint {
    let first = keys[0];
    let which = if keys.len() == 1 { "it" } else { "the first" };
    let text = |why: &str, what: String| format!("{} kept because {why}. To {what}", keys.len());
    let describe = |why| advice::describe(&text(why, format!("look at {which}")), first);
    let delete = |why| {
        advice::release(
            text(why, format!("delete {which} anyway")),
            first,
            &["--delete"],
        )
    };
    let rights = |why| {
        let text = text(why, "see your rights".to_owned());
        Hint::kubectl(text, ["auth", "can-i", "--list", "-n", &first.namespace])
    };
    match kind {
        KeptKind::Awaited => {
            let text = text("Pods are waiting", format!("free {which} for them"));
            advice::release(text, first, &[])
        }
        KeptKind::InUse => delete("a workload may take the Lease again"),
        KeptKind::HolderExists => describe("the holder still exists"),
        KeptKind::HolderUnknown => describe("the holder is not known to be gone"),
        KeptKind::CandidatesUnseen => rights("Pods or workloads could not be listed"),
        KeptKind::Protected => describe("of a protection"),
        KeptKind::Ignored => delete("an annotation says to ignore the Lease"),
        KeptKind::NeverRenewed => describe("its system does not renew it"),
        KeptKind::Managed => delete("a deployment tool would put the Lease back"),
        KeptKind::Owned => delete("an owner may exist"),
        KeptKind::NamedByRole => delete("a Role names the Lease"),
        KeptKind::RolesUnseen => rights("Roles could not be listed"),
    }
}

fn leases(count: usize) -> String {
    match count {
        1 => "1 Lease".to_owned(),
        _ => format!("{count} Leases"),
    }
}
