//! What to say of the logs that could not be read, or not in full.

use std::collections::BTreeSet;

use crate::facts::pod_logs::{LogGap, LogProblem};

/// A sentence for each gap. Denials are told once for each namespace.
pub fn gaps(gaps: &[LogGap]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let sentences = gaps.iter().map(sentence);
    sentences.filter(|text| seen.insert(text.clone())).collect()
}

fn sentence(gap: &LogGap) -> String {
    let LogGap {
        namespace,
        source,
        problem,
    } = gap;
    match problem {
        LogProblem::Forbidden => format!("no permission to read Pod logs in namespace {namespace}"),
        LogProblem::TimedOut(limit) => {
            format!(
                "the log of {source} was not read within {}",
                humantime::format_duration(*limit)
            )
        }
        LogProblem::TooLong { bytes } => {
            format!(
                "the log of {source} is over {} MiB, so only a part of it was read",
                bytes >> 20
            )
        }
        LogProblem::OverTotal { bytes } => {
            format!(
                "some logs were not read, because the others came to {} MiB",
                bytes >> 20
            )
        }
        LogProblem::NotSaved => format!("the saved files have no log of {source}"),
        LogProblem::Failed(cause) => format!("cannot read the log of {source}: {cause}"),
    }
}
