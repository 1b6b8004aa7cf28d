//! A reservation: until a deadline, only one chosen candidate may take the Lease.
//!
//! The Lease carries it, and the admission policy of `manifest failover-policy` enforces it. A policy
//! stays installed while the plugin is upgraded, so this format cannot change:
//!
//! ```yaml
//! labels:
//!   kubectl-lease/reserved: "true"
//! annotations:
//!   kubectl-lease/reserved: cp-3 until 2026-01-31T12:00:15Z
//! ```

use crate::model::record::{Labels, Lease};
use crate::model::time::{MINUTE, Time};

/// The name of both the label, which the policy selects by, and the annotation.
pub const RESERVED: &str = "kubectl-lease/reserved";
/// The name of the policy, which the API server gives in each denial.
pub const POLICY_NAME: &str = "kubectl-lease-failover";
/// The policy ignores a deadline that is further away, so that a mistake cannot block an election for long.
pub const LONGEST_RESERVATION: i64 = 10 * MINUTE;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reservation {
    /// The name in the successor's identity: its Pod's, or with host networking its Node's.
    pub target: String,
    /// On the API server's clock. Only whole seconds are stored.
    pub until: Time,
}

impl Reservation {
    /// `None` unless the Lease has both the label and a well-formed annotation. It may have expired.
    pub fn of(lease: &Lease) -> Option<Self> {
        lease.labels.get(RESERVED)?;
        let (target, until) = lease.annotations.get(RESERVED)?.split_once(" until ")?;
        Some(Self {
            target: target.to_owned(),
            until: until.parse().ok()?,
        })
    }

    /// Whether the policy, if it is installed, enforces this reservation at `now`.
    pub fn is_in_force(&self, now: Time) -> bool {
        (0..=LONGEST_RESERVATION).contains(&self.until.seconds_since(now))
    }

    pub fn labels(&self) -> Labels {
        Labels::from([(RESERVED.to_owned(), "true".to_owned())])
    }

    pub fn annotations(&self) -> Labels {
        let text = format!("{} until {}", self.target, self.until);
        Labels::from([(RESERVED.to_owned(), text)])
    }
}

/// Whether `identity` belongs to the Pod or host called `name`. This is the policy's `isTarget`.
pub fn is_named_in(identity: &str, name: &str) -> bool {
    let is_in_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    identity.match_indices(name).any(|(start, _)| {
        let (before, after) = (&identity[..start], &identity[start + name.len()..]);
        if identity.contains('_') {
            (before.is_empty() || before.ends_with(['/', '@'])) && after.starts_with('_')
        } else {
            !before.ends_with(is_in_word) && !after.starts_with(is_in_word)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{NOW, lease};

    fn read(label: Option<&str>, annotation: &str) -> Option<Reservation> {
        let mut lease = lease("", 15, 0);
        lease
            .labels
            .extend(label.map(|value| (RESERVED.into(), value.into())));
        lease.annotations.insert(RESERVED.into(), annotation.into());
        Reservation::of(&lease)
    }

    #[test]
    fn the_stored_form_reads_and_is_written_the_same() {
        let stored = "cp-3 until 2026-06-01T12:00:15Z";
        let reservation = read(Some("true"), stored).unwrap();
        assert_eq!(reservation.target, "cp-3");
        assert_eq!(reservation.until, NOW.plus(15));
        assert_eq!(reservation.labels()[RESERVED], "true");
        assert_eq!(reservation.annotations()[RESERVED], stored);
    }

    #[test]
    fn a_name_counts_only_when_it_is_whole() {
        for (identity, is_named) in [
            ("cp-1", true),
            ("cp-1_0b0e7a52", true),
            ("apps/cp-1_0b0e7a52", true),
            ("cp-1-external-cert-manager-controller", true),
            ("1@cp-1", true),
            ("cp-10", false),
            ("cp-10_0b0e7a52", false),
            ("cp-1-b_0b0e7a52", false),
            ("big-cp-1_0b0e7a52", false),
        ] {
            assert_eq!(is_named_in(identity, "cp-1"), is_named, "{identity}");
        }
    }

    #[test]
    fn half_a_reservation_is_none() {
        assert_eq!(read(None, "cp-3 until 2026-06-01T12:00:15Z"), None);
        assert_eq!(read(Some("true"), "cp-3"), None);
        assert_eq!(read(Some("true"), "cp-3 until tomorrow"), None);
    }

    #[test]
    fn it_is_in_force_up_to_a_deadline_that_is_near() {
        for (seconds_left, in_force) in [(-1, false), (0, true), (600, true), (601, false)] {
            let reservation = Reservation {
                target: "cp-3".into(),
                until: NOW.plus(seconds_left),
            };
            assert_eq!(reservation.is_in_force(*NOW), in_force, "{seconds_left}");
        }
    }
}
