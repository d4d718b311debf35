//! The span and the timing of one try of a job.

use std::time::Instant;

use tracing::{Span, field};
use underlay_catalog::Job;
use underlay_telemetry::{METRICS, trace};

use crate::{Error, Result};

pub(super) struct Try {
    pub span: Span,
    kind: String,
    started: Instant,
}

impl Try {
    pub fn start(job: &Job, worker: &str) -> Self {
        let (kind, session) = (job.kind.name(), job.session.map(field::display));
        let (ordinal, tries, trace_id) = (job.ordinal, job.tries, field::Empty);
        let span = tracing::info_span!(parent: None, "job", id = %job.id, kind, session, ordinal, tries, worker, trace_id);
        trace::start(&span, job.trace.as_deref(), || format!("{kind} job"));
        METRICS.job_retries.inc_by((tries > 1).into());
        Self { span, kind, started: Instant::now() }
    }

    pub fn finish(&self, outcome: &Result<()>) {
        let outcome = match outcome {
            Ok(()) => "ok",
            Err(Error::Catalog(underlay_catalog::Error::Fenced)) => "fenced",
            Err(error) if error.is_internal() => "failed",
            Err(_) => "refused",
        };
        METRICS
            .jobs
            .with_label_values(&[self.kind.as_str(), outcome])
            .observe(self.started.elapsed().as_secs_f64());
        trace::finish(&self.span, outcome, outcome == "failed");
    }
}
