// The marks within a paragraph of Markdown.

import { el } from "../dom.js";
import { delimiter, emphasise } from "./emphasis.js";
import { ESCAPE, keyOf, labelAt, matchAt, targetAt, unescaped } from "./links.js";

const MOST_OPEN_BRACKETS = 32;
// Chinese and Japanese put no space after an address. So they belong to one only as a whole part of its path.
const PLAIN = String.raw`[!#-'+-;=?-Z^_a-~\u00c0-\u024f\u0370-\u06ff]`;
const WIDE = String.raw`(?<=\/\/[^\s/]{1,255}\/(?:\S{0,300}[/=#_])?)[\u3041-\u9fff\uac00-\ud7af]{1,99}`;
const PAIRED = String.raw`\([^\s()]{0,99}\)|\[[\w:]{0,99}\]`;
// Every span is bounded, so that unclosed marks cannot make a long reply freeze the page.
const TOKEN = new RegExp(
  [
    /(?<math>\\\(.{1,999}?\\\)|\\\[(?=[^\]]{0,999}(?:[\^_=]|\\[a-z]))[^]{1,999}?\\\]|\$\$[^]{1,999}?\$\$)/.source,
    `(?<escape>${ESCAPE.source})`,
    /(?<lineBreak>(?<! ) {2,}\n|\\\n|<[bB][rR] ?\/?>)/.source,
    /(?<softBreak> ?\n)/.source,
    /(?<ticks>`+)/.source,
    /(?<run>\*+|_+|~+)/.source,
    /(?<opening>!?\[)/.source,
    /(?<closing>\])/.source,
    /<(?<angled>[a-zA-Z][a-zA-Z\d+.-]{1,31}:[^\s<>]{0,2000})>/.source,
    /<(?<mail>[\w.!#$%&'*+/=?^`{|}~-]{1,99}@[a-zA-Z\d][a-zA-Z\d.-]{0,255})>/.source,
    String.raw`(?<url>https?:\/\/(?:${PLAIN}|${PAIRED}|(?=[\u3041-\ud7af])${WIDE}){1,2000})(?<![.,;:!?'_~])`,
  ].join("|"),
  "g",
);

export function link({ href, title }, children, className = "") {
  // Anything else is shown and not followed, so that nothing of it is lost.
  if (!/^(https?:\/\/|mailto:)/i.test(href)) {
    const target = href && href !== children[0] && el("small", {}, [` (${href})`]);
    return el("span", { className: `link ${className}`, title: href }, [...children, target]);
  }
  const hint = title ? `${title} (${href})` : href;
  return el("a", { href, className, title: hint, target: "_blank", rel: "noopener noreferrer" }, children);
}

// Loading an image would hand its address, and whatever the model put in it, to another host.
const image = (target, children) =>
  link(target, [`[image: ${el("p", {}, children).textContent || target.href}]`], "image");

class Scanner {
  // Strings, nodes and delimiters.
  parts = [];
  brackets = [];
  at = 0;
  // The lengths of runs of backticks for which no partner follows.
  #unpaired = new Set();

  constructor(text, links) {
    Object.assign(this, { text, links });
  }

  scan() {
    for (let found; (found = matchAt(TOKEN, this.text, this.at)); ) {
      this.parts.push(this.text.slice(this.at, found.index));
      this.at = found.index + found[0].length;
      const part = this.#part(found);
      this.parts.push(part);
    }
    return emphasise([...this.parts, this.text.slice(this.at)]);
  }

  #part({ groups: { math, escape, lineBreak, softBreak, ticks, run, opening, closing, angled, mail, url }, index }) {
    if (math) return el("code", { className: "math" }, [math]);
    if (escape) return unescaped(escape);
    if (lineBreak) return el("br");
    if (softBreak) return "\n";
    if (ticks) return this.#code(ticks);
    if (opening) return this.#open(opening);
    if (closing) return this.#close(index);
    if (url) return link({ href: url }, [url], "bare");
    if (!run) return link({ href: angled ?? `mailto:${mail}` }, [angled ?? mail]);
    const before = [...this.text.slice(Math.max(0, index - 2), index)].at(-1);
    const [after] = this.text.slice(this.at, this.at + 2);
    return delimiter(run, before ?? "", after ?? "");
  }

  #code(ticks) {
    const partner = new RegExp(`(?<!\`)\`{${ticks.length}}(?!\`)`, "g");
    const end = this.#unpaired.has(ticks.length) ? null : matchAt(partner, this.text, this.at);
    if (!end) return this.#unpaired.add(ticks.length) && ticks;
    const code = this.text.slice(this.at, end.index).replaceAll("\n", " ");
    this.at = end.index + ticks.length;
    return el("code", {}, [code.trim() && code.startsWith(" ") && code.endsWith(" ") ? code.slice(1, -1) : code]);
  }

  #open(mark) {
    this.brackets.push({ isImage: mark === "![", place: this.parts.length, start: this.at - 1 });
    if (this.brackets.length > MOST_OPEN_BRACKETS) this.brackets.shift();
    return mark;
  }

  // `[text][label]`, `[label][]` or `[label]`.
  #reference(start, index) {
    const [own, next] = [labelAt(this.text, start), labelAt(this.text, this.at)];
    const label = next?.[1] || (start + own?.[0].length === index + 1 && own[1]);
    const defined = label && this.links.get(keyOf(label));
    return defined && { ...defined, end: this.at + (next?.[0].length ?? 0) };
  }

  #close(index) {
    const bracket = this.brackets.pop();
    const target =
      bracket && !bracket.holdsLink && (targetAt(this.text, this.at) ?? this.#reference(bracket.start, index));
    if (!target) return "]";
    this.at = target.end;
    const children = emphasise(this.parts.splice(bracket.place).slice(1));
    if (bracket.isImage) return image(target, children);
    for (const outer of this.brackets) outer.holdsLink = !outer.isImage;
    const node = link(target, children.some(Boolean) ? children : [target.href]);
    // A link within it would lead elsewhere than its text seems to.
    for (const inner of node.querySelectorAll("a")) inner.replaceWith(...inner.childNodes);
    return node;
  }
}

// `links` has the document's definitions by their keys.
export const inline = (text, links) => new Scanner(text.replace(/^[ \t]+/, "").trimEnd(), links).scan();
