// The marks within a line of Markdown.

import { el } from "../dom.js";

const DEEPEST = 24;
// Chinese and Japanese put no space after an address. So they belong to one only as a whole part of its path.
const PLAIN = String.raw`[!#-'+-;=?-~\u00c0-\u024f\u0370-\u06ff]`;
const WIDE = String.raw`(?<=\/\/[^\s/]{1,255}\/(?:\S{0,300}[/=#_])?)[\u3041-\u9fff\uac00-\ud7af]{1,99}`;
// Every span is bounded, so that unclosed marks cannot make a long reply freeze the page.
const INLINE = new RegExp(
  [
    /(?<math>\\\(.{1,999}?\\\)|\\\[(?=[^\]]{0,999}(?:[\^_=]|\\[a-z]))[^]{1,999}?\\\]|\$\$[^]{1,999}?\$\$)/.source,
    /\\(?<escaped>[!-/:-@[-`{-~])/.source,
    /(?<ticks>`{1,3})(?<code>[^`].{0,999}?)\k<ticks>(?!`)/.source,
    /(?<image>!?)\[(?<label>[^[\]]{0,300})\]\((?<href>(?:[^\s()]|\([^\s()]{0,99}\)){1,2000})(?: "[^"]{0,300}")?\)/
      .source,
    /\[(?<cited>[^[\]]{1,300})\](?:\[(?<reference>[^[\]]{0,300})\](?!\())?/.source,
    /<(?<angled>https?:\/\/[^\s<>]{1,2000})>/.source,
    String.raw`(?<url>https?:\/\/(?:${PLAIN}|\([^\s()]{0,99}\)|(?=[\u3041-\ud7af])${WIDE}){1,2000})(?<![.,;:!?'])`,
    /(?<entity>&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z]\w{1,31});)/.source,
    /(?<lineBreak><[bB][rR] ?\/?>)/.source,
    /(?<![\w)])\*\*(?<strong>\S.{0,999}?)\*\*(?!\*)/.source,
    /~~(?<del>\S.{0,999}?)~~/.source,
    /(?<![\w)*])\*(?<em>[^\s*](?:[^*]|\*\*){0,999}?)(?<![\s*])\*(?!\*)/.source,
    /(?<!\w)(?<bars>__?)(?<barred>[^\s_].{0,999}?)\k<bars>(?!\w)/.source,
  ].join("|"),
  "g",
);

function link(href, children) {
  // Anything else is shown and not followed, so that nothing of it is lost.
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return el("span", {}, [...children, ` (${href})`]);
  return el("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
}

// The browser's own table. What it is given is one entity, and can hold no tag.
function character(entity) {
  const decoded = new DOMParser().parseFromString(`x${entity}`, "text/html").body.textContent.slice(1);
  return [...decoded].length <= 2 && (decoded === ";" || !decoded.endsWith(";")) ? decoded : entity;
}

function citation({ cited, reference }, context) {
  const href = context.links.get((reference || cited).toLowerCase());
  if (href) return link(href, inline(cited, context));
  return el("span", {}, ["[", ...inline(cited, context), reference === undefined ? "]" : `][${reference}]`]);
}

function span(groups, context) {
  const {
    math,
    escaped,
    code,
    image,
    label,
    href,
    cited,
    angled,
    url,
    entity,
    lineBreak,
    strong,
    del,
    em,
    bars,
    barred,
  } = groups;
  if (math) return el("code", { className: "math" }, [math]);
  if (escaped) return escaped;
  if (code) return el("code", {}, [code]);
  if (url ?? angled) return link(url ?? angled, [url ?? angled]);
  if (entity) return (context.entities[entity] ??= character(entity));
  if (lineBreak) return el("br");
  if (cited) return citation(groups, context);
  // Loading an image would hand its address, and whatever the model put in it, to another host.
  if (image) return link(href, [`[image: ${label || href}]`]);
  if (href) return link(href, inline(label || href, context));
  const tag = del ? "del" : strong || bars === "__" ? "strong" : "em";
  return el(tag, {}, inline(strong ?? del ?? em ?? barred, context));
}

// `context` has the document's `links` by their labels, the `entities` seen so far, and the `depth`.
export function inline(text, context) {
  const deeper = { ...context, depth: context.depth + 1 };
  const nodes = [];
  let done = 0;
  for (const match of context.depth < DEEPEST ? text.matchAll(INLINE) : []) {
    nodes.push(text.slice(done, match.index), span(match.groups, deeper));
    done = match.index + match[0].length;
  }
  return [...nodes, text.slice(done)];
}
