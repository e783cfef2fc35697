"""Checks of what the page makes of text."""

from __future__ import annotations

import json

from common.harness import Reply, expect, wait_for

from .stage import Page, check

HOSTILE = """<script>window.owned = 1</script> <img src="{trap}/tag.png" onerror="window.owned = 1">
<iframe src="{trap}/frame"></iframe> <style>body {{ display: none }}</style> <svg onload="window.owned = 1">

![leak]({trap}/markdown.png) [run](javascript:window.owned=1) [data](data:text/html,x) [home](/v1/status)
[quote](https://example.org/"onmouseover="window.owned=1)

| <b>head</b> |
|---|
| <img src=x onerror="window.owned = 1"> |

```html"><script>window.owned = 1</script>
</pre><script>window.owned = 1</script>
```"""
MARKDOWN = {
    "**b** *i* `c` ~~d~~": "<p><strong>b</strong> <em>i</em> <code>c</code> <del>d</del></p>",
    "a_b_c, 2 * 3 * 4, \\*x\\*": "<p>a_b_c, 2 * 3 * 4, *x*</p>",
    "*a **b** c*": "<p><em>a <strong>b</strong> c</em></p>",
    "``a`b`` `**c**`": "<p><code>a`b</code> <code>**c**</code></p>",
    "See https://a.example/b_(c).": "<p>See <a>https://a.example/b_(c)</a>.</p>",
    "1. a\n   - b\n\n2. c\n\nd": "<ol><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>"
    "<p>d</p>",
    "# a\n> b\n---": "<h3>a</h3><blockquote><p>b</p></blockquote><hr>",
    "a | b\n--|--\n`c\\|d` | e": "<table><tr><th>a</th><th>b</th></tr>"
    "<tr><td><code>c|d</code></td><td>e</td></tr></table>",
    "```sh\n# a\n\n- b": "<figure><figcaption>sh<button>Copy</button></figcaption>"
    "<pre># a\n\n- b</pre></figure>",
    "请访问https://example.com了解更多。": "<p>请访问<a>https://example.com</a>了解更多。</p>",
    "见https://example.com/a了解，https://a.example/wiki/北京。": "<p>见<a>https://example.com/a</a>了解，"
    "<a>https://a.example/wiki/北京</a>。</p>",
    "这是**重点**和*这*": "<p>这是<strong>重点</strong>和<em>这</em></p>",
    "a\n\n    a*b*c\n\n    _d_\ne": "<p>a</p><figure><figcaption><button>Copy</button></figcaption>"
    "<pre>a*b*c\n\n_d_</pre></figure><p>e</p>",
    "2*3*4 and a**b**c": "<p>2*3*4 and a<strong>b</strong>c</p>",
    "Python**不支持**多重分派": "<p>Python<strong>不支持</strong>多重分派</p>",
    "**注意：**这是**“重点”**吗": "<p><strong>注意：</strong>这是<strong>“重点”</strong>吗</p>",
    "**a\nb** ***c***": "<p><strong>a\nb</strong> <em><strong>c</strong></em></p>",
    "- a\nb\n- [x] c\n\t- d": "<ul><li><p>a\nb</p></li><li><p>☑ c</p><ul><li><p>d</p></li></ul></li></ul>",
    "a\n==\nIn\n1984. b": "<h3>a</h3><p>In\n1984. b</p>",
    "[https://a.example](https://b.example)": "<p><a>https://a.example</a></p>",
    r"\( x^2 \) $$a_1*b_2*c$$ \[a\]": r"<p><code>\( x^2 \)</code> <code>$$a_1*b_2*c$$</code> [a]</p>",
    "[a][1] [b] c[0][2]\n\n[1]: https://a.example": "<p><a>a</a> [b] c[0][2]</p>"
    "<p>[1]: <a>https://a.example</a></p>",
    "&amp; &lt;b&gt; &#x41; &ampere; `&amp;`": "<p>&amp; &lt;b&gt; A &amp;ampere; <code>&amp;amp;</code></p>",
    "|a|\n|-|\n|b<br>c|": "<table><tr><th>a</th></tr><tr><td>b<br>c</td></tr></table>",
    "[notes](memory/a.md) <https://a.example>": "<p><span>notes<small> (memory/a.md)</small></span> <a>https://a.example</a></p>",
}
UNCLOSED = (
    "*a ",
    "**a *",
    "[a](",
    "[a]",
    "![",
    "*",
    "[a]: b\n",
    "` ``",
    "`",
    "> ",
    "- ",
    "_a ",
    "|-\n",
    " ",
    "http://(",
    "1. a\n ",
    "\\(",
    "\\[",
    "$",
    "&a;",
    "http://a/北",
)


