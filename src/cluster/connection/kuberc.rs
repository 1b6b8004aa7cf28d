//! Which credential plugins the user's kuberc file allows.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::cluster::connection::home::kube_folder;
use crate::error::{Context, Error, Result};
use crate::input::read_text;

#[derive(Debug, PartialEq)]
pub enum PluginPolicy {
    AllowAll,
    DenyAll,
    Allowlist(Vec<String>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Kuberc {
    credential_plugin_policy: Option<String>,
    credential_plugin_allowlist: Option<Vec<AllowlistEntry>>,
}

#[derive(Deserialize)]
struct AllowlistEntry {
    command: Option<String>,
    /// What kubectl 1.35 calls `command`.
    name: Option<String>,
}

impl PluginPolicy {
    /// `flag` is `--kuberc`. A file that cannot be read is an error, since it may have been meant to deny a plugin.
    pub fn load(flag: Option<&Path>) -> Result<Self> {
        let variable = std::env::var_os("KUBERC").filter(|path| !path.is_empty());
        let is_disabled =
            std::env::var("KUBECTL_KUBERC").is_ok_and(|value| value.eq_ignore_ascii_case("false"));
        let is_off = flag.is_none() && variable.as_ref().is_some_and(|path| path == "off");
        if is_disabled || is_off {
            return Ok(Self::AllowAll);
        }
        let chosen = flag.map(Path::to_owned).or(variable.map(PathBuf::from));
        let Some(path) = chosen
            .clone()
            .or_else(|| Some(kube_folder()?.join("kuberc")))
        else {
            return Ok(Self::AllowAll);
        };
        let attempt = format!(
            "cannot read the credential plugin policy in {}",
            path.display()
        );
        match File::open(&path).and_then(read_text) {
            Err(cause) if cause.kind() == ErrorKind::NotFound && chosen.is_none() => {
                Ok(Self::AllowAll)
            }
            text => Self::parse(&text.context(&attempt)?).context(&attempt),
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let options = serde_saphyr::options! { with_snippet: false };
        let documents: Vec<Kuberc> = serde_saphyr::from_multiple_with_options(text, options)
            .map_err(|cause| cause.to_string())?;
        let has_policy = |document: &Kuberc| {
            document.credential_plugin_policy.is_some()
                || document.credential_plugin_allowlist.is_some()
        };
        let Some(preference) = documents.into_iter().find(has_policy) else {
            return Ok(Self::AllowAll);
        };
        let policy = preference.credential_plugin_policy.unwrap_or_default();
        match (policy.as_str(), preference.credential_plugin_allowlist) {
            ("" | "AllowAll", None) => Ok(Self::AllowAll),
            ("DenyAll", None) => Ok(Self::DenyAll),
            ("" | "AllowAll" | "DenyAll", Some(_)) => {
                Err("it has an allowlist, but the policy is not Allowlist".to_owned())
            }
            ("Allowlist", Some(entries)) if !entries.is_empty() => {
                let commands = entries
                    .into_iter()
                    .map(|entry| entry.command.or(entry.name));
                let commands = commands
                    .collect::<Option<_>>()
                    .ok_or("an entry of the allowlist has no command")?;
                Ok(Self::Allowlist(commands))
            }
            ("Allowlist", _) => Err("the allowlist is empty".to_owned()),
            _ => Err(format!("{policy:?} is not AllowAll, DenyAll or Allowlist")),
        }
    }

    /// An entry allows `program` if both are written the same, or if `find` gives both the same path.
    pub fn permit(&self, program: &str, find: impl Fn(&str) -> Option<PathBuf>) -> Result<()> {
        let reason = match self {
            Self::AllowAll => return Ok(()),
            Self::DenyAll => "credentialPluginPolicy is DenyAll",
            Self::Allowlist(entries) => {
                let path = find(program);
                let allows =
                    |entry: &String| entry == program || (path.is_some() && find(entry) == path);
                if entries.iter().any(allows) {
                    return Ok(());
                }
                "credentialPluginAllowlist does not have it"
            }
        };
        let message =
            format!("the credential plugin {program} was not run: your kuberc's {reason}");
        Err(Error::failed(message).hint("if you trust that program, allow it in your kuberc file"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_that_contradicts_itself_is_an_error() {
        let both = PluginPolicy::Allowlist(vec!["aws".into(), "az".into()]);
        let list = "credentialPluginAllowlist: [{command: aws}, {name: az}]";
        for (text, expected) in [
            (String::new(), Some(PluginPolicy::AllowAll)),
            (
                "kind: Preference\naliases: []".into(),
                Some(PluginPolicy::AllowAll),
            ),
            (
                "kind: Other\n---\ncredentialPluginPolicy: DenyAll".into(),
                Some(PluginPolicy::DenyAll),
            ),
            (
                format!("credentialPluginPolicy: Allowlist\n{list}"),
                Some(both),
            ),
            (format!("credentialPluginPolicy: AllowAll\n{list}"), None),
            (list.into(), None),
            ("credentialPluginPolicy: Allowlist".into(), None),
            (
                "credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{}]".into(),
                None,
            ),
            ("credentialPluginPolicy: denyall".into(), None),
            ("credentialPluginPolicy: [".into(), None),
        ] {
            assert_eq!(PluginPolicy::parse(&text).ok(), expected, "{text}");
        }
    }

    #[test]
    fn an_entry_allows_the_program_that_it_resolves_to() {
        let find = |name: &str| (!name.contains("missing")).then(|| Path::new("/bin").join(name));
        for (entry, program, is_allowed) in [
            ("aws", "aws", true),
            ("aws", "/bin/aws", true),
            ("/bin/aws", "aws", true),
            ("aws", "/tmp/aws", false),
            ("missing", "also-missing", false),
        ] {
            let policy = PluginPolicy::Allowlist(vec![entry.into()]);
            assert_eq!(
                policy.permit(program, find).is_ok(),
                is_allowed,
                "{entry} {program}"
            );
        }
    }
}
