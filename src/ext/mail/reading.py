"""A received mail as text. Senders get much wrong, so nothing here refuses a mail."""

from __future__ import annotations

import email
import email.errors
import email.header
import email.policy
import mimetypes
import re
from dataclasses import dataclass, field
from email.message import Message
from html.parser import HTMLParser
from typing import cast

# What mail programs mean by these names.
CHARSETS = {
    "iso-8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "ks_c_5601-1987": "cp949",
    "euc-kr": "cp949",
    "shift_jis": "cp932",
    "iso-8859-8-i": "iso-8859-8",
    "windows-874": "cp874",
}
ENCODED_WORD = r"=\?[^?\s]+\?[bBqQ]\?[^?]*\?="
SHORT_LINK = 120


def decode(data: bytes, charset: str | None) -> str:
    """Without a charset that fits, it is UTF-8 if it can be, and otherwise Western."""
    name = (charset or "").lower().partition("*")[0]
    if name not in ("", "us-ascii"):
        try:
            return data.decode(CHARSETS.get(name, name), "replace")
        except (LookupError, ValueError):
            pass
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


class Lenient(email.policy.Compat32):
    """Takes headers with raw bytes, and leaves their parsing to us: the modern policy raises on odd ones."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return decode(value.encode("utf-8", "surrogateescape"), None)


def parse(raw: bytes) -> Message:
    return email.message_from_bytes(raw, policy=Lenient())


def words(header: str | None) -> str:
    """A header as one line."""

    def decoded(run: re.Match[str]) -> str:
        try:
            parts = email.header.decode_header(run[0])
        except (email.errors.HeaderParseError, ValueError):
            return run[0]
        return "".join(part if isinstance(part, str) else decode(part, charset) for part, charset in parts)

    return " ".join(re.sub(rf"{ENCODED_WORD}(\s*{ENCODED_WORD})*", decoded, header or "").split())


class Page(HTMLParser):
    BLOCKS = re.compile(r"p|div|br|tr|li|h[1-6]|table|blockquote|ul|ol|hr|pre")

    def __init__(self, whole_links: bool) -> None:
        super().__init__()
        self.whole_links, self.parts, self.link, self.skipped = whole_links, [""], "", ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("script", "style", "title"):
            self.skipped = tag
        elif tag == "a":
            self.link = dict(attrs).get("href") or ""
        elif tag in ("td", "th", "img"):
            self.parts.append(f" {dict(attrs).get('alt') or ''} ")
        elif self.BLOCKS.fullmatch(tag):
            self.parts.append("\n- " if tag == "li" else "\n")

    def handle_endtag(self, tag: str) -> None:
        if tag == self.skipped:
            self.skipped = ""
        elif tag == "a" and self.link.startswith("http") and self.link != self.parts[-1].strip():
            is_shown = self.whole_links or len(self.link) <= SHORT_LINK
            self.parts.append(f" <{self.link if is_shown else self.link[:40] + '… (see --links)'}>")
        elif self.BLOCKS.fullmatch(tag):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self.skipped:
            # Newsletters pad their first line with hundreds of characters that have no width.
            self.parts.append(re.sub(r"[\s\u200c\u034f\u00ad\ufeff]{2,}|\s", " ", data))

    def text(self, html: str) -> str:
        self.feed(html)
        self.close()
        lines = (" ".join(line.split()) for line in "".join(self.parts).split("\n"))
        return "\n".join(line for line in lines if line)


@dataclass
class Content:
    texts: list[str] = field(default_factory=list)
    # Each one's name and bytes.
    attachments: list[tuple[str, bytes]] = field(default_factory=list)


def head(mail: Message) -> str:
    names = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
    return "\n".join(f"{name}: {words(', '.join(mail.get_all(name, [])))}" for name in names if name in mail)


def content(part: Message, whole_links: bool) -> Content:
    kind, name = part.get_content_type(), words(part.get_filename())
    if part.is_multipart():
        children = cast("list[Message]", part.get_payload())
        inner = [content(child, whole_links) for child in children]
        texts = [text for own in inner for text in own.texts if text.strip()]
        if kind == "multipart/alternative":
            texts = best([text for own in inner if (text := "\n\n".join(own.texts).strip())])
        elif kind.startswith("message/") and children:
            texts.insert(0, f"--- A message within it ---\n{head(children[0]) or children[0]}")
        return Content(texts, [file for own in inner for file in own.attachments])
    data = cast(bytes, part.get_payload(decode=True) or b"")
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    if name or not is_text or part.get_content_disposition() == "attachment":
        return Content([], [(name or f"unnamed{mimetypes.guess_extension(kind) or ''}", data)])
    text = decode(data, part.get_content_charset()).replace("\r\n", "\n")
    return Content([Page(whole_links).text(text) if kind == "text/html" else text.strip()])


def best(versions: list[str]) -> list[str]:
    """The plain text, which comes first, unless that only says to look at the HTML."""
    if len(versions) > 1 and len(versions[0]) < 300 and len(versions[-1]) > len(versions[0]):
        return versions[-1:]
    return versions[:1]
