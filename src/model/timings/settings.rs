//! The election settings in a container's arguments and environment, or in a ConfigMap.
//!
//! Any other value may be a secret, and `--save` writes what is kept. So a value is kept only if its name is that of an
//! election's timing and it is a duration, or if it names the Lease or the election's ConfigMap.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::timings::system::SystemTimings;
use crate::model::timings::{self, Timing};

const SHELLS: [&str; 4] = ["sh", "bash", "ash", "dash"];
/// Knative's library reads it, and Tekton sets it.
const CONFIG_MAP_NAME: &str = "CONFIG_LEADERELECTION_NAME";
/// No real duration takes more characters.
const LONGEST_TEXT: usize = 20;
const CONFIG_FLAGS: [&str; 4] = ["config", "config-file", "config-dir", "config-path"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A word begins with one of these, which leaves out `release` and `selector`.
static ELECTION_WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern("(?i-u:(^|[-_.])(lease|leader|elect|renew|retry[-_]?period))|[a-z](Lease|Leader|Elect)")
});
static TIMING_WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i-u)duration|deadline|period|retry|ttl|interval|timeout|seconds"));
static LEASE_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i-u)(election[-_]?id|(resource|lease|lock|election)[-_]?name)$"));
static SWITCH: LazyLock<Regex> = LazyLock::new(|| pattern("(?i-u)leader[-_]?elect(ion)?$"));
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\(([^()]+)\)"));

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// The container's name. It is empty for a ConfigMap.
    pub container: String,
    /// In the order in which they override each other.
    pub timings: Vec<Setting>,
    /// The name of the Lease, if a setting gives it.
    pub lease: Option<String>,
    /// The ConfigMap that has its timings, if a setting gives another than its system's usual one.
    pub config_map: Option<String>,
    /// It has a switch such as `--leader-elect`.
    pub elects: bool,
    /// It has `--leader-elect-resource-name`, and so the other flags of Kubernetes' own components too.
    pub has_component_flags: bool,
    /// A config file or a shell script may set what a flag would.
    pub may_hide_flags: bool,
    /// It has `envFrom`.
    pub may_hide_env: bool,
    /// The list to which a flag can be added.
    pub flags_in: Option<List>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setting {
    /// A flag has its dashes.
    pub name: String,
    /// `None` if it is no duration, or comes from elsewhere, as with `valueFrom`.
    pub text: Option<String>,
    /// Where a flag's value is, unless that is inside a script or a variable.
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub list: List,
    pub index: usize,
    /// The item is the value alone, and the flag is the item before it.
    pub is_alone: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "lowercase")]
pub enum List {
    Command,
    Args,
}

/// A container, as far as it says how its process is started. An edited file may have a number where text belongs.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LaunchJson {
    pub name: String,
    pub command: Option<Vec<Value>>,
    pub args: Option<Vec<Value>>,
    pub env: Option<Vec<VariableJson>>,
    pub env_from: Option<Vec<serde::de::IgnoredAny>>,
    /// `--save` writes this in place of the others.
    pub election_settings: Option<Box<Settings>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct VariableJson {
    name: String,
    value: Value,
}

/// A word of a command line. One inside a script has no list and index.
type Word = (String, Option<(List, usize)>);

impl From<LaunchJson> for Settings {
    fn from(launch: LaunchJson) -> Self {
        if let Some(saved) = launch.election_settings {
            return *saved;
        }
        let command = launch.command.unwrap_or_default();
        let args = launch.args.unwrap_or_default();
        let mut settings = Self {
            container: launch.name,
            may_hide_env: launch.env_from.is_some_and(|sources| !sources.is_empty()),
            ..Self::default()
        };
        let mut durations = HashMap::new();
        for variable in launch.env.unwrap_or_default() {
            let value = text_of(&variable.value);
            settings.add(&variable.name, &value, None);
            durations.insert(variable.name, value);
        }
        durations.retain(|_, value| value.len() <= LONGEST_TEXT && timings::parse(value).is_some());
        let mut words = words_of(&command, List::Command);
        words.extend(words_of(&args, List::Args));
        settings.add_flags(&words, &durations);

        let is_shell = |(word, _): &Word| SHELLS.contains(&word.rsplit('/').next().unwrap_or(word));
        if words.iter().any(is_shell) {
            settings.may_hide_flags = true;
        } else if !args.is_empty() {
            settings.flags_in = Some(List::Args);
        } else if !command.is_empty() {
            settings.flags_in = Some(List::Command);
        }
        settings
    }
}

