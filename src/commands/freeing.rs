//! The steps that `release`, `failover` and `prune` share: one plan, one prompt, then every Lease side by side.

use std::cell::RefCell;

use crate::commands::backup;
use crate::commands::confirm::{Question, confirm};
use crate::commands::reporter::{ProgressLines, Reporter};
use crate::commands::safeguards::Safeguards;
use crate::error::Result;
use crate::facts::Source;
use crate::model::election::inventory::Inventory;
use crate::model::judged::Judged;
use crate::model::verdict::State;
use crate::recovery::diagnosed;
use crate::recovery::engine::Engine;
use crate::recovery::options::{Command, Options};
use crate::recovery::outcome::decide::decide;
use crate::recovery::outcome::{Outcome, Succession};
use crate::recovery::plan::prepare::{check_again, prepare};
use crate::recovery::plan::{Plan, Plans, Stop, Then, words};
use crate::ui::{Ui, prompt};

pub struct Run<'a> {
    pub ui: &'a Ui,
    pub source: &'a Source,
    pub options: &'a Options,
    pub safeguards: &'a Safeguards,
}

impl Run<'_> {
    pub async fn carry_out(
        &self,
        mut plans: Plans,
        inventory: &Inventory,
        reporter: &mut Reporter<'_>,
    ) -> Result<()> {
        prepare(self.source, &mut plans, inventory, self.options).await?;
        self.report_ended(&mut plans, reporter);
        if plans.active.is_empty() {
            return Ok(());
        }
        self.show(&plans.active).await?;
        if !self.options.is_dry_run()
            && let Err(error) = self.confirm(&mut plans).await
        {
            reporter.report_all(plans.active.iter().map(|plan| &plan.judged), &error);
            plans.active.clear();
        }
        self.report_ended(&mut plans, reporter);
        if plans.active.is_empty() {
            return Ok(());
        }
        self.execute(&plans.active, reporter).await
    }

    fn report_ended(&self, plans: &mut Plans, reporter: &mut Reporter<'_>) {
        for (plan, ending) in plans.ended.drain(..) {
            reporter.report(decide(&plan, &Outcome::new(ending), self.options));
        }
    }

    async fn show(&self, plans: &[Plan]) -> Result<()> {
        let Self { ui, source, .. } = self;
        let connection = &source.require_cluster()?.connection;
        ui.show(&words::target(connection.context(), &connection.server));
        ui.show(&words::lines(plans, self.options));
        for warning in words::warnings(plans, self.options) {
            ui.warn(&warning);
        }
        let mut hints = words::hints(plans);
        if let [plan] = plans
            && plan.judged.verdict.state == State::Stale
            && plan.then == Then::Free
        {
            hints.extend(diagnosed::before_release(source, &plan.judged).await);
        }
        for mut hint in hints {
            self.safeguards.keep_dry_run(&mut hint);
            ui.hint(&hint, &source.origin);
        }
        Ok(())
    }

    /// Asks, looks for objections again, and saves what will be deleted.
    async fn confirm(&self, plans: &mut Plans) -> Result<()> {
        self.ask(&plans.active).await?;
        if !self.safeguards.yes {
            check_again(self.source, plans, self.options).await?;
        }
        if !self.options.delete || plans.active.is_empty() {
            return Ok(());
        }
        backup::save(
            self.ui,
            &self.source.origin,
            plans.active.iter().map(|plan| &plan.object),
            self.safeguards.backup.as_deref(),
            self.source.require_cluster()?.clock.now(),
        )
    }

    async fn ask(&self, plans: &[Plan]) -> Result<()> {
        let options = self.options;
        let question = match plans {
            [plan] if is_routine(plan) => Question::YesNo(plan.key()),
            [plan] => Question::Name(plan.key()),
            _ => Question::Count(plans.len()),
        };
        let verb = match options.command {
            Command::Failover => "move",
            _ if options.delete => "delete",
            _ => "release",
        };
        let is_locked = |plan: &Plan| plan.judged.verdict.state == State::Locked;
        let will_need_holder =
            plans.iter().any(is_locked) && options.holder.is_none() && !options.force;
        match confirm(self.ui, self.safeguards, verb, question).await {
            Err(error) if will_need_holder && !prompt::is_possible() => {
                Err(error.hint("for a Lock, --yes also needs --holder"))
            }
            answer => answer,
        }
    }

    async fn execute(&self, plans: &[Plan], reporter: &mut Reporter<'_>) -> Result<()> {
        let Self { ui, source, .. } = self;
        let cluster = source.require_cluster()?;
        let reporter = RefCell::new(reporter);
        let untaken = RefCell::new(Vec::new());
        let work = async {
            let lines = ProgressLines::new(ui);
            let on_progress = |plan: &Plan, event| lines.show(plan, event);
            let on_outcome = |plan: &Plan, outcome: Outcome| {
                let nobody_took = matches!(outcome.successor, Some(Succession::Nobody { .. }));
                if nobody_took && plan.then == Then::Free {
                    untaken.borrow_mut().push(plan.judged.clone());
                }
                let report = decide(plan, &outcome, self.options);
                reporter.borrow_mut().report(report);
            };
            let cancel = ui.defer_interrupt();
            let engine = Engine::new(cluster, self.options, cancel, &on_progress).await;
            engine.run(plans, &on_outcome).await;
        };
        let ((), printed) = ui.without_blocking(work).await;
        reporter.into_inner().note_output(printed);
        let untaken = untaken.into_inner();
        let leases: Vec<&Judged> = untaken.iter().collect();
        for hint in diagnosed::when_nobody_took(source, &leases).await {
            ui.hint(&hint, &source.origin);
        }
        Ok(())
    }
}

fn is_routine(plan: &Plan) -> bool {
    plan.judged.verdict.state == State::Stale
        && plan.hand_over().is_none()
        && (plan.stop == Stop::AtOnce || plan.stop.wait().is_some())
}
