//! What can object to a plan. A fence stops a process as surely as an eviction does, so one list serves both.

pub mod lookups;

use std::collections::HashSet;

use crate::error::Hint;
use crate::model::judged::Judged;
use crate::model::record::Key;
use crate::model::verdict::State;
use crate::output::advice;
use crate::output::phrases::some_of;
use crate::recovery::objections::lookups::{Around, Denial};
use crate::recovery::options::{Method, Options};
use crate::recovery::outcome::Ending;
use crate::recovery::plan::refusal::{Explanation, Refusal};
use crate::recovery::plan::{Plan, Stop};

#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    Protected,
    /// It is a Lock, and the Pod that took it has not ended.
    LockHolderRuns,
    /// The candidates may not update the Lease, or share one identity. These are the first steps.
    NoneCanLead(Vec<Hint>),
    /// The holder would lose this protected Lease too.
    HoldsProtected(Key),
    /// The holder has the address that this run is connected through. This URL is a Node's own.
    CarriesApiAddress(Option<String>),
    /// The holder is a whole control plane server, and there is no other.
    OnlyServer,
    /// With the words of the API server, which name the budget.
    EvictionDenied(String),
}

/// The objections that need no look-up. The engine checks the first of them again before it stops a process.
pub fn to_lease(judged: &Judged, options: &Options) -> Option<Objection> {
    let pod = judged.pod();
    let holder_runs = pod.is_some_and(|pod| !pod.finished && !pod.is_crashing());
    if judged.protection().is_some() {
        Some(Objection::Protected)
    } else if judged.verdict.state == State::Locked && holder_runs && !options.force {
        Some(Objection::LockHolderRuns)
    } else {
        None
    }
}

/// The order is the policy: the budget comes last, because it is the only one that a flag gets past.
fn to_stopping(plan: &Plan, around: &Around, options: &Options) -> Option<Objection> {
    let mut others = around.other_leases.iter();
    if let Some(protected) = others.find(|other| other.protection().is_some()) {
        return Some(Objection::HoldsProtected(protected.lease.key.clone()));
    }
    if around.carries_api_address {
        return Some(Objection::CarriesApiAddress(around.node_url.clone()));
    }
    if around.is_server && around.other_servers.as_ref().is_some_and(Vec::is_empty) {
        return Some(Objection::OnlyServer);
    }
    let denial = around.denial.as_ref()?;
    let obeys_budgets = options.is_failover() && options.method != Some(Method::Fence);
    let applies = plan.stop == Stop::Evict || (denial.is_budget && obeys_budgets);
    applies.then(|| Objection::EvictionDenied(denial.message.clone()))
}

/// Gives, for each plan, whether it may go on. It notes in the plans what the user should know all the same.
pub fn raise(plans: &mut [Plan], around: &[Around], options: &Options) -> Vec<Result<(), Ending>> {
    let planned: HashSet<Key> = plans.iter().map(|plan| plan.key().clone()).collect();
    let pairs = plans.iter_mut().zip(around);
    pairs
        .map(|(plan, around)| raise_against(plan, around, &planned, options))
        .collect()
}

fn raise_against(
    plan: &mut Plan,
    around: &Around,
    planned: &HashSet<Key>,
    options: &Options,
) -> Result<(), Ending> {
    let refuse = |objection| Err(Ending::Refused(Refusal::Objection(objection)));
    if let Some(steps) = &around.why_none_can_lead {
        return refuse(Objection::NoneCanLead(steps.clone()));
    }
    if let Some(objection) = to_stopping(plan, around, options) {
        if plan.stops_process() {
            return refuse(objection);
        }
        // A silent holder's Lease can still be freed, because that stops nothing.
        if std::mem::take(&mut plan.fences_if_renewed) {
            let cause = objection.cause();
            let caution = format!("a holder that renews will not be fenced: {cause}");
            plan.cautions.push(caution);
        }
    }
    let failed = around.unchecked.iter().find(|it| it.gap.is_failure());
    if let Some(unchecked) = failed.filter(|_| options.is_failover()) {
        return Err(Ending::Unchecked(unchecked.clone()));
    }
    plan.unchecked.extend_from_slice(&around.unchecked);
    if plan.stops_process() || plan.fences_if_renewed {
        plan.cautions.extend(cautions(around, planned));
    }
    Ok(())
}

