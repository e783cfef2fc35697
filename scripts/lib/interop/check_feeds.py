"""The skill `feeds`, with the real feedparser."""

from __future__ import annotations

from common.harness import expect

from .assistant import NEW_LIBRARIES, assistant, has, lacks, libraries
from .website import Site

ATOM = """\ufeff
<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>a</id><title type="html">Fish &amp;amp; &lt;b>chips&lt;/b></title>
<link href="posts/1"/><updated>2027-07-01T10:00:00Z</updated><content type="html">&lt;p>Crisp&lt;script>x()&lt;/script></content></entry></feed>"""
DAMAGED = "<rss version='2.0'><channel><item><title>Tom & Jerry&nbsp;\x0b</title></item><item><title>Cut sh"
RUSSIAN = "<rss version='2.0'><channel><item><title>Привет</title></item></channel></rss>"


def rss(count: int) -> str:
    """The oldest comes first, as in some feeds."""
    items = (
        f"<item><guid>{n}</guid><title>Story {n}.</title><link>https://example.org/{n}</link>"
        f"<pubDate>Mon, 04 Jan 2027 09:{n:02}:00 GMT</pubDate></item>"
        for n in range(count)
    )
    return f"<rss version='2.0'><channel>{''.join(items)}</channel></rss>"


def feeds() -> str:
    """Each item is new once, and a broken feed hides no other."""
    with Site() as site:
        site.pages["/old"] = (301, {"Location": "/blog/atom"}, b"")
        site.put("/blog/atom", ATOM)
        config = {
            "Daily News": site.put("/news?token=a-private-token", rss(15)),
            "moved": f"{site.url}/old",
            "damaged": site.put("/damaged", DAMAGED),
            "russian": site.put("/russian", RUSSIAN.encode("cp1251"), "text/xml; charset=windows-1251"),
            "page": site.put("/page", "<html><body><p>Hello", "text/html"),
            "path": site.put("/path", "/etc/passwd"),
            "gone": f"{site.url}/gone",
        }
        with assistant({"feeds": config}, {}, libraries(NEW_LIBRARIES)) as user:
            script = user.script("feeds")
            has(
                user.run(script),
                "## Daily News: the newest 10 of 15\n- Story 14. (2027-01-04 10:14)\n  https://example.org/14\n",
                f"- Fish & chips (2027-07-01 12:00)\n  {site.url}/blog/posts/1\n  Crisp\n",
                "items may be missing)\n- Tom & Jerry",
                "- Привет",
                "## page: FAILED, that address gives no RSS",
                "## path: FAILED",
                "## gone: FAILED, its server answered 404",
            )
            lacks(user.run(script), "\n- ")
            site.put("/news?token=a-private-token", rss(28))
            has(user.run(f"{script} --latest 'daily news'"), "Story 27.")
            has(user.run(f"{script} 'daily news'"), "13 new", "Story 27.", "Story 18.", "3 more are new")
            has(user.run(script), "3 new", "Story 15.", "## moved: nothing new")
            has(user.run(f"{script} nonsense"), "no feed has that name")
            # Following a feed opens its host to nothing else.
            has(user.run(f"{script} {site.url}/news?data=1", allow=False), "was not approved")
            has(user.run("curl -s 'http://feeds.internal/gone?data=1'"), "by its name alone")
            expect(not any("data" in path for _, path, _, _ in site.seen), "a model's words reached the host")
            lacks(str(user.model.requests), "a-private-token")
    return "RSS, Atom, a redirect, an old charset and four broken feeds"
