//! A known system's timings, and how they are set.

use serde::Deserialize;

use crate::model::timings::settings::{Settings, is_flag, is_timing_name};
use crate::model::timings::{Timing, Timings};

/// With no name of a setting and no `set_in`, the timings are fixed in the system's code.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct SystemTimings {
    /// Where its versions differ, the Lease's duration tells them apart.
    pub defaults: Vec<Timings>,
    /// This and the next two name a flag, a variable, or a key of `config_map`.
    lease_duration: Option<String>,
    renew_deadline: Option<String>,
    retry_period: Option<String>,
    /// It is in the namespace of the system's Pods.
    pub config_map: Option<String>,
    /// It has one setting, and the other two timings keep their proportion to that.
    in_proportion: bool,
    /// Its settings take a number with no unit.
    pub bare_seconds: bool,
    /// Where else they are set, which the plugin cannot read.
    pub set_in: Option<String>,
    /// The library that it elects with, if that is not client-go.
    pub library: Option<String>,
}

impl SystemTimings {
    pub fn name(&self, timing: Timing) -> Option<&str> {
        match timing {
            Timing::LeaseDuration => self.lease_duration.as_deref(),
            Timing::RenewDeadline => self.renew_deadline.as_deref(),
            Timing::RetryPeriod => self.retry_period.as_deref(),
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        Timing::ALL.into_iter().filter_map(|it| self.name(it))
    }

    /// The timing that the other two follow.
    pub fn only_setting(&self) -> Option<Timing> {
        let mut named = Timing::ALL.into_iter().filter(|_| self.in_proportion);
        named.find(|timing| self.name(*timing).is_some())
    }

    pub fn is_fixed_in_code(&self) -> bool {
        self.set_in.is_none() && self.names().next().is_none()
    }

    /// Whether a timing that `settings` lacks is certain to have its default.
    pub fn is_all_in(&self, settings: Option<&Settings>) -> bool {
        let may_be_hidden = |name: &str| match settings {
            Some(settings) if is_flag(name) => settings.may_hide_flags,
            Some(settings) => settings.may_hide_env,
            None => true,
        };
        self.set_in.is_none() && !self.names().any(may_be_hidden)
    }

    /// What is wrong with these timings as a file gives them.
    pub fn mistake(&self) -> Option<String> {
        if let Some(name) = self.names().find(|name| !is_timing_name(name)) {
            return Some(format!(
                "names {name}, which is never read: a name must have a word such as lease, leader or \
                 election, and one such as duration, deadline or period"
            ));
        }
        if self.in_proportion && (self.names().count() != 1 || self.defaults.is_empty()) {
            return Some("has `inProportion`, which needs `defaults` and one setting".to_owned());
        }
        None
    }
}
