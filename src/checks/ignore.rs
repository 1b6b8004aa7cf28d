//! What the user does not want to hear about: `--ignore`, and the annotation `kubectl-lease/ignore`.

use std::str::FromStr;

use wildmatch::WildMatch;

use crate::checks::finding::Finding;
use crate::checks::{self, api_slow, risks};
use crate::model::annotations;
use crate::model::judged::Judged;
use crate::model::record::{Key, Lease};
use crate::model::workload::{WorkloadId, WorkloadKind};

/// The default ignores nothing, not even a Lease with the annotation.
#[derive(Clone, Debug, Default)]
pub struct Ignore {
    patterns: Vec<IgnorePattern>,
    obeys_annotation: bool,
}

#[derive(Clone, Debug)]
pub enum IgnorePattern {
    Checks(WildMatch),
    Leases {
        namespace: WildMatch,
        name: WildMatch,
        /// `deploy/x` also means the Leases of that workload, in any namespace.
        workload: Option<WorkloadKind>,
    },
}

/// The text is neither `NAMESPACE/NAME` nor `KIND/NAME`, and fits none of the names that can be ignored.
#[derive(Debug)]
pub struct NoSuchPattern;

impl FromStr for IgnorePattern {
    type Err = NoSuchPattern;

    fn from_str(text: &str) -> Result<Self, NoSuchPattern> {
        if let Some((namespace, name)) = text.split_once('/') {
            if namespace.is_empty() || name.is_empty() || name.contains('/') {
                return Err(NoSuchPattern);
            }
            return Ok(Self::Leases {
                namespace: WildMatch::new(namespace),
                name: WildMatch::new(name),
                workload: WorkloadKind::from_word(namespace),
            });
        }
        let glob = WildMatch::new(text);
        if !names().any(|check| glob.matches(check)) {
            return Err(NoSuchPattern);
        }
        Ok(Self::Checks(glob))
    }
}

impl Ignore {
    /// Ignores what the patterns name, and what annotations ask for.
    pub fn with(patterns: Vec<IgnorePattern>) -> Self {
        Self {
            patterns,
            obeys_annotation: true,
        }
    }

    /// Takes the ignored Leases out of a finding, and says whether anything is left of it.
    pub fn keeps<'a>(
        &self,
        finding: &mut Finding,
        lease_of: impl Fn(&Key) -> Option<&'a Judged>,
    ) -> bool {
        let check = finding.check;
        // A slow API server is a problem whichever Leases it affects.
        let stands_alone = finding.leases.is_empty() || finding.is(&api_slow::CHECK);
        let is_kept = |key: &Key| match lease_of(key) {
            Some(judged) => !self.hides(check, judged),
            None => !self.names(key),
        };
        finding.leases.retain(is_kept);
        finding.explains.retain(is_kept);
        let is_of_ignored_workload = finding
            .workload
            .as_ref()
            .is_some_and(|id| self.names_workload(id));
        !self.hides_check(check)
            && !is_of_ignored_workload
            && (stands_alone || !finding.leases.is_empty())
    }

    pub fn hides_check(&self, check: &str) -> bool {
        let mut patterns = self.patterns.iter();
        patterns
            .any(|pattern| matches!(pattern, IgnorePattern::Checks(glob) if glob.matches(check)))
    }

    /// Whether this Lease is left out of every check.
    pub fn hides_lease(&self, judged: &Judged) -> bool {
        self.names(&judged.lease.key)
            || judged
                .workload
                .as_ref()
                .is_some_and(|it| self.names_workload(&it.id))
            || self.annotated(&judged.lease) == Annotated::Everything
    }

    /// Whether only a diagnosis can tell if this Lease is ignored.
    pub fn depends_on_check(&self, judged: &Judged) -> bool {
        !self.hides_lease(judged) && checks::names().any(|check| self.hides(check, judged))
    }

    pub fn hides(&self, check: &str, judged: &Judged) -> bool {
        self.hides_check(check)
            || self.hides_lease(judged)
            || matches!(self.annotated(&judged.lease), Annotated::Checks(names) if names.contains(&check))
    }

    pub fn has_workloads(&self) -> bool {
        let mut patterns = self.patterns.iter();
        patterns.any(|pattern| {
            matches!(
                pattern,
                IgnorePattern::Leases {
                    workload: Some(_),
                    ..
                }
            )
        })
    }

    fn names(&self, key: &Key) -> bool {
        self.patterns.iter().any(|pattern| match pattern {
            IgnorePattern::Checks(_) => false,
            IgnorePattern::Leases {
                namespace, name, ..
            } => namespace.matches(&key.namespace) && name.matches(&key.name),
        })
    }

    fn names_workload(&self, id: &WorkloadId) -> bool {
        self.patterns.iter().any(|pattern| match pattern {
            IgnorePattern::Leases {
                name,
                workload: Some(kind),
                ..
            } => id.known_kind() == Some(*kind) && name.matches(&id.name),
            _ => false,
        })
    }

    fn annotated<'a>(&self, lease: &'a Lease) -> Annotated<'a> {
        let value = lease.annotations.get(annotations::IGNORE);
        let Some(value) =
            value.filter(|it| self.obeys_annotation && !it.trim().eq_ignore_ascii_case("false"))
        else {
            return Annotated::Checks(Vec::new());
        };
        let names: Vec<&str> = value.split(',').map(str::trim).collect();
        if names.iter().any(|name| resembles_a_check(name)) {
            Annotated::Checks(names)
        } else {
            Annotated::Everything
        }
    }
}

