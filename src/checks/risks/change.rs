//! The timings that would survive the outage, and the exact way to set them.

use serde_json::{Value, json};

use crate::checks::risks::Subject;
use crate::error::Hint;
use crate::model::timings::reading::{Certainty, system_timings, written_duration};
use crate::model::timings::settings::{Place, Setting, Settings, is_flag};
use crate::model::timings::system::SystemTimings;
use crate::model::timings::{Timing, Timings, in_seconds};

const COMPONENT_FLAGS: [&str; 3] = [
    "--leader-elect-lease-duration",
    "--leader-elect-renew-deadline",
    "--leader-elect-retry-period",
];

/// One flag, variable or key, with its new value.
struct Assignment<'a> {
    name: &'a str,
    value: String,
}

pub fn steps(subject: &Subject) -> Vec<Hint> {
    let system = system_timings(subject.case.judged);
    let old = subject.reading.timings;
    let new = match system.and_then(SystemTimings::only_setting) {
        Some(timing) => old.scaled_for(subject.outage, timing),
        None if old.survives() >= subject.outage => old.lengthened_for(Default::default()),
        None => old.lengthened_for(subject.outage),
    };
    let mut steps = match assignments(subject, system, new) {
        Some(assignments) => assigning(subject, &assignments),
        None => vec![in_words(subject, system, new).into()],
    };
    steps.push(price(subject, new).into());
    steps
}

fn price(subject: &Subject, new: Timings) -> String {
    let certainty = subject
        .reading
        .certainty_of(&[Timing::LeaseDuration, Timing::RetryPeriod]);
    let about = if certainty == Certainty::Assumed {
        "about "
    } else {
        ""
    };
    format!(
        "with {new} it survives {}. The price: after a crash nobody leads for up to {}, in place of {about}{}",
        in_seconds(new.survives()),
        in_seconds(new.failover()),
        in_seconds(subject.reading.timings.failover())
    )
}

/// `None` unless the program is known to have each setting, since a flag that it lacks would keep it from starting.
/// Also `None` if its settings were left aside, or if the unit of one is not certain.
fn assignments<'a>(
    subject: &'a Subject,
    system: Option<&'static SystemTimings>,
    new: Timings,
) -> Option<Vec<Assignment<'a>>> {
    if subject.reading.settings_disagree {
        return None;
    }
    let written = written_duration(subject.case.judged);
    let found = subject.settings.map(|it| it.of_election(system, written));
    let only_setting = system.and_then(SystemTimings::only_setting);
    let mut assignments = Vec::new();
    for timing in Timing::ALL {
        let declared = system.and_then(|it| it.name(timing));
        let present = found.and_then(|it| it[timing as usize]);
        let is_component = subject.settings.is_some_and(|it| it.has_component_flags);
        let component_flag = is_component.then_some(COMPONENT_FLAGS[timing as usize]);
        let name = present
            .map(|it| it.name.as_str())
            .or(declared)
            .or(component_flag);

        let is_assumed = subject.reading.certainty_of(&[timing]) == Certainty::Assumed;
        let stays = new.get(timing) == subject.reading.timings.get(timing);
        let is_left_alone = match only_setting {
            Some(only) => only != timing,
            None => stays && (!is_assumed || name.is_none()),
        };
        if is_left_alone {
            continue;
        }
        let is_known = name == declared || name == component_flag;
        if !is_known && present?.text.is_none() {
            return None;
        }
        let mut value = in_seconds(new.get(timing));
        if system.is_some_and(|it| it.bare_seconds) || present.is_some_and(Setting::has_no_unit) {
            value.pop();
        }
        assignments.push(Assignment { name: name?, value });
    }
    Some(assignments).filter(|all| !all.is_empty())
}

