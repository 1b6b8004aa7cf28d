//! Releases of the lock that OpenTofu's `kubernetes` backend takes.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::install::{self, OPENTOFU};
use crate::report::Report;
use crate::trials::{Settings, side_by_side};
use lab::Lab;
use lab::namespace::Namespace;
use lab::processes::{Output, Process, wait_for};

const LOCK: &str = "lock-tfstate-default-prod";

type Case = (&'static str, fn(&Settings, &Project) -> &'static str);

const CASES: [Case; 3] = [
    ("Killed; `release --yes --holder ID`", killed),
    ("Running; `release --yes`", unconfirmed),
    ("Running; `release --yes --force`, then `undo`", forced),
];

pub fn run(settings: &Settings, report: &mut Report) {
    let tofu = install::opentofu();
    let results = side_by_side(&Lab::start(), &CASES, report, |(_, case), ns, results| {
        results.push(case(settings, &Project::new(ns, tofu.clone())));
    });
    let rows: Vec<_> = CASES
        .iter()
        .zip(results)
        .map(|((name, _), result)| {
            vec![
                name.to_string(),
                result.first().unwrap_or(&"WRONG").to_string(),
            ]
        })
        .collect();
    report.table(&format!("OpenTofu {OPENTOFU} `apply` | Result"), &rows);
}

fn killed(settings: &Settings, project: &Project) -> &'static str {
    project.start_apply().kill();
    project.assert_locked();
    let line = format!("release {LOCK} --yes --holder={}", project.ns.holder(LOCK));
    settings.plugin(project.ns, &line).exits(0);
    project.let_apply_finish();
    project.spawn("apply -auto-approve").finish().exits(0);
    "The next `apply` takes the lock and succeeds"
}

fn unconfirmed(settings: &Settings, project: &Project) -> &'static str {
    let apply = project.start_apply();
    settings
        .plugin(project.ns, &format!("release {LOCK} --yes"))
        .exits(3);
    project.assert_locked();
    project.let_apply_finish();
    apply.finish().exits(0);
    "Refused; the `apply` keeps its lock and succeeds"
}

fn forced(settings: &Settings, project: &Project) -> &'static str {
    let apply = project.start_apply();
    settings
        .plugin(project.ns, &format!("release {LOCK} --yes --force"))
        .exits(0);
    assert!(apply.exit_status().is_none() && project.ns.holder(LOCK).is_empty());
    settings
        .plugin(project.ns, &format!("undo {LOCK} --yes"))
        .exits(0);
    project.assert_locked();
    project.let_apply_finish();
    apply.finish().exits(0);
    project.plan().exits(0);
    "The lock is freed and **the `apply` runs on**. After `undo` it is locked again, and the `apply` unlocks it"
}

/// One resource, whose creation lasts until [`Project::let_apply_finish`].
struct Project<'a> {
    ns: &'a Namespace<'a>,
    tofu: PathBuf,
    folder: PathBuf,
}

impl<'a> Project<'a> {
    fn new(ns: &'a Namespace<'a>, tofu: PathBuf) -> Self {
        let folder = ns.lab.workspace.path("project");
        let backend = json!({"secret_suffix": "prod", "namespace": ns.name, "config_path": ns.lab.kubeconfig});
        let work = "touch started; until [ -e finish ]; do sleep 0.2; done";
        let configuration = json!({
            "terraform": {"backend": {"kubernetes": backend}},
            "resource": {"terraform_data": {"slow": {"provisioner": {"local-exec": {"command": work}}}}},
        });
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("main.tf.json"), configuration.to_string()).unwrap();
        let project = Self { ns, tofu, folder };
        project.spawn("init").finish().exits(0);
        project
    }

    fn spawn(&self, line: &str) -> Process {
        let workspace = &self.ns.lab.workspace;
        let mut command = workspace.command(&self.tofu, &format!("{line} -no-color -input=false"));
        workspace.spawn(command.current_dir(&self.folder))
    }

    fn start_apply(&self) -> Process {
        let apply = self.spawn("apply -auto-approve");
        wait_for("the apply to start", || {
            self.folder.join("started").exists().then_some(())
        });
        apply
    }

    fn let_apply_finish(&self) {
        fs::write(self.folder.join("finish"), "").unwrap();
    }

    fn plan(&self) -> Output {
        self.spawn("plan").finish()
    }

    #[track_caller]
    fn assert_locked(&self) {
        self.plan().exits(1).says("Error acquiring the state lock");
    }
}
