//! The folder where kubectl keeps its files.

use std::path::{Path, PathBuf};

pub fn kube_folder() -> Option<PathBuf> {
    let home = if cfg!(windows) {
        windows_home(|name| std::env::var(name).ok(), Path::exists)
    } else {
        std::env::home_dir()
    };
    Some(home?.join(".kube"))
}

/// kubectl tries three folders in one order for a kubeconfig, and then in another order for any that exists.
fn windows_home(
    variable: impl Fn(&str) -> Option<String>,
    exists: impl Fn(&Path) -> bool,
) -> Option<PathBuf> {
    let variable = |name| variable(name).filter(|value| !value.is_empty());
    let home = variable("HOME").map(PathBuf::from);
    let profile = variable("USERPROFILE").map(PathBuf::from);
    let drive = match (variable("HOMEDRIVE"), variable("HOMEPATH")) {
        (Some(drive), Some(path)) => Some(PathBuf::from(drive + &path)),
        _ => None,
    };
    let has_kubeconfig = |folder: &&PathBuf| exists(&folder.join(".kube").join("config"));
    let fallbacks = || [&home, &profile, &drive].into_iter().flatten();
    [&home, &drive, &profile]
        .into_iter()
        .flatten()
        .find(has_kubeconfig)
        .or_else(|| fallbacks().find(|folder| exists(folder)))
        .or_else(|| fallbacks().next())
        .cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_windows_the_home_folder_is_chosen_as_kubectl_chooses_it() {
        let all = "HOME=home HOMEDRIVE=H: HOMEPATH=/ana USERPROFILE=profile";
        for (variables, existing, expected) in [
            (all, "home/.kube/config H:/ana/.kube/config", Some("home")),
            (
                all,
                "home H:/ana/.kube/config profile/.kube/config",
                Some("H:/ana"),
            ),
            (all, "home H:/ana profile/.kube/config", Some("profile")),
            (all, "H:/ana profile", Some("profile")),
            (all, "", Some("home")),
            (
                "HOME= HOMEDRIVE=H: USERPROFILE=profile",
                "H:/.kube/config",
                Some("profile"),
            ),
            ("", "", None),
        ] {
            let variable = |name: &str| {
                let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
                Some(pairs.find(|(known, _)| *known == name)?.1.to_owned())
            };
            let exists = |path: &Path| existing.split(' ').any(|known| Path::new(known) == path);
            assert_eq!(
                windows_home(variable, exists),
                expected.map(PathBuf::from),
                "{variables}; {existing}"
            );
        }
    }
}