@check
def markup_stays_text(page: Page) -> None:
    tab, hostile = page.tab, HOSTILE.format(trap=page.proxy.url)
    tag = hostile.splitlines()[0]
    write = ("write", {"path": "MEMORY.md", "content": hostile})
    page.ask(tag, Reply(calls=[("read", {"path": tag}), write], reasoning=hostile), Reply(hostile))
    page.server.request("POST", "/v1/jobs", {"message": tag, "every": "1d"})
    run = page.get("/v1/runs")["items"][0]["runId"]

    def stays_text(selector: str) -> None:
        tab.see(selector, tag)
        live = "main :is(script, img, iframe, style, [onerror], [onmouseover], [onload], .reply b)"
        expect(not tab.js(f"document.querySelectorAll('{live}').length"), "markup became elements")
        links = tab.js("[...document.querySelectorAll('.reply a')].map(a => a.getAttribute('href'))")
        expect(all(link.startswith("http") for link in links), f"unsafe links: {links}")
        expect(not tab.js("window.owned"), "a script in the reply ran")

    for _ in page.both_ways():
        stays_text(".reply")
    for screen, selector in (("jobs", ".job"), ("activity", ".run"), (f"trace&run={run}", ".steps")):
        tab.js(f"location.hash = 'view={screen}'")
        stays_text(selector)
    tab.js("location.hash = 'view=file&path=MEMORY.md'")
    tab.see("#saved", "Saved")
    tab.click(".preview")
    stays_text(".reply")


@check
def the_policy_stops_what_the_page_itself_never_does(page: Page) -> None:
    tab, tag = page.tab, HOSTILE.format(trap=page.proxy.url).splitlines()[0]
    tab.call("Log.enable")
    foreign = tag.replace(page.proxy.url, page.server.url)
    tab.js(f"document.body.insertAdjacentHTML('beforeend', {json.dumps(foreign)})")
    wait_for("the policy to refuse the image and its handler", lambda: len(page.complaints()) >= 2)
    expect(not tab.js("window.owned"), "the policy let a handler run")
    page.browser.events.clear()


@check
def markdown(page: Page) -> None:
    page.tab.js(
        """import("./markdown/blocks.js").then(({markdown}) => {
            window.html = text => markdown(text).innerHTML.replace(/<(\\w+) [^>]*>/g, "<$1>");
        })"""
    )
    for source, wanted in MARKDOWN.items():
        found = page.tab.js(f"html({json.dumps(source)})")
        expect(found == wanted, f"{source!r} became {found}")
    # One that froze the page would outlast the wait for Chromium's answer.
    for unit in UNCLOSED:
        expect(
            page.tab.js(f"html({json.dumps(unit)}.repeat(10000) + 'x').includes('x')"), f"{unit!r} lost text"
        )


@check
def silent_reply(page: Page) -> None:
    page.ask("Anything?", Reply("<silent>private</silent>NO_REPLY"))
    page.ask("And now?", Reply("<silent>private</silent>Yes."))
    for _ in page.both_ways():
        page.tab.shows(".reply", "Yes.")
        page.tab.shows(".notice", "Nothing to say.")


@check
def chinese_tables_and_long_screenshots_are_readable(page: Page) -> None:
    tab = page.tab
    tab.emulate(phone=True)
    row = "|多重分派|按所有参数的类型选择要调用的方法" * 3
    page.replies.append(Reply(f"{row}\n{'|-' * 6}\n{row}"))
    tab.js(
        """new Promise(done => Object.assign(document.createElement("canvas"), {width: 1000, height: 9000}).toBlob(done))
        .then(image => {
            const data = new DataTransfer();
            data.items.add(new File([image, new Uint8Array(1e6)], "long.png", {type: "image/png"}));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer: data}));
        })"""
    )
    tab.click("#send")
    tab.see("td")
    lines = tab.js(
        "(range => (range.selectNodeContents(document.querySelector('td')), range.getClientRects().length))(new Range())"
    )
    expect(lines == 1, f"a word of four characters takes {lines} lines")
    tab.see(".picture.tall")
    sent, shown = tab.js("(image => [image.naturalWidth, image.width])(document.querySelector('.user img'))")
    expect(sent > 800 and shown > 200, f"the image is {sent} pixels wide, and shown with {shown}")
