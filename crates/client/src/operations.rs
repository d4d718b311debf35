//! A host's sessions, jobs and workers, for its operator. None of this is part of the protocol.

use reqwest::Method;
use serde::{Serialize, de::DeserializeOwned};
use underlay_wire::{
    JobId, JobSummary, JobsQuery, Queue, SessionDetail, SessionId, SessionSummary, SessionsQuery,
};

use crate::{Client, Collection, Result};

impl Client {
    async fn look<T: DeserializeOwned>(&self, route: &[&str], query: &impl Serialize) -> Result<T> {
        self.json(|| self.request(Method::GET, self.origin().api(route.iter().copied())).query(query)).await
    }

    /// Fails unless the server's database and store answer.
    pub async fn check_ready(&self) -> Result<()> {
        let mut url = self.origin().api([]);
        url.set_path("readyz");
        self.bytes(|| self.request(Method::GET, url.clone()), 0).await.map(drop)
    }

    /// One page, newest first.
    pub async fn sessions(&self, query: &SessionsQuery) -> Result<Vec<SessionSummary>> {
        self.look(&["sessions"], query).await
    }

    pub async fn describe_session(&self, id: SessionId) -> Result<SessionDetail> {
        self.look(&["sessions", &id.to_string()], &()).await
    }

    pub async fn retry_session(&self, id: SessionId) -> Result<SessionDetail> {
        self.post(&["sessions", &id.to_string(), "retry"], &()).await
    }

    pub async fn cancel_session(&self, id: SessionId) -> Result<SessionDetail> {
        self.post(&["sessions", &id.to_string(), "cancel"], &()).await
    }

    /// One page, newest first.
    pub async fn jobs(&self, query: &JobsQuery) -> Result<Vec<JobSummary>> {
        self.look(&["jobs"], query).await
    }

    pub async fn retry_job(&self, id: JobId) -> Result<JobSummary> {
        self.post(&["jobs", &id.to_string(), "retry"], &()).await
    }

    pub async fn cancel_job(&self, id: JobId) -> Result<JobSummary> {
        self.post(&["jobs", &id.to_string(), "cancel"], &()).await
    }

    pub async fn queue(&self) -> Result<Queue> {
        self.look(&["queue"], &()).await
    }
}

impl Collection {
    /// One page, newest first. Any token for the collection may ask.
    pub async fn sessions(&self, query: &SessionsQuery) -> Result<Vec<SessionSummary>> {
        self.client.json(|| self.request(Method::GET, &["sessions"]).query(query)).await
    }

    pub async fn describe_session(&self, id: SessionId) -> Result<SessionDetail> {
        self.get(&["sessions", &id.to_string()], &[]).await
    }
}