/// The annotation's value is `false`, a list of checks, or anything else, such as `true` or a reason, for all of them.
#[derive(PartialEq)]
enum Annotated<'a> {
    Checks(Vec<&'a str>),
    Everything,
}

/// The checks and the risks. One annotation serves both, so each command knows the other's names.
pub fn names() -> impl Iterator<Item = &'static str> {
    let risks = risks::ALL.iter().map(|risk| risk.name);
    checks::names().chain(risks.filter(|risk| checks::names().all(|check| check != *risk)))
}

/// A misspelt check must not pass for a reason, which would hide every check.
fn resembles_a_check(text: &str) -> bool {
    const MOST_TYPOS: usize = 2;
    let text = text.to_lowercase();
    names().any(|check| strsim::damerau_levenshtein(&text, check) <= MOST_TYPOS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{judged, lease};

    #[test]
    fn a_pattern_names_checks_or_leases() {
        for (text, hides) in [
            ("dead-holder", Some(true)),
            ("*-holder", Some(true)),
            ("flapping", Some(false)),
            ("apps/lock", Some(true)),
            ("*/l?ck", Some(true)),
            ("other/*", Some(false)),
            ("lock", None),
            ("apps/", None),
            ("a/b/c", None),
            ("", None),
        ] {
            let ignore = text.parse().ok().map(|pattern| Ignore::with(vec![pattern]));
            let found =
                ignore.map(|ignore| ignore.hides("dead-holder", &judged(lease("a", 15, 0))));
            assert_eq!(found, hides, "{text}");
        }
    }

    #[test]
    fn the_annotation_hides_every_check_unless_it_lists_some() {
        for (value, hides) in [
            ("true", true),
            ("", true),
            ("kept until the migration", true),
            ("flapping, dead-holder", true),
            ("flapping", false),
            ("flaping", false),
            ("no-standby", false),
            ("flapping, for now", false),
            ("flaping, dead-holder", true),
            ("False", false),
        ] {
            let mut lease = lease("a", 15, 0);
            lease
                .annotations
                .insert(annotations::IGNORE.into(), value.into());
            let (ignore, lease) = (Ignore::with(Vec::new()), judged(lease));
            assert_eq!(ignore.hides("dead-holder", &lease), hides, "{value}");
            assert!(!Ignore::default().hides("dead-holder", &lease));
        }
    }
}
