//! What the user does not want to hear about: `--ignore`, and the annotation `kubectl-lease/ignore`.

use std::str::FromStr;

use strum::VariantArray;
use wildmatch::WildMatch;

use crate::diagnosis::finding::Check;
use crate::model::record::{Key, Lease};

const ANNOTATION: &str = "kubectl-lease/ignore";

/// The default ignores nothing, not even a Lease with the annotation.
#[derive(Clone, Debug, Default)]
pub struct Ignore {
    patterns: Vec<IgnorePattern>,
    obeys_annotation: bool,
}

#[derive(Clone, Debug)]
pub enum IgnorePattern {
    Checks(Vec<Check>),
    Leases {
        namespace: WildMatch,
        name: WildMatch,
    },
}

/// The text is not `NAMESPACE/NAME`, and fits no check.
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
            });
        }
        let glob = WildMatch::new(text);
        let mut checks = Check::VARIANTS.to_vec();
        checks.retain(|check| glob.matches(check.into()));
        if checks.is_empty() {
            return Err(NoSuchPattern);
        }
        Ok(Self::Checks(checks))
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

    pub fn hides_check(&self, check: Check) -> bool {
        self.patterns.iter().any(
            |pattern| matches!(pattern, IgnorePattern::Checks(checks) if checks.contains(&check)),
        )
    }

    pub fn names(&self, key: &Key) -> bool {
        self.patterns.iter().any(|pattern| match pattern {
            IgnorePattern::Checks(_) => false,
            IgnorePattern::Leases { namespace, name } => {
                namespace.matches(&key.namespace) && name.matches(&key.name)
            }
        })
    }

    /// Whether this Lease is left out of every check.
    pub fn hides_lease(&self, lease: &Lease) -> bool {
        self.names(&lease.key) || self.annotated_checks(lease).len() == Check::VARIANTS.len()
    }

    /// Whether only a diagnosis can tell if this Lease is ignored.
    pub fn depends_on_check(&self, lease: &Lease) -> bool {
        !self.hides_lease(lease)
            && Check::VARIANTS
                .iter()
                .any(|check| self.hides(*check, lease))
    }

    pub fn hides(&self, check: Check, lease: &Lease) -> bool {
        self.hides_check(check)
            || self.hides_lease(lease)
            || self.annotated_checks(lease).contains(&check)
    }

    /// The value is `false`, a list of checks, or anything else, such as `true` or a reason, for all of them.
    fn annotated_checks(&self, lease: &Lease) -> Vec<Check> {
        let Some(value) = lease.annotations.get(ANNOTATION) else {
            return Vec::new();
        };
        if !self.obeys_annotation || value.trim().eq_ignore_ascii_case("false") {
            return Vec::new();
        }
        let names = value.split(',').map(str::trim);
        if !names.clone().any(resembles_a_check) {
            return Check::VARIANTS.to_vec();
        }
        names.filter_map(|name| name.parse().ok()).collect()
    }
}

/// A misspelt check must not pass for a reason, which would hide every check.
fn resembles_a_check(text: &str) -> bool {
    const MOST_TYPOS: usize = 2;
    let text = text.to_lowercase();
    let is_near = |check: &Check| strsim::damerau_levenshtein(&text, check.into()) <= MOST_TYPOS;
    Check::VARIANTS.iter().any(is_near)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::lease;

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
            let found = ignore.map(|ignore| ignore.hides(Check::DeadHolder, &lease("a", 15, 0)));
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
            ("flapping, for now", false),
            ("flaping, dead-holder", true),
            ("False", false),
        ] {
            let mut lease = lease("a", 15, 0);
            lease.annotations.insert(ANNOTATION.into(), value.into());
            let ignore = Ignore::with(Vec::new());
            assert_eq!(ignore.hides(Check::DeadHolder, &lease), hides, "{value}");
            assert!(!Ignore::default().hides(Check::DeadHolder, &lease));
        }
    }
}
