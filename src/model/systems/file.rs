//! Reads a file of systems: the embedded one, or a user's.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;
use wildmatch::WildMatch;

use crate::model::identity::Form;
use crate::model::record::or_default;
use crate::model::systems::system::{
    DurationRule, FreeHolder, Freed, LeaderIs, Sign, System, Type,
};
use crate::model::timings::system::SystemTimings;

/// What is wrong with a file, in the parser's words or ours.
#[derive(Debug, PartialEq, Eq)]
pub struct Mistake {
    pub line: Option<u64>,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Plugin,
    User,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "the field `systems`, with a list")]
struct File {
    #[serde(deserialize_with = "or_default")]
    systems: Vec<Spanned<SystemEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SystemEntry {
    name: Spanned<String>,
    r#match: Spanned<Vec<Spanned<Match>>>,
    r#type: Option<Spanned<String>>,
    duration: Option<Spanned<String>>,
    identity: Option<Spanned<String>>,
    identity_prefix: Option<String>,
    #[serde(default)]
    pods: Vec<String>,
    #[serde(default)]
    pod_namespaces: Vec<String>,
    #[serde(default, deserialize_with = "even_if_empty")]
    protected: Option<String>,
    #[serde(default)]
    delete_only: bool,
    drop_annotation: Option<String>,
    free_holder: Option<Spanned<String>>,
    takes_fence: Option<Spanned<bool>>,
    exits_on_loss: Option<bool>,
    #[serde(default)]
    some_campaign: bool,
    leader_is: Option<LeaderIs>,
    caution: Option<String>,
    timings: Option<Spanned<SystemTimings>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Match {
    namespace: Option<String>,
    name: Option<String>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    owner: Option<OwnerMatch>,
    manager: Option<String>,
    #[serde(default)]
    holder_is_name: bool,
    #[serde(default)]
    scaffolded_name: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OwnerMatch {
    #[serde(default)]
    group: String,
    kind: String,
}

pub fn parse(yaml: &str, author: Author) -> Result<Vec<System>, Mistake> {
    let files: Vec<Option<File>> = serde_saphyr::from_str_multiple::<Option<File>, _>(yaml)
        .map_err(|cause| from_parser(yaml, &cause))?;
    let entries = files.into_iter().flatten().flat_map(|file| file.systems);
    entries
        .map(|entry| entry.value.into_system(author))
        .collect()
}

/// `protected:` with nothing after it must still protect.
fn even_if_empty<'de, D: Deserializer<'de>>(field: D) -> Result<Option<String>, D::Error> {
    or_default(field).map(Some)
}

/// The parser does not say which field has a value of the wrong shape, so its line is quoted.
fn from_parser(yaml: &str, cause: &serde_saphyr::Error) -> Mistake {
    let line = cause.location().map(|location| location.line());
    let text = cause.without_snippet().to_string();
    let mut message = match text.rsplit_once(" at line ") {
        Some((message, _)) => message.to_owned(),
        None => text,
    };
    let quoted = line.and_then(|line| yaml.lines().nth((line as usize).checked_sub(1)?));
    if let Some(quoted) = quoted {
        let start: String = quoted.trim().chars().take(60).collect();
        message += &format!(", in `{start}`");
    }
    Mistake { line, message }
}

fn mistake<T>(field: &str, at: &Spanned<T>, problem: &str) -> Mistake {
    Mistake {
        line: Some(at.referenced.line()),
        message: format!("`{field}` {problem}"),
    }
}

/// Systems are read once and last as long as the process, which lets a verdict refer to one and still be `Copy`.
fn kept(text: String) -> &'static str {
    text.leak()
}

fn all_kept(texts: Vec<String>) -> &'static [&'static str] {
    texts.into_iter().map(kept).collect::<Vec<_>>().leak()
}

impl SystemEntry {
    fn into_system(self, author: Author) -> Result<System, Mistake> {
        if self.name.value.trim().is_empty() {
            return Err(mistake("name", &self.name, "is empty"));
        }
        let kind = self.kind()?;
        let duration = self.duration(kind, author)?;
        let identity = self.identity(kind, author)?;
        let free_holder = self.free_holder()?;
        if let (Some(given), Author::User) = (&self.takes_fence, author) {
            let problem = "could end a fence early, so only a built-in system has it";
            return Err(mistake("takesFence", given, problem));
        }
        if let Some(given) = &self.timings
            && let Some(problem) = given.value.mistake()
        {
            return Err(mistake("timings", given, &problem));
        }
        if self.r#match.value.is_empty() {
            return Err(mistake("match", &self.r#match, "is empty"));
        }
        let signs = self.r#match.value.iter().map(signs);
        let freed = if let Some(remedy) = self.protected {
            Freed::Protected(kept(remedy))
        } else if self.delete_only {
            Freed::ByDeleting
        } else if let Some(annotation) = self.drop_annotation {
            Freed::ByClearingWith(kept(annotation))
        } else {
            Freed::ByClearing
        };
        Ok(System {
            name: kept(self.name.value),
            signs: signs.collect::<Result<_, _>>()?,
            kind,
            duration,
            identity,
            identity_prefix: self.identity_prefix.map(kept),
            apps: all_kept(self.pods),
            pod_namespaces: all_kept(self.pod_namespaces),
            freed,
            free_holder,
            takes_fence: self.takes_fence.is_some_and(|given| given.value),
            exits_on_loss: self.exits_on_loss,
            some_campaign: self.some_campaign,
            leader_is: self.leader_is,
            caution: self.caution.map(kept),
            timings: self.timings.map(|given| given.value),
        })
    }

    fn kind(&self) -> Result<Option<Type>, Mistake> {
        let Some(given) = &self.r#type else {
            return Ok(None);
        };
        let wrong = |_| mistake("type", given, "must be Election, Heartbeat or Lock");
        given.value.parse().map(Some).map_err(wrong)
    }

