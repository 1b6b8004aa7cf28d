//! Finds a program as kubectl does. Rust's own search ignores `PATHEXT`, so it misses a plugin that is a `.cmd` file.

use std::path::{Path, PathBuf};

const DEFAULT_PATHEXT: &str = ".com;.exe;.bat;.cmd";

pub struct SearchPath {
    folders: Vec<PathBuf>,
    /// Empty where a program needs no extension.
    extensions: Vec<String>,
}

impl SearchPath {
    pub fn from_environment() -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut extensions = Vec::new();
        if cfg!(windows) {
            extensions = parse_pathext(&std::env::var("PATHEXT").unwrap_or_default());
        }
        Self {
            folders: std::env::split_paths(&path).collect(),
            extensions,
        }
    }

    pub fn find(&self, program: &str) -> Option<PathBuf> {
        self.candidates(program)
            .into_iter()
            .find(|path| is_executable(path))
    }

    /// The paths that `program` may mean, most preferred first.
    fn candidates(&self, program: &str) -> Vec<PathBuf> {
        let mut names = Vec::new();
        if self.extensions.is_empty() || Path::new(program).extension().is_some() {
            names.push(PathBuf::from(program));
        }
        for extension in &self.extensions {
            names.push(format!("{program}{extension}").into());
        }
        if program.contains(std::path::is_separator) {
            return names;
        }
        // kubectl does not run a program that only the current folder has.
        let folders = self.folders.iter().filter(|folder| folder.has_root());
        folders
            .flat_map(|folder| names.iter().map(|name| folder.join(name)))
            .collect()
    }
}

fn parse_pathext(list: &str) -> Vec<String> {
    let list = if list.is_empty() {
        DEFAULT_PATHEXT
    } else {
        list
    };
    list.split(';')
        .filter(|extension| !extension.is_empty())
        .map(|extension| format!(".{}", extension.trim_start_matches('.').to_lowercase()))
        .collect()
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;

    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_executable(path: &Path) -> bool {
    path.is_file()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_folder_is_tried_with_each_extension_of_pathext() {
        for (pathext, program, expected) in [
            (None, "login", "/a/login /b/login"),
            (None, "./login", "./login"),
            (
                Some(".EXE;;CMD"),
                "gcloud",
                "/a/gcloud.exe /a/gcloud.cmd /b/gcloud.exe /b/gcloud.cmd",
            ),
            (
                Some(".EXE"),
                "az.cmd",
                "/a/az.cmd /a/az.cmd.exe /b/az.cmd /b/az.cmd.exe",
            ),
            (Some(""), "/c/az", "/c/az.com /c/az.exe /c/az.bat /c/az.cmd"),
        ] {
            let search_path = SearchPath {
                folders: ["/a", ".", "", "/b"].map(PathBuf::from).into(),
                extensions: pathext.map(parse_pathext).unwrap_or_default(),
            };
            let expected: Vec<PathBuf> = expected.split(' ').map(Into::into).collect();
            assert_eq!(search_path.candidates(program), expected, "{program}");
        }
    }
}
