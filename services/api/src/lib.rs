//! The HTTP API: a request in, one engine call, an answer out.

mod auth;
mod body;
mod caching;
mod drain;
mod error;
mod extract;
mod habits;
mod observe;
mod openapi;
mod range;
mod rate;
mod routes;
mod streaming;

use std::sync::Arc;

use axum::{
    Json, Router,
    middleware::{from_fn, from_fn_with_state},
    routing::{any, get},
};
pub use routes::health::router as health_router;
use underlay_engine::{Engine, Error};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::{error::ApiError, rate::Limiter};

/// What the web pages take from the API, so that both follow one set of rules.
pub mod shared {
    pub use crate::{
        auth::grant_access,
        error::{ApiError, Result},
        extract::{Path, Query, Reader, Root},
        habits::common,
        rate::Limiter,
        routes::{bulk::export, files::get_file, uploads::Origin},
    };
}

/// Serve it with `into_make_service_with_connect_info`, or all anonymous callers share one rate limit.
pub fn router(engine: Engine, limiter: Arc<Limiter>) -> Router {
    let collection = routes::reads()
        .route_layer(from_fn(caching::validate))
        .merge(routes::on_collection())
        .route_layer(from_fn_with_state(engine.clone(), auth::grant_access));
    let (router, document) = OpenApiRouter::with_openapi(openapi::Base::openapi())
        .nest("/api/collections/{owner}/{slug}", collection)
        .merge(routes::hosting())
        .route_layer(from_fn_with_state((engine.clone(), limiter), auth::authenticate))
        .merge(routes::open())
        .split_for_parts();
    let document = Arc::new(openapi::finish(document));
    let router = router
        .route("/api/openapi.json", get(async || Json(document)))
        .with_state(engine)
        .route("/api/{*unknown}", any(async || ApiError::from(Error::not_found())))
        .method_not_allowed_fallback(async || {
            ApiError::from(Error::refused(405, "This URL does not take that method"))
        })
        .layer(from_fn(drain::finish_reading));
    habits::apply(router)
}