    fn free_holder(&self) -> Result<Option<FreeHolder>, Mistake> {
        let Some(given) = &self.free_holder else {
            return Ok(None);
        };
        let wrong = |_| mistake("freeHolder", given, "must be Empty or Absent");
        given.value.parse().map(Some).map_err(wrong)
    }

    fn duration(&self, kind: Option<Type>, author: Author) -> Result<DurationRule, Mistake> {
        let Some(given) = &self.duration else {
            let is_lock = kind == Some(Type::Lock);
            return Ok(if is_lock {
                DurationRule::Endless
            } else {
                DurationRule::Written
            });
        };
        if kind == Some(Type::Lock) {
            return Err(mistake("duration", given, "does not apply to a Lock"));
        }
        let is_heartbeat = kind == Some(Type::Heartbeat);
        match given.value.to_ascii_lowercase().as_str() {
            "twice" => Ok(DurationRule::Twice),
            "endless" if is_heartbeat => Ok(DurationRule::Endless),
            "endless" => Err(mistake(
                "duration",
                given,
                "can be Endless only for a Heartbeat",
            )),
            text => match text.strip_suffix('s').unwrap_or(text).parse::<i32>() {
                // A Heartbeat is never released, so only its duration can be shortened safely.
                Ok(seconds @ 1..) if author == Author::User && !is_heartbeat => {
                    Ok(DurationRule::AtLeast(seconds.into()))
                }
                Ok(seconds @ 1..) => Ok(DurationRule::Fixed(seconds.into())),
                _ => Err(mistake(
                    "duration",
                    given,
                    "must be a number of seconds above 0, Twice or Endless",
                )),
            },
        }
    }

    fn identity(&self, kind: Option<Type>, author: Author) -> Result<Form, Mistake> {
        let Some(given) = &self.identity else {
            let is_election = matches!(kind, None | Some(Type::Election));
            // A user who calls a Lease a Lock or a Heartbeat still wants to see its holder's Pod.
            return Ok(if is_election || author == Author::User {
                Form::Host
            } else {
                Form::Opaque
            });
        };
        match given.value.parse() {
            // A kubelet's Lease with no Node counts as a leftover, which `prune` deletes.
            Ok(Form::Kubelet) if author == Author::User => {}
            Ok(form) => return Ok(form),
            Err(_) => {}
        }
        Err(mistake(
            "identity",
            given,
            "must be Host, ControlPlane, HostLabel, Node, NodeAndLetters or Opaque",
        ))
    }
}

fn signs(spanned: &Spanned<Match>) -> Result<Vec<Sign>, Mistake> {
    let given = &spanned.value;
    let mut signs = Vec::new();
    if let Some(glob) = &given.namespace {
        signs.push(Sign::Namespace(WildMatch::new(glob)));
    }
    if let Some(glob) = &given.name {
        if glob.contains('/') {
            let problem = "has a slash, so it matches no Lease; give `namespace` separately";
            return Err(mistake("name", spanned, problem));
        }
        signs.push(Sign::Name(WildMatch::new(glob)));
    }
    for (key, glob) in &given.labels {
        signs.push(Sign::Label(kept(key.clone()), WildMatch::new(glob)));
    }
    if let Some(OwnerMatch { group, kind }) = &given.owner {
        signs.push(Sign::Owner(kept(group.clone()), kept(kind.clone())));
    }
    if let Some(glob) = &given.manager {
        signs.push(Sign::Manager(WildMatch::new(glob)));
    }
    if given.holder_is_name {
        signs.push(Sign::HolderIsName);
    }
    if given.scaffolded_name {
        signs.push(Sign::ScaffoldedName);
    }
    if signs.is_empty() {
        let problem = "has an item with no condition, which would match every Lease";
        return Err(mistake("match", spanned, problem));
    }
    Ok(signs)
}
