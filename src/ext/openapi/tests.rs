use std::collections::BTreeSet;

use super::*;

#[test]
fn each_route_is_described_and_nothing_else() {
    peacrab::cli::install(crate::EXTENSIONS);
    let document: Value = serde_json::from_str(SOURCE).unwrap();
    let mut described: BTreeSet<_> = document["paths"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect();
    for route in routes::all() {
        let (path, selector) = route.path.split_once('?').unwrap_or((route.path, ""));
        let name = format!("{} {path}", route.method);
        let operation = &document["paths"][&name];
        assert!(
            operation["summary"].is_string(),
            "operations.json lacks {name}"
        );
        assert!(
            selector.is_empty() || operation["query"][selector].is_object(),
            "{name} lacks {selector}"
        );
        described.remove(&name);
    }
    if crate::EXTENSIONS
        .iter()
        .all(|extension| extension.rows.is_some())
    {
        let open = [
            "GET /healthz",
            "POST /v1/webhooks/{name}",
            "PUT /v1/webhooks/{name}",
        ];
        assert_eq!(described, open.map(String::from).into());
    }
}
