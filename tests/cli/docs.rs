//! The docs say what the program does.

use std::fs;

use lab::plugin::repository;
use lab::processes::Workspace;

const SHARED_FLAGS: &str = "For -n, --context and the other flags";

#[test]
fn the_docs_command_reference_is_the_programs_help() {
    let workspace = Workspace::new();
    let help = |line: &str| workspace.run(line, "").exits(0).stdout;
    let top = help("--help");
    let groups = top.split("Inspect:\n").nth(1).unwrap();
    let lines = groups.split("Options:\n").next().unwrap().lines();
    let commands = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let mut page = format!("# Commands\n\nWhat `--help` prints.\n\n```text\n{top}```\n");
    for command in commands {
        assert!(
            help(&format!("{command} --help")).contains("Examples:\n  kubectl"),
            "{command} has no examples"
        );
        let text = help(&format!("{command} -h"));
        assert!(
            !text.contains("--kubeconfig"),
            "{command} repeats the connection flags"
        );
        let text = if command == "options" {
            help(command)
        } else {
            text
        };
        let own = text.split(SHARED_FLAGS).next().unwrap().trim_end();
        page += &format!("\n## {command}\n\n```text\n{}\n```\n", own);
    }
    let page: String = page
        .lines()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect();
    let path = repository().join("docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page,
        "docs/commands.md is out of date: run `UPDATE_DOCS=1 cargo test docs`"
    );
}

#[test]
fn every_command_in_the_docs_is_well_formed_and_every_link_leads_somewhere() {
    let workspace = Workspace::new();
    let command = regex::Regex::new(r"(?m)^\s*(?:\$ )?kubectl lease ([a-z][^|#>\n]*)").unwrap();
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let pages = fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for path in pages
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain([repository().join("README.md")])
    {
        let page = fs::read_to_string(&path).unwrap();
        for found in command
            .captures_iter(&page)
            .filter(|found| !found[1].starts_with("completion"))
        {
            // The reader's shell would expand this.
            let line = found[1].replace("$IMAGE", "example.com/kubectl-lease:1");
            let output = workspace.run(&line, "");
            assert_ne!(
                output.code,
                Some(2),
                "{}: {}\n{output}",
                path.display(),
                &found[0]
            );
        }
        for found in link.captures_iter(&page) {
            let target = if found[1].is_empty() {
                path.clone()
            } else {
                path.with_file_name(&found[1])
            };
            let text = fs::read_to_string(&target)
                .unwrap_or_else(|_| panic!("{}: {}", path.display(), &found[0]));
            let anchors = text.lines().filter_map(|line| {
                Some(
                    line.strip_prefix("##")?
                        .trim_matches(['#', ' '])
                        .to_lowercase()
                        .replace(['\'', ',', '`'], "")
                        .replace(' ', "-"),
                )
            });
            assert!(
                found
                    .get(2)
                    .is_none_or(|wanted| anchors.into_iter().any(|it| it == wanted.as_str())),
                "{}: {}",
                path.display(),
                &found[0]
            );
        }
    }
}

#[test]
fn a_folder_imports_only_from_those_above_it_in_the_map() {
    let page = fs::read_to_string(repository().join("docs/development.md")).unwrap();
    let map = page.split("| In `src/` |").nth(1).unwrap();
    let row = regex::Regex::new(r"(?m)^\| `(\w+)(?:/|\.rs)` \|").unwrap();
    let rows = row.captures_iter(map.split("\n\n").next().unwrap());
    let layers: Vec<String> = rows.map(|found| found[1].to_owned()).collect();
    let import = regex::Regex::new(r"\bcrate::(\w+)").unwrap();
    let source = repository().join("src");
    for entry in walkdir::WalkDir::new(&source) {
        let path = entry.unwrap().into_path();
        let is_test = path
            .strip_prefix(&source)
            .unwrap()
            .iter()
            .any(|part| part == "tests");
        if is_test || path.extension().is_none_or(|it| it != "rs") || path == source.join("main.rs")
        {
            continue;
        }
        let top = path.strip_prefix(&source).unwrap().iter().next().unwrap();
        let own = top.to_str().unwrap().trim_end_matches(".rs");
        let rank = layers.iter().position(|layer| layer == own);
        let allowed = &layers[..=rank.unwrap_or_else(|| panic!("the map lacks {own}"))];
        for found in import.captures_iter(&fs::read_to_string(&path).unwrap()) {
            assert!(
                allowed.contains(&found[1].to_owned()),
                "{} imports {}",
                path.display(),
                &found[1]
            );
        }
    }
}
