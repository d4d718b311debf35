//! The web pages: a request in, engine calls, HTML out. Templates escape all that is spliced into them; only
//! [`markdown`] writes HTML in another way.

mod assets;
mod charts;
mod cookie;
mod format;
mod frame;
mod guard;
mod layout;
mod links;
mod markdown;
mod pages;
mod value;
mod widgets;

use std::sync::Arc;

use axum::{
    Router,
    middleware::from_fn_with_state,
    routing::{MethodRouter, get, post},
};
use underlay_api::shared::{ApiError, Limiter, common, export, get_file, grant_access};
use underlay_engine::{Engine, Error};

type Routes = Vec<(String, MethodRouter<Engine>)>;

/// The routes under a collection, each of which takes an `Access`.
fn collection_routes() -> Routes {
    let of_version = [
        ("", get(pages::overview::show)),
        ("/records", get(pages::records::show)),
        ("/record", get(pages::record::show)),
        ("/record.json", get(pages::record::download)),
        ("/schemas", get(pages::schemas::show)),
        ("/files", get(pages::files::show)),
    ];
    let others = [
        ("/versions", get(pages::versions::show)),
        ("/diff", get(pages::diff::show)),
        ("/pushes", get(pages::pushes::show)),
        ("/pushes/{session}", get(pages::push::show)),
        ("/files/{hash}", get(get_file)),
        ("/export", get(export)),
    ];
    let pinned = under("/{owner}/{slug}/versions/{version}", of_version.clone());
    [pinned, under("/{owner}/{slug}", of_version), under("/{owner}/{slug}", others)].concat()
}

/// No owner can be called `-`.
fn site_routes() -> Routes {
    let routes = [
        ("/", get(pages::home::show)),
        ("/{owner}", get(pages::home::show_owner)),
        ("/-/operations", get(pages::operations::show)),
        ("/-/sign-in", get(pages::sign_in::show).post(pages::sign_in::submit)),
        ("/-/sign-out", post(pages::sign_in::leave)),
    ];
    under("", routes)
}

fn under<const N: usize>(prefix: &str, routes: [(&str, MethodRouter<Engine>); N]) -> Routes {
    routes.map(|(path, handler)| (format!("{prefix}{path}"), handler)).into()
}

fn mount(routes: Routes) -> Router<Engine> {
    routes.into_iter().fold(Router::new(), |router, (path, handler)| router.route(&path, handler))
}

/// The path of every page.
pub fn paths() -> impl Iterator<Item = String> {
    collection_routes().into_iter().chain(site_routes()).map(|(path, _)| path)
}

/// It takes every path that the API does not.
pub fn router(engine: Engine, limiter: Arc<Limiter>) -> Router {
    let pages = mount(collection_routes())
        .route_layer(from_fn_with_state(engine.clone(), grant_access))
        .merge(mount(site_routes()))
        .fallback(pages::refusal::unknown_path)
        .method_not_allowed_fallback(async || {
            ApiError::from(Error::refused(405, "This address does not take that method"))
        })
        .layer(from_fn_with_state((engine.clone(), limiter), guard::admit));
    common(pages.merge(assets::router()).with_state(engine))
}
