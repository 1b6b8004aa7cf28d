//! `risks -o json`. Scripts depend on these names.

use serde::Serialize;

use crate::checks::risks::assessment::{Assessment, Forecast};
use crate::error::{Hint, Origin};
use crate::model::timings::Timing;
use crate::model::workload::WorkloadId;
use crate::output::command_line::command_line;

#[derive(Default, Serialize)]
pub struct ForecastJson<'a> {
    elections: Vec<ElectionJson<'a>>,
    skipped: Vec<SkippedJson<'a>>,
    /// Only with many contexts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    clusters: Vec<ClusterJson<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ElectionJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    namespace: &'a str,
    name: &'a str,
    workload: Option<&'a WorkloadId>,
    timings: TimingsJson,
    survives_seconds: Option<Number>,
    ends_seconds: Option<Number>,
    failover_seconds: Option<Number>,
    standbys: Option<usize>,
    writes_per_second: Number,
    managed: bool,
    /// Only if it is not client-go.
    #[serde(skip_serializing_if = "Option::is_none")]
    library: Option<&'a str>,
    risks: Vec<RiskJson<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TimingsJson {
    lease_duration: TimingJson,
    renew_deadline: TimingJson,
    retry_period: TimingJson,
}

#[derive(Serialize)]
struct TimingJson {
    seconds: Number,
    source: &'static str,
}

#[derive(Serialize)]
struct RiskJson<'a> {
    risk: &'a str,
    message: &'a str,
    steps: Vec<StepJson<'a>>,
}

#[derive(Serialize)]
struct StepJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    text: &'a str,
}

#[derive(Serialize)]
struct SkippedJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    check: &'a str,
    reason: String,
}

#[derive(Serialize)]
struct ClusterJson<'a> {
    context: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    elections: usize,
}

/// A whole number has no `.0`, so that a shell can compare it.
#[derive(Serialize)]
#[serde(untagged)]
enum Number {
    Whole(u64),
    Fraction(f64),
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        let rounded = (value * 1000.0).round() / 1000.0;
        if rounded.fract() == 0.0 {
            Self::Whole(rounded as u64)
        } else {
            Self::Fraction(rounded)
        }
    }
}

impl<'a> ForecastJson<'a> {
    /// `error` says why a context gave no forecast.
    pub fn add(&mut self, origin: &'a Origin, forecast: &'a Forecast, error: Option<&'a str>) {
        let context = origin.context.as_deref();
        self.elections
            .extend(forecast.elections.iter().map(|it| election(it, origin)));
        self.skipped
            .extend(forecast.skipped.iter().map(|(risk, missing)| SkippedJson {
                context,
                check: risk.name,
                reason: missing.sentence(),
            }));
        self.clusters.extend(context.map(|context| ClusterJson {
            context,
            error,
            elections: forecast.elections.len(),
        }));
    }
}

fn election<'a>(assessment: &'a Assessment, origin: &'a Origin) -> ElectionJson<'a> {
    let reading = &assessment.reading;
    let timing = |timing: Timing| TimingJson {
        seconds: reading.timings.get(timing).as_secs_f64().into(),
        source: reading.basis(timing).certainty().into(),
    };
    let step = |hint: &'a Hint| StepJson {
        command: hint
            .command
            .as_ref()
            .map(|command| command_line(command, origin)),
        text: &hint.text,
    };
    let risks = assessment.warnings.iter().map(|(risk, warning)| RiskJson {
        risk: risk.name,
        message: &warning.message,
        steps: warning.steps.iter().map(step).collect(),
    });
    let timings = reading.predictable();
    ElectionJson {
        context: origin.context.as_deref(),
        namespace: &assessment.key.namespace,
        name: &assessment.key.name,
        workload: assessment.workload.as_ref(),
        timings: TimingsJson {
            lease_duration: timing(Timing::LeaseDuration),
            renew_deadline: timing(Timing::RenewDeadline),
            retry_period: timing(Timing::RetryPeriod),
        },
        survives_seconds: timings.map(|it| it.survives().as_secs_f64().into()),
        ends_seconds: timings.map(|it| it.ends().as_secs_f64().into()),
        failover_seconds: timings.map(|it| it.failover().as_secs_f64().into()),
        standbys: assessment.standbys,
        writes_per_second: assessment.writes_per_second().into(),
        managed: assessment.is_managed,
        library: reading.library,
        risks: risks.collect(),
    }
}
