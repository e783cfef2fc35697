//! Markdown, as chats show it.

use super::markup::{split, to_html};
use crate::support::visible;

#[test]
fn markdown_becomes_telegrams_html() {
    let cases = [
        (
            "# Title\n- **a** _b_ ~~c~~ `<d>`",
            "<b>Title</b>\n• <b>a</b> <i>b</i> <s>c</s> <code>&lt;d&gt;</code>",
        ),
        (
            "snake_case_name, 2 * 3 * 4 & **open",
            "snake_case_name, 2 * 3 * 4 &amp; **open",
        ),
        (
            "[a](https://x.example/?a&b) [b](javascript:x)",
            "<a href=\"https://x.example/?a&amp;b\">a</a> [b](javascript:x)",
        ),
        (
            "```rust\nlet **a** = b<c;\n```\n> q\n> r",
            "<pre><code class=\"language-rust\">let **a** = b&lt;c;</code></pre>\n<blockquote>q\nr</blockquote>",
        ),
        (
            "[Mercury](https://example.org/Mercury_(planet)) ***x*** **a *b***",
            "<a href=\"https://example.org/Mercury_(planet)\">Mercury</a> <b><i>x</i></b> <b>a <i>b</i></b>",
        ),
        ("| a |\n|---|", "<pre>| a |\n|---|</pre>"),
    ];
    cases
        .into_iter()
        .for_each(|(markdown, html)| assert_eq!(to_html(markdown, "\n"), html));
}

#[test]
fn long_text_is_split_with_code_blocks_intact() {
    let block = format!("```sh\n{}```\n", "echo 🦀 <\n".repeat(200));
    let source = format!(
        "{}\n{block}{}\n```\n{}```",
        "word ".repeat(700),
        "🦀".repeat(5000),
        "long\n".repeat(2000)
    );
    let parts = split(&source, true, 4000);
    assert!(parts.iter().any(|part| part.contains(block.trim_end())));
    let shown: Vec<String> = parts
        .iter()
        .map(|part| visible(&to_html(part, "\n")).unwrap())
        .collect();
    assert!(
        shown
            .iter()
            .all(|part| part.encode_utf16().count() <= 4096 && !part.contains("```"))
    );
    assert_eq!(
        ["word", "🦀", "long"].map(|piece| shown.concat().matches(piece).count()),
        [700, 5200, 2000]
    );
}