fn cautions(around: &Around, planned: &HashSet<Key>) -> Vec<String> {
    let mut cautions = Vec::new();
    let others = around.other_leases.iter().map(|it| &it.lease.key);
    let others: Vec<&Key> = others.filter(|key| !planned.contains(key)).collect();
    if !others.is_empty() {
        cautions.push(format!(
            "its holder also holds {}, which this run will not free if the holder stops",
            some_of(others)
        ));
    }
    if around.is_server {
        let text = "its holder is a whole control plane server, and the whole server restarts, with its API server";
        cautions.push(text.to_owned());
    }
    if let Some(Denial { message, is_budget }) = &around.denial
        && *is_budget
    {
        cautions.push(format!("this does not obey a disruption budget: {message}"));
    }
    cautions
}

impl Objection {
    fn cause(&self) -> String {
        match self {
            Self::Protected => "it is protected".to_owned(),
            Self::LockHolderRuns => "its holder is a running Pod".to_owned(),
            Self::NoneCanLead(_) => "a failover cannot help".to_owned(),
            Self::HoldsProtected(other) => {
                format!("its holder also holds {other}, which is protected")
            }
            Self::CarriesApiAddress(_) => {
                "its holder carries the API server address that this command is connected through"
                    .to_owned()
            }
            Self::OnlyServer => {
                "the whole server would restart, and it is the only control plane server that is Ready"
                    .to_owned()
            }
            Self::EvictionDenied(message) => {
                format!("its Pod may not be evicted: {message}")
            }
        }
    }

    pub fn explain(&self, plan: &Plan, options: &Options) -> Explanation {
        let (judged, key) = (&plan.judged, plan.key());
        let hints = match self {
            Self::Protected => return protected(judged),
            Self::LockHolderRuns => {
                let holder = advice::holder_name(judged);
                let text = "if that Pod no longer uses the Lock";
                return (
                    format!("is locked by {holder}, whose Pod is running, so it needs --force"),
                    vec![advice::unlock(judged, text, &["--force"])],
                );
            }
            Self::NoneCanLead(steps) => steps.clone(),
            Self::HoldsProtected(other) => {
                vec![advice::describe("to see how that one is moved", other)]
            }
            Self::CarriesApiAddress(url) => {
                let url = url.as_deref().unwrap_or("https://NODE_ADDRESS:6443");
                let text = format!("connect to a control plane Node's own address: --server={url}");
                vec![text.into()]
            }
            Self::OnlyServer => vec![advice::restart(judged, "if it is hung, restart the server")],
            Self::EvictionDenied(_) => {
                let pod = judged.pod().map_or(key, |pod| &pod.key);
                let budgets = Hint::kubectl(
                    "add a replica, wait until more are Ready, or relax the disruption budget. To see the budgets",
                    ["get", "poddisruptionbudgets", "-n", &pod.namespace],
                );
                let text =
                    "to stop the leader anyway, with a fence; its container will probably restart";
                let mut hints = vec![budgets];
                if plan.hand_over().is_some_and(|it| !it.standbys.is_empty()) {
                    hints.push(options.failover_with(text, key, "--method=fence"));
                }
                hints
            }
        };
        let verb = if options.is_failover() {
            "moved"
        } else {
            "released"
        };
        (format!("was not {verb}, because {}", self.cause()), hints)
    }
}

fn protected(judged: &Judged) -> Explanation {
    let reason = match judged.verdict.system_name() {
        Some(system) => format!("belongs to {system} and is protected"),
        None => "is protected".to_owned(),
    };
    let remedy = judged.protection().map(Hint::from);
    (reason, remedy.into_iter().collect())
}