impl Settings {
    pub fn in_config_map<'a>(data: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let mut settings = Self::default();
        for (key, value) in data {
            settings.add(key, value.trim(), None);
        }
        settings
    }

    /// The setting of each timing, in the order of [`Timing::ALL`]. `written` is the duration that the holder wrote.
    pub fn of_election(
        &self,
        system: Option<&SystemTimings>,
        written: Option<Duration>,
    ) -> [Option<&Setting>; 3] {
        // A system's ConfigMap may have the timings of its other elections too.
        let is_shared = system.is_some_and(|it| it.config_map.is_some());
        Timing::ALL.map(|timing| {
            let declared = system.and_then(|it| it.name(timing));
            let declared = declared.map(|name| name.trim_start_matches('-'));
            let named = self.latest(|it| Some(it.name.trim_start_matches('-')) == declared);
            if named.is_some() || is_shared {
                return named;
            }
            self.by_usual_name(timing, written)
        })
    }

    pub fn latest(&self, fits: impl Fn(&Setting) -> bool) -> Option<&Setting> {
        self.timings.iter().rfind(|it| fits(it))
    }

    /// A bare `RETRY_PERIOD` may be that of anything, and a bare number may be in any unit. Such a setting counts
    /// only if the lease duration that is named like it is the one in the Lease.
    fn by_usual_name(&self, timing: Timing, written: Option<Duration>) -> Option<&Setting> {
        let names_election =
            |prefix: String| prefix == "leader" || prefix.replace("select", "").contains("elect");
        let explicit = self.latest(|it| it.prefix(timing).is_some_and(names_election));
        if explicit.is_some_and(|it| !it.has_no_unit()) {
            return explicit;
        }
        let is_bare = |it: &Setting| it.prefix(timing).is_some_and(|it| it.is_empty());
        let setting = explicit.or_else(|| self.latest(is_bare))?;
        let prefix = setting.prefix(timing);
        let named_alike = |other: Timing| {
            self.latest(|it| {
                it.prefix(other) == prefix && is_flag(&it.name) == is_flag(&setting.name)
            })
        };
        if timing == Timing::RetryPeriod && explicit.is_none() {
            named_alike(Timing::RenewDeadline)?;
        }
        let duration = named_alike(Timing::LeaseDuration)?.value()?;
        (duration.as_secs() == written?.as_secs()).then_some(setting)
    }

    /// `durations` are the variables whose values the kubelet puts in place of `$(NAME)`.
    fn add_flags(&mut self, words: &[Word], durations: &HashMap<String, String>) {
        for (position, (word, at)) in words.iter().enumerate() {
            if !word.starts_with('-') {
                continue;
            }
            let next = words.get(position + 1);
            let next = next.filter(|(next, _)| !next.starts_with('-'));
            let (name, value, at, is_alone) = match (word.split_once('='), next) {
                (Some((name, value)), _) => (name, value, *at, false),
                (None, Some((value, at))) => (word.as_str(), value.as_str(), *at, true),
                (None, None) => (word.as_str(), "", None, false),
            };
            self.may_hide_flags |= CONFIG_FLAGS.contains(&name.trim_start_matches('-'));
            let expanded = REFERENCE.replace_all(value, |found: &Captures| {
                let known = durations.get(&found[1]).cloned();
                known.unwrap_or_else(|| found[0].to_owned())
            });
            let place = at.filter(|_| expanded == value).map(|(list, index)| Place {
                list,
                index,
                is_alone,
            });
            self.add(name, &expanded, place);
        }
    }

    fn add(&mut self, name: &str, value: &str, place: Option<Place>) {
        if !ELECTION_WORD.is_match(name) {
            return;
        }
        let fits_a_name = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
        let is_name = !value.is_empty() && value.chars().all(fits_a_name);
        let object_name = is_name.then(|| value.to_owned());
        if SWITCH.is_match(name) {
            self.elects = value != "false";
        } else if name == CONFIG_MAP_NAME {
            self.config_map = object_name;
        } else if LEASE_NAME.is_match(name) {
            self.has_component_flags |= name == "--leader-elect-resource-name";
            self.lease = object_name.or(self.lease.take());
        } else if is_timing_name(name) {
            self.timings.push(Setting {
                name: name.to_owned(),
                text: timings::parse(value).map(|_| value.to_owned()),
                place,
            });
        }
    }
}

impl Setting {
    pub fn value(&self) -> Option<Duration> {
        timings::parse(self.text.as_deref()?)
    }

    pub fn has_no_unit(&self) -> bool {
        self.text
            .as_ref()
            .is_some_and(|it| it.parse::<f64>().is_ok())
    }

    /// The letters before the usual name of `timing`, if its name ends in that.
    fn prefix(&self, timing: Timing) -> Option<String> {
        let endings: &[&str] = match timing {
            Timing::LeaseDuration => &["leaseduration"],
            Timing::RenewDeadline => &["leaserenewduration", "leaserenewdeadline", "renewdeadline"],
            Timing::RetryPeriod => &["leaseretry", "leaseretryperiod", "retryperiod"],
        };
        let letters = self.name.to_lowercase().replace(['-', '_', '.'], "");
        let name = letters.trim_end_matches("seconds");
        let prefix = endings.iter().find_map(|it| name.strip_suffix(it));
        prefix.map(str::to_owned)
    }
}

/// Whether a setting of this name is kept.
pub fn is_timing_name(name: &str) -> bool {
    ELECTION_WORD.is_match(name) && TIMING_WORD.is_match(name)
}

pub fn is_flag(name: &str) -> bool {
    name.starts_with('-')
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn words_of(items: &[Value], list: List) -> Vec<Word> {
    let mut words = Vec::new();
    for (index, item) in items.iter().map(text_of).enumerate() {
        if item.starts_with('-') || !item.contains(char::is_whitespace) {
            words.push((item, Some((list, index))));
        } else {
            let script = shlex::split(&item).unwrap_or_default();
            words.extend(script.into_iter().map(|word| (word, None)));
        }
    }
    words
}
