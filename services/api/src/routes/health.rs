//! The probes that every server process answers.

use axum::{Json, Router, extract::State, routing::get};
use serde_json::{Value, json};
use underlay_engine::Engine;

use crate::error::Result;

pub fn router(engine: Engine) -> Router {
    Router::new().route("/healthz", get(alive)).route("/readyz", get(ready)).with_state(engine)
}

/// The process is running. It says nothing of the database or store, since a restart would not mend those.
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = Object)))]
pub async fn alive() -> Json<Value> {
    Json(json!({ "status": "ok" }))
}

/// The database and the store both answer
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = Object)))]
pub async fn ready(State(engine): State<Engine>) -> Result<Json<Value>> {
    engine.check_ready().await?;
    Ok(alive().await)
}
