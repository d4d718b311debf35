//! Which workers are alive. Only people and alerts read this: leases decide who has a job.

use std::time::Duration;

use underlay_wire::{JobSummary, Worker};

use crate::{Catalog, Result, overview::job_summary, sql::Row};

/// How long a silent worker is listed.
const LATELY: Duration = Duration::from_secs(60);

impl Catalog {
    /// Notes that a worker is alive, and forgets those that are not.
    pub async fn note_worker(&self, name: &str, slots: u64) -> Result<()> {
        let now = self.now();
        let mut db = self.write("note_worker").await?;
        db.run(
            "INSERT INTO live_workers (name, version, slots, seen_at, listed_until) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (name) DO UPDATE SET version = $2, slots = $3, seen_at = $4, listed_until = $5",
            &[&name, &env!("CARGO_PKG_VERSION"), &slots, &now, &(now + LATELY)],
        )
        .await?;
        db.commit().await?;
        // Apart, or two workers that come back from an outage would each wait on the other's row.
        self.write_one("forget_workers", "DELETE FROM live_workers WHERE listed_until <= $1", &[&now])
            .await
            .map(drop)
    }

    /// Takes a worker that is stopping off the list.
    pub async fn retire_worker(&self, name: &str) -> Result<()> {
        self.write_one("forget_workers", "DELETE FROM live_workers WHERE name = $1", &[&name]).await.map(drop)
    }

    pub async fn workers(&self) -> Result<Vec<Worker>> {
        let mut db = self.read("workers").await?;
        let rows = db
            .all("SELECT * FROM live_workers WHERE listed_until > $1 ORDER BY name", &[&self.now()])
            .await?;
        let sql = "SELECT * FROM work WHERE state IN ('queued', 'running') AND state = 'running' ORDER BY id";
        let running = db.all(sql, &[]).await?.iter().map(job_summary).collect::<Result<Vec<_>>>()?;
        let worker = |row: &Row| {
            let name: String = row.get("name")?;
            let is_its = |job: &&JobSummary| job.worker.as_ref() == Some(&name);
            Ok(Worker {
                running: running.iter().filter(is_its).cloned().collect(),
                release: row.get("version")?,
                slots: row.get("slots")?,
                seen_at: row.get("seen_at")?,
                name,
            })
        };
        rows.iter().map(worker).collect()
    }
}
