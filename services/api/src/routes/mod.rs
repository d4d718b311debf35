//! The handlers, grouped by the middleware that they need. Adding one here adds it to the OpenAPI document.

mod accounts;
pub mod bulk;
mod collections;
pub mod files;
pub mod health;
mod mirrors;
mod operations;
mod push;
mod records;
mod recovery;
mod takedowns;
pub mod uploads;
mod versions;

use underlay_engine::Engine;
use utoipa_axum::{router::OpenApiRouter, routes};

macro_rules! router {
    ($($module:ident :: $handler:ident),* $(,)?) => {
        OpenApiRouter::new()$(.routes(routes!($module::$handler)))*
    };
}

/// Under a collection's URL, and the same for as long as the collection is.
pub fn reads() -> OpenApiRouter<Engine> {
    router![
        collections::describe_collection,
        versions::list_versions,
        versions::describe_version,
        versions::list_schemas,
        versions::read_log,
        records::list_records,
        records::read_record,
        records::record_history,
        records::diff,
        records::manifest,
        bulk::record_lines,
        bulk::gzipped_records,
        bulk::pack,
        bulk::export,
        files::list_files,
    ]
}

/// The rest of what is under a collection's URL.
pub fn on_collection() -> OpenApiRouter<Engine> {
    router![
        collections::update_collection,
        collections::delete_collection,
        collections::fork,
        mirrors::list_mirrors,
        mirrors::attach_mirror,
        mirrors::sync_mirror,
        mirrors::detach_mirror,
        files::get_file,
        files::put_file,
        uploads::begin_upload,
        uploads::list_parts,
        uploads::complete_upload,
        uploads::upload_status,
        operations::list_own_sessions,
        operations::describe_own_session,
        push::open_session,
        push::session_status,
        push::abandon_session,
        push::upload_records,
        push::upload_deletes,
        push::list_uploads,
        push::commit,
        records::look_up,
        takedowns::withhold_record,
    ]
}

/// About no one collection.
pub fn hosting() -> OpenApiRouter<Engine> {
    router![
        accounts::identify,
        accounts::list_accounts,
        accounts::create_account,
        accounts::list_tokens,
        accounts::create_token,
        accounts::revoke_token,
        mirrors::all_mirrors,
        recovery::begin_import,
        recovery::import_status,
        recovery::find_staged_object,
        recovery::stage_object,
        recovery::complete_import,
        recovery::collect_garbage,
        recovery::garbage_collection,
        collections::list_collections,
        collections::create_collection,
        operations::list_sessions,
        operations::describe_session,
        operations::retry_session,
        operations::cancel_session,
        operations::list_jobs,
        operations::retry_job,
        operations::cancel_job,
        operations::queue,
        takedowns::list_takedowns,
        takedowns::withhold_file,
        takedowns::lift_takedown,
    ]
}

/// These take no token.
pub fn open() -> OpenApiRouter<Engine> {
    router![health::alive, health::ready, uploads::put_part]
}
