//! An agent's `network`.

use crate::harness::*;

fn with_network(network: Value, exec: &str) -> Home {
    let home = Home::new();
    home.model.page("/page", "The page.".into());
    let network = network
        .to_string()
        .replace("PORT", &home.model.port.to_string());
    let network: Value = serde_json::from_str(&network).unwrap();
    home.configure(json!({"agents": {"main": {"network": network, "exec": exec}}}));
    home
}

/// Tries TCP and UDP, to the mock's own port.
fn sockets(home: &Home, server: &Server) -> String {
    let port = home.model.port;
    let script = format!(
        "for kind in tcp udp; do bash -c \"exec 3<>/dev/$kind/127.0.0.1/{port}\" 2>/dev/null && echo $kind=open || echo $kind=shut; done"
    );
    tool(home, server, exec(&script))
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn off_takes_the_network_from_every_tool_and_a_list_from_confined_commands() {
    if !has_jail() {
        return;
    }
    for (network, mode, state, fetches) in [
        (json!("open"), "sandbox", "open", true),
        (json!("off"), "sandbox", "shut", false),
        (json!(" Off"), "full", "shut", false),
        (json!(["example.org"]), "sandbox", "shut", true),
        (json!(["example.org"]), "full", "open", true),
    ] {
        let home = with_network(network, mode);
        has(
            sockets(&home, &home.serve()),
            &format!("tcp={state}\nudp={state}"),
        );
        assert_eq!(
            home.model.last().tool_names().contains(&"web_fetch"),
            fetches
        );
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn web_fetch_reaches_only_the_listed_hosts_also_after_a_redirect() {
    let home = with_network(json!(["127.0.0.1:PORT"]), "off");
    let (server, port) = (home.serve(), home.model.port);
    let elsewhere = wire::serve(false, |_, socket| {
        wire::respond(socket, 200, "", "Elsewhere.")
    });
    let fetch =
        |server: &Server, url: String| tool(&home, server, call("web_fetch", json!({"url": url})));
    has(
        fetch(&server, format!("http://127.0.0.1:{port}/page")),
        "The page.",
    );
    has(
        fetch(&server, format!("http://127.0.0.1:{elsewhere}/")),
        "not among the hosts",
    );
    drop(server);

    let redirecting = wire::serve(false, move |_, socket| {
        wire::respond(
            socket,
            302,
            &format!("location: http://127.0.0.1:{elsewhere}/\r\n"),
            "",
        )
    });
    let agent =
        json!({"network": [format!("127.0.0.1:{redirecting}")], "allowHosts": ["127.0.0.1"]});
    home.configure(json!({"agents": {"main": agent}}));
    has(
        fetch(&home.serve(), format!("http://127.0.0.1:{redirecting}/")),
        "not among the hosts",
    );
}

#[test]
fn a_list_refuses_addresses() {
    for wrong in [json!("none"), json!(false), json!(["https://example.org/"])] {
        has(
            with_network(wrong, "off").cli(&["skills"]).err,
            "agents.main.network",
        );
    }
}
