//! The OpenAPI document: what the handlers say of themselves, and what they all share.

use serde_json::{Value, json};
use utoipa::{
    OpenApi,
    openapi::{self, path::Operation},
};

use underlay_protocol::{FileHash, Handle, NodeHash};
use underlay_wire::{ErrorBody, ExportFormat, Sets, VersionRef};

#[derive(OpenApi)]
#[openapi(
    info(title = "Underlay", description = "A host for Underlay protocol v2."),
    components(schemas(ErrorBody, ExportFormat, FileHash, Handle, NodeHash, Sets, VersionRef))
)]
pub struct Base;

fn typed<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("a valid part of an OpenAPI document")
}

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

/// A name in braces means the same on every route.
fn path_parameter(name: &str) -> Value {
    let text = json!({ "type": "string", "minLength": 1 });
    let (description, schema) = match name {
        "owner" => ("The owner's handle. Before a collection's id, `_`.", text),
        "slug" => ("The collection's slug, or its id.", text),
        "version" => ("A version's number or hash, or `latest`.", reference("VersionRef")),
        "type" | "id" => ("Of the record, percent-encoded.", text),
        "hash" => ("SHA-256. The prefix `sha256:` is allowed.", reference("FileHash")),
        "part" => ("Counts from 1.", json!({ "type": "integer", "minimum": 1 })),
        _ => ("Its id.", json!({ "type": "string", "format": "uuid" })),
    };
    json!({ "name": name, "in": "path", "required": true, "description": description, "schema": schema })
}

fn complete(path: &str, operation: &mut Operation) {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    operation.parameters.get_or_insert_default().splice(..0, names.map(|name| typed(path_parameter(name))));
    let content = json!({ "application/json": { "schema": reference("ErrorBody") } });
    let refusal = typed(json!({ "description": "An error, or 304 with no body", "content": content }));
    operation.responses.responses.insert("default".into(), refusal);
    for (status, response) in &mut operation.responses.responses {
        if let (openapi::RefOr::T(response), Ok(status)) =
            (response, status.parse::<axum::http::StatusCode>())
            && response.description.is_empty()
        {
            response.description = status.canonical_reason().unwrap_or_default().into();
        }
    }
}

pub fn finish(mut document: openapi::OpenApi) -> openapi::OpenApi {
    for (path, item) in &mut document.paths.paths {
        let operations = [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete];
        operations.into_iter().flatten().for_each(|operation| complete(path, operation));
    }
    let token = typed::<openapi::security::SecurityScheme>(json!({ "type": "http", "scheme": "bearer" }));
    document.components.get_or_insert_default().add_security_scheme("token", token);
    document.security = typed(json!([{}, { "token": [] }]));
    document.info.license = None;
    document
}
