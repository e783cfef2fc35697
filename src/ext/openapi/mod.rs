//! `GET /v1/openapi.json`: the API's description, with the routes that this build has. It touches nothing.

use peacrab::base::{Code, Result};
use peacrab::extension::Rows;
use peacrab::http::{Access, Response, Route, routes};
use serde_json::{Value, json};

pub const ROWS: Rows = &[&Route::new("GET", "/v1/openapi.json", Access::Any, |_| {
    Ok(Response::json(&describe()?))
})];

/// It has each route's operation under `METHOD path`, as the route spells that.
const SOURCE: &str = include_str!("operations.json");

/// The paths, their parameters and who may call them come from the route table.
fn describe() -> Result<Value> {
    let mut document: Value =
        serde_json::from_str(SOURCE).map_err(|cause| Code::Internal.error(cause.to_string()))?;
    let operations = document["paths"].take();
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    let mut add = |method: &str, path: &str, access: Option<Access>| {
        let mut operation = operations[format!("{method} {path}")].clone();
        let path = path.replace('*', "{path}");
        let named = path
            .split('/')
            .filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_path = named.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string", "minLength": 1}}));
        let in_query = operation["query"].as_object().into_iter().flatten();
        let in_query =
            in_query.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema}));
        operation["parameters"] = in_path.chain(in_query).collect();
        operation
            .as_object_mut()
            .map(|fields| fields.remove("query"));
        operation["responses"]["default"] = json!({"$ref": "#/components/responses/Error"});
        operation["description"] = match access {
            Some(Access::Any) => "For any token.",
            Some(Access::Person) => {
                "For a person's token. A member or guest gets only what is theirs."
            }
            Some(Access::Owner) => "For an owner's token.",
            None => "It needs none of peacrab's tokens.",
        }
        .into();
        if access.is_none() {
            operation["security"] = json!([]);
        }
        document["paths"][path][method.to_lowercase()] = operation;
    };
    // A route that a parameter selects is part of the operation that has that parameter.
    for route in routes::all().filter(|route| !route.path.contains('?')) {
        add(route.method, route.path, Some(route.access));
    }
    add("GET", "/healthz", None);
    if peacrab::extension::missing(peacrab::extension::Name::Path("/v1/webhooks/*")).is_none() {
        add("POST", "/v1/webhooks/{name}", None);
        add("PUT", "/v1/webhooks/{name}", None);
    }
    Ok(document)
}

#[cfg(test)]
mod tests;
