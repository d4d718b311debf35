//! The HTTP API: a request in, one engine call, an answer out.

mod auth;
mod body;
mod drain;
mod error;
mod extract;
mod routes;

use axum::{
    Router, middleware,
    routing::{get, post, put},
};
pub use routes::health::router as health_router;
use routes::{collections, files, push, records, versions};
use underlay_engine::{Engine, Error};

use crate::error::ApiError;

pub fn router(engine: Engine) -> Router {
    const C: &str = "/api/collections/{owner}/{slug}";
    let under = |path: &str| format!("{C}{path}");
    let collection = Router::new()
        .route(C, get(collections::describe))
        .route(&under("/versions"), get(versions::list))
        .route(&under("/versions/{version}"), get(versions::describe))
        .route(&under("/versions/{version}/records.ndjson"), get(records::lines))
        .route(&under("/log"), get(versions::log))
        .route(&under("/push"), post(push::open))
        .route(&under("/push/{session}"), get(push::status).delete(push::abandon))
        .route(&under("/push/{session}/records"), post(push::records))
        .route(&under("/push/{session}/deletes"), post(push::deletes))
        .route(&under("/push/{session}/uploads"), get(push::uploads))
        .route(&under("/push/{session}/commit"), post(push::commit))
        .route(&under("/files/{file}"), put(files::put))
        .route_layer(middleware::from_fn_with_state(engine.clone(), auth::grant_access));
    Router::new()
        .route("/api/accounts/{owner}/collections", post(collections::create))
        .merge(collection)
        .route_layer(middleware::from_fn_with_state(engine.clone(), auth::authenticate))
        .with_state(engine.clone())
        .merge(health_router(engine))
        .fallback(async || ApiError::from(Error::not_found()))
        .method_not_allowed_fallback(async || {
            ApiError::from(Error::refused(405, "This URL does not take that method"))
        })
        .layer(middleware::from_fn(drain::finish_reading))
}
