//! Which Leases get a row of the live table, and which are only counted.

use crate::model::judged::Judged;
use crate::model::time::DAY;
use crate::model::verdict::State;
use crate::output::listing::fold_heartbeats;
use crate::ui::live::keys::Controls;

const MOST_LEFTOVERS_SHOWN: usize = 3;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Folded {
    pub heartbeats: usize,
    pub leftovers: usize,
}

/// Applies the typed filter, or else folds what is too numerous to see past.
pub fn narrow(
    rows: &mut Vec<&Judged>,
    controls: &Controls,
    folds_heartbeats: bool,
    folds_leftovers: bool,
) -> Folded {
    let mut folded = Folded::default();
    if !controls.filter.is_empty() {
        let wanted = controls.filter.to_lowercase();
        rows.retain(|judged| matches_filter(judged, &wanted));
        return folded;
    }
    if controls.shows_all {
        return folded;
    }
    if folds_heartbeats {
        folded.heartbeats = fold_heartbeats(rows);
    }
    let leftovers = rows.iter().filter(|judged| is_leftover(judged)).count();
    if folds_leftovers && leftovers > MOST_LEFTOVERS_SHOWN {
        rows.retain(|judged| !is_leftover(judged));
        folded.leftovers = leftovers;
    }
    folded
}

fn matches_filter(judged: &Judged, wanted: &str) -> bool {
    let texts = [
        &judged.lease.key.to_string(),
        judged.lease.holder().unwrap_or_default(),
        judged.verdict.state.into(),
    ];
    texts
        .iter()
        .any(|text| text.to_lowercase().contains(wanted))
}

/// An old Stale Lease whose holder's Pod still exists is an outage, not a leftover.
fn is_leftover(judged: &Judged) -> bool {
    judged.verdict.state == State::Stale
        && judged.verdict.age() > Some(DAY)
        && judged.pod().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{POD, lease, looked_up};
    use crate::model::holder::HolderStatus::{NotFound, Running};

    #[test]
    fn only_old_leases_with_no_pod_are_folded_and_a_filter_finds_them() {
        let mut leases = vec![looked_up(lease("Old", 15, 3 * DAY), NotFound); 4];
        leases.push(looked_up(lease(POD, 15, 3 * DAY), Running));
        leases.push(looked_up(lease(POD, 15, 600), NotFound));
        for (filter, shows_all, shown, leftovers) in
            [("", false, 2, 4), ("", true, 6, 0), ("OLD", false, 4, 0)]
        {
            let controls = Controls {
                filter: filter.into(),
                shows_all,
                ..Controls::default()
            };
            let mut rows: Vec<&Judged> = leases.iter().collect();
            assert_eq!(
                narrow(&mut rows, &controls, true, true).leftovers,
                leftovers
            );
            assert_eq!(rows.len(), shown);
        }
    }
}
