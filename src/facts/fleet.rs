//! Several clusters, asked at once, so that one that fails or hangs holds up no other.

use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::timeout;

use crate::error::{Error, Origin, Result};
use crate::facts::Source;

/// Answers are shown together, unless the next one takes this long to come.
const QUIET_PERIOD: Duration = Duration::from_secs(2);

/// What a command reads: one cluster, one dump, or a cluster for each of many contexts.
pub struct Fleet {
    pub members: Vec<Member>,
    /// How long a login may take. There is no limit where a person may be typing a password.
    pub login_limit: Option<Duration>,
}

pub struct Member {
    pub origin: Origin,
    /// An error if the context's configuration cannot be used.
    pub source: Result<Source>,
}

/// What one member said, or why it could not.
pub struct Answer<'a, T> {
    pub origin: &'a Origin,
    pub result: Result<(&'a Source, T)>,
}

/// The answers that have yet to be taken. They make progress only while they are awaited.
pub struct Answers<'a, T> {
    pending: FuturesUnordered<LocalBoxFuture<'a, Answer<'a, T>>>,
}

impl Fleet {
    pub fn of_one(source: Source) -> Self {
        Self {
            members: vec![Member {
                origin: source.origin.clone(),
                source: Ok(source),
            }],
            login_limit: None,
        }
    }

    /// Whether the user asked for many contexts, even if only one matched. Output then names them.
    pub fn names_contexts(&self) -> bool {
        self.members
            .iter()
            .any(|member| member.origin.context.is_some())
    }

    /// Puts one question to every member at once.
    pub fn ask<'a, T>(
        &'a self,
        question: impl AsyncFn(&'a Source) -> Result<T> + Copy + 'a,
    ) -> Answers<'a, T> {
        let ask = async move |member: &'a Member| {
            let source = member.source.as_ref().map_err(Error::clone)?;
            self.log_in(source).await?;
            Ok((source, question(source).await?))
        };
        let answer = |member: &'a Member| {
            let answer = async move {
                Answer {
                    origin: &member.origin,
                    result: ask(member).await,
                }
            };
            answer.boxed_local()
        };
        Answers {
            pending: self.members.iter().map(answer).collect(),
        }
    }

    /// A request's time limit leaves the login out, so a hung credential plugin needs a limit of its own.
    async fn log_in(&self, source: &Source) -> Result<()> {
        let (Some(cluster), Some(limit)) = (source.cluster(), self.login_limit) else {
            return Ok(());
        };
        let Ok(session) = timeout(limit, cluster.connection.session()).await else {
            let limit = humantime::format_duration(limit);
            let error = Error::failed(format!("the login did not finish within {limit}"));
            return Err(error.hint("allow longer with --request-timeout"));
        };
        session.map(drop)
    }
}

impl<'a, T> Answers<'a, T> {
    pub async fn next_answer(&mut self) -> Option<Answer<'a, T>> {
        self.pending.next().await
    }

    /// Waits for every answer. They are in the order of their contexts' names.
    pub async fn all(&mut self) -> Vec<Answer<'a, T>> {
        let mut answers: Vec<_> = self.pending.by_ref().collect().await;
        answers.sort_by_key(|answer| &answer.origin.context);
        answers
    }

    /// The answers that come before a quiet period, in the same order. It is empty when none is left.
    pub async fn next_batch(&mut self) -> Vec<Answer<'a, T>> {
        let mut answers: Vec<_> = self.pending.next().await.into_iter().collect();
        while let Ok(Some(answer)) = timeout(QUIET_PERIOD, self.pending.next()).await {
            answers.push(answer);
        }
        answers.sort_by_key(|answer| &answer.origin.context);
        answers
    }
}
