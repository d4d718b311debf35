//! `underlay admin session`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;
use underlay_client::{Address, Error, Origin};
use underlay_wire::{SessionDetail, SessionId, SessionState, SessionSummary, SessionsQuery, Units};

use crate::{
    Answer, Connect, jobs,
    listing::{Page, headed, state, state_name},
};

#[derive(Subcommand)]
pub enum Command {
    /// List the sessions of the last week
    List {
        /// https://HOST for the operator, or https://HOST/OWNER/SLUG for any of that collection's tokens
        url: Address,
        #[arg(long, value_parser = state::<SessionState>(&["open", "committing", "committed", "failed", "expired"]))]
        state: Option<SessionState>,
        #[command(flatten)]
        page: Page,
    },
    /// Describe a session and its jobs
    Show {
        /// As for `list`
        url: Address,
        id: SessionId,
    },
    /// Commit a failed session again, from what it has uploaded
    Retry { server: Origin, id: SessionId },
    /// End a session for good, stop its jobs, and remove what it has uploaded
    Cancel { server: Origin, id: SessionId },
}

fn table(sessions: &[SessionSummary]) -> impl Iterator<Item = [String; 7]> {
    let row = |session: &SessionSummary| {
        let Units { done, total } = session.ranges;
        let outcome = match (&session.result, &session.error) {
            (Some(result), _) => result.semver.to_string(),
            (None, Some(error)) if session.can_retry => format!("{} (can be retried)", error.error),
            (None, Some(error)) => error.error.clone(),
            (None, None) => String::new(),
        };
        [
            session.id.to_string(),
            format!("{}/{}", session.owner, session.slug),
            state_name(session.state),
            session.records_received.to_string(),
            if total == 0 { String::new() } else { format!("{done}/{total}") },
            session.created_at.to_string(),
            outcome,
        ]
    };
    headed(
        ["Session", "Collection", "State", "Records", "Ranges", "Opened", "Outcome"],
        sessions.iter().map(row),
    )
}

fn describe(detail: &SessionDetail) -> Result<Answer> {
    let jobs =
        (!detail.jobs.is_empty()).then(|| [Default::default()].into_iter().chain(jobs::table(&detail.jobs)));
    Answer::new(detail, table(std::slice::from_ref(&detail.session)).chain(jobs.into_iter().flatten()))
}

fn only_an_owner() -> anyhow::Error {
    Error::Usage("name a server, https://HOST, or a collection, https://HOST/OWNER/SLUG".into()).into()
}

impl Command {
    pub(crate) async fn run(self, connect: Connect<'_>) -> Result<Answer> {
        match self {
            Self::List { url, state, page } => {
                let query = SessionsQuery { state, limit: Some(page.limit), offset: Some(page.offset) };
                let sessions = match url {
                    Address::Server(server) => connect(&server)?.sessions(&query).await?,
                    Address::Owner(..) => return Err(only_an_owner()),
                    Address::Collection(url) => {
                        connect(&url.origin)?.collection(&url.owner, &url.slug).sessions(&query).await?
                    }
                };
                Answer::new(json!({ "sessions": sessions }), table(&sessions))
            }
            Self::Show { url: Address::Server(server), id } => {
                describe(&connect(&server)?.describe_session(id).await?)
            }
            Self::Show { url: Address::Owner(..), .. } => Err(only_an_owner()),
            Self::Show { url: Address::Collection(url), id } => {
                describe(&connect(&url.origin)?.collection(&url.owner, &url.slug).describe_session(id).await?)
            }
            Self::Retry { server, id } => describe(&connect(&server)?.retry_session(id).await?),
            Self::Cancel { server, id } => describe(&connect(&server)?.cancel_session(id).await?),
        }
    }
}
