//! `web_fetch`.

use crate::harness::*;

#[test]
fn a_fetched_page_reaches_the_model_as_text() {
    let port = wire::serve(false, |_, socket| {
        let page = "<table><tr><td>Tea<td><td><del>50</del><ins>$19<sup>99</sup></ins></table>";
        wire::respond(socket, 200, "Content-Type: text/html\r\n", page);
    });
    let host = format!("127.0.0.1:{port}");
    let home = Home::with(json!({"agents": {"main": {"allowHosts": [host]}}}));
    let fetch = call("web_fetch", json!({"url": format!("http://{host}/")}));
    has(
        tool(&home, &home.serve(), fetch),
        "| Tea | | ~~50~~ $19^99 |",
    );
}
