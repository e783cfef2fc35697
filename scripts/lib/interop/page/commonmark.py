"""The page's Markdown against the examples of the CommonMark specification, which is given as its spec.txt."""

from __future__ import annotations

import json
import re
from pathlib import Path

from common.harness import expect

from .stage import Page

EXAMPLE = re.compile(r"^`{32} example\n(.*?)^\.\n(.*?)^`{32}$", re.DOTALL | re.MULTILINE)
# By their numbers in version 0.31.2: a star between digits, and links within an image's text.
DIFFERENT = {356, 520, 574, 575}
# Both sides as one form, without what the page does on purpose: see docs/web.md.
COMPARE = r"""import("./markdown/blocks.js").then(({markdown}) => {
    const address = written => { try { return decodeURIComponent(written); } catch { return written; } };
    const form = (node, isOurs) => {
        if (node.nodeType === Node.TEXT_NODE) return node.data;
        const inner = () => [...node.childNodes].map(child => form(child, isOurs)).join("");
        const is = selector => node.matches?.(selector);
        const href = () => address(node.getAttribute("href") ?? node.getAttribute("src") ?? node.title);
        if (is(".source, .link > small, figcaption")) return "";
        if (is("img")) return `<img ${href()}>${node.alt || href()}</img>`;
        if (is(".image")) return `<img ${href()}>${inner().slice("[image: ".length, -1)}</img>`;
        if (is(".bare, figure") || (isOurs && is(":not(.loose) > li > p"))) return inner();
        if (is("a, .link")) return `<a ${href()}>${inner() || href()}</a>`;
        if (is("pre")) return `<pre>${JSON.stringify(isOurs ? node.textContent : node.textContent.slice(0, -1))}</pre>`;
        if (is("h1, h2, h3, h4, h5, h6")) return `<h${Math.min(6, Number(node.localName[1]) + (isOurs ? 0 : 2))}>${inner()}</h>`;
        return `<${node.localName}${is("ol") ? node.start : ""}>${inner()}</${node.localName}>`;
    };
    const whole = (root, isOurs) => [...root.childNodes].map(node => form(node, isOurs)).join("")
        .replace(/\n*(<\/?(?:p|h\d?|hr|br|pre|ul|ol\d*|li|blockquote)>)\n*/g, "$1").trim();
    window.compare = (source, html) =>
        [whole(markdown(source), true), whole(new DOMParser().parseFromString(html, "text/html").body, false)];
})"""


def has_raw_html(source: str, html: str) -> bool:
    """Whether the specification passes a tag of the source through."""
    return any(tag in html for tag in re.findall(r"<[/!?]?[a-zA-Z\-\[]+", source))


def examples(page: Page, specification: Path) -> None:
    page.tab.js(COMPARE)
    found = EXAMPLE.findall(specification.read_text(encoding="utf-8").replace("→", "\t"))
    expect(found, f"{specification} has no examples")
    same, raw, wrong = 0, 0, []
    for number, (source, html) in enumerate(found, 1):
        ours, theirs = page.tab.js(f"compare({json.dumps(source)}, {json.dumps(html)})")
        if ours == theirs:
            same += 1
        elif has_raw_html(source, html):
            raw += 1
        elif number not in DIFFERENT:
            wrong.append(f"{number}: {source!r} became {ours!r}, not {theirs!r}")
    print(
        f"Of {len(found)} examples, {same} are the same, {raw} have raw HTML, and {len(found) - same - raw} differ."
    )
    # The specification's own HTML, which the policy has refused while it was parsed.
    page.browser.events.clear()
    expect(not wrong, "\n".join(wrong))