fn in_words(subject: &Subject, system: Option<&SystemTimings>, new: Timings) -> String {
    let [duration, deadline, retry] = Timing::ALL.map(|it| in_seconds(new.get(it)));
    let values = format!(
        "a lease duration of {duration}, a renew deadline of {deadline} and a retry period of {retry}"
    );
    match system {
        Some(SystemTimings {
            set_in: Some(place),
            ..
        }) => format!("set {values} in {place}"),
        Some(system) if system.is_fixed_in_code() => {
            format!("its timings can be set only in code. Ask its maintainers for {values}")
        }
        _ if subject.settings.is_some_and(|it| it.timings.is_empty()) => format!(
            "its container has no setting for its timings, so they may be set only in code. It needs {values}"
        ),
        _ => format!("give it {values}, in its flags, its configuration or its code"),
    }
}

fn assigning(subject: &Subject, assignments: &[Assignment]) -> Vec<Hint> {
    let pairs: Vec<String> = assignments.iter().map(Assignment::pair).collect();
    let text = format!("set {}", pairs.join(" "));
    if let Some(key) = subject.case.config_map(&subject.facts.inventory) {
        let data = assignments.iter().map(|it| (it.name, it.value.as_str()));
        let patch = json!({"data": Value::from_iter(data)}).to_string();
        let words = [
            "patch",
            "configmap",
            &key.name,
            "-n",
            &key.namespace,
            "--type=merge",
            "-p",
            &patch,
        ];
        let restart = "then restart its Pods, which read that only when they start";
        let restart = subject
            .kubectl(restart, "rollout restart", &[])
            .unwrap_or(restart.into());
        return vec![Hint::kubectl(text, words), restart];
    }
    if let Some(command) = in_template(subject, assignments, &text) {
        return vec![command];
    }
    let place = match (subject.case.certain_workload(), subject.settings) {
        (Some(id), _) if id.is_static() => {
            "in its static Pod's manifest, on one Node at a time".to_owned()
        }
        (Some(id), Some(settings)) => format!("on container {} of {id}", settings.container),
        _ => "on the process that elects".to_owned(),
    };
    vec![format!("{text} {place}").into()]
}

/// The template is searched by the container's name, because a Pod may have injected containers before it.
fn in_template(subject: &Subject, assignments: &[Assignment], text: &str) -> Option<Hint> {
    let name = &subject.settings?.container;
    let containers = &subject.workload_object()?.containers;
    let position = containers.iter().position(|it| it.container == *name)?;
    if assignments.iter().all(|it| !is_flag(it.name)) {
        let pairs: Vec<String> = assignments.iter().map(Assignment::pair).collect();
        let mut words = vec!["-c", name];
        words.extend(pairs.iter().map(String::as_str));
        return subject.kubectl(text, "set env", &words);
    }
    let path = format!("/spec/template/spec/containers/{position}");
    let mut operations = Vec::new();
    for assignment in assignments {
        operations.extend(assignment.operations(&containers[position], &path)?);
    }
    subject.kubectl(
        text,
        "patch",
        &["--type=json", "-p", &Value::from(operations).to_string()],
    )
}

impl Assignment<'_> {
    fn pair(&self) -> String {
        format!("{}={}", self.name, self.value)
    }

    /// A patch that replaces an item tests it first, so that it fails on a template that has changed since.
    fn operations(&self, container: &Settings, path: &str) -> Option<Vec<Value>> {
        if !is_flag(self.name) {
            return None;
        }
        let Some(present) = container.latest(|it| it.name == self.name) else {
            let path = format!("{path}/{}/-", container.flags_in?);
            return Some(vec![
                json!({"op": "add", "path": path, "value": self.pair()}),
            ]);
        };
        let Place {
            list,
            index,
            is_alone,
        } = present.place?;
        let path = format!("{path}/{list}/{index}");
        let item = |value: &str| {
            if is_alone {
                value.to_owned()
            } else {
                format!("{}={value}", self.name)
            }
        };
        Some(vec![
            json!({"op": "test", "path": path, "value": item(present.text.as_ref()?)}),
            json!({"op": "replace", "path": path, "value": item(&self.value)}),
        ])
    }
}
