// Where links lead: their targets, labels and definitions, and the escapes in those.

const DEEPEST_PARENTHESES = 32;
const SPACE = /[ \t]*\n?[ \t]*/y;
const ANGLED = /<((?:[^<>\n\\]|\\.)*)>/y;
const TITLE = /"((?:[^"\\]|\\[^]){0,999})"|'((?:[^'\\]|\\[^]){0,999})'|\(((?:[^()\\]|\\[^]){0,999})\)/y;
const LINE_END = /[ \t]*(?:\n|$)/y;
const LABEL = /\[((?:[^[\]\\]|\\[^]){0,999})\]/y;

export const ESCAPE = /\\[!-/:-@[-`{-~]|&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z][a-zA-Z\d]{1,31});/y;
const ESCAPES = new RegExp(ESCAPE.source, "g");

// `pattern` has the sticky flag.
export function matchAt(pattern, text, at) {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

const pastSpace = (text, at) => at + matchAt(SPACE, text, at)[0].length;
const entities = new Map();

// The browser's own table. What it is given is one entity, and can hold no tag.
function character(entity) {
  if (!entities.has(entity)) {
    const decoded = new DOMParser().parseFromString(`x${entity}`, "text/html").body.textContent.slice(1);
    entities.set(entity, [...decoded].length <= 2 && (decoded === ";" || !decoded.endsWith(";")) ? decoded : entity);
  }
  return entities.get(entity);
}

export const unescaped = text => text.replace(ESCAPES, found => (found[0] === "&" ? character(found) : found[1]));
export const keyOf = label => label.trim().replace(/\s+/g, " ").toLowerCase().toUpperCase();
export const labelAt = (text, at) => matchAt(LABEL, text, at);

function addressAt(text, start) {
  if (text[start] === "<") {
    const angled = matchAt(ANGLED, text, start);
    return angled && { href: unescaped(angled[1]), end: start + angled[0].length };
  }
  let [end, depth] = [start, 0];
  for (; text[end] > " " && depth <= DEEPEST_PARENTHESES && (text[end] !== ")" || depth > 0); end++) {
    if (text[end] === "\\" && text[end + 1] > " ") end++;
    else if (text[end] === "(") depth++;
    else if (text[end] === ")") depth--;
  }
  return depth ? null : { href: unescaped(text.slice(start, end)), end };
}

function withTitle(text, address) {
  const start = pastSpace(text, address.end);
  const title = start > address.end && matchAt(TITLE, text, start);
  return title ? { ...address, title: unescaped(title[0].slice(1, -1)), end: start + title[0].length } : address;
}

// `(address "title")`, as {href, title, end}.
export function targetAt(text, at) {
  const address = text[at] === "(" && addressAt(text, pastSpace(text, at + 1));
  if (!address) return null;
  const target = withTitle(text, address);
  const end = pastSpace(text, target.end);
  return text[end] === ")" ? { ...target, end: end + 1 } : null;
}

// `[label]: address "title"` at the start, as {key, label, href, title, end}.
export function definitionAt(text) {
  const [whole, label] = labelAt(text, 0) ?? [];
  if (!label?.trim() || text[whole.length] !== ":") return null;
  const start = pastSpace(text, whole.length + 1);
  const address = addressAt(text, start);
  if (!address || address.end === start) return null;
  for (const target of [withTitle(text, address), address]) {
    const rest = matchAt(LINE_END, text, target.end);
    if (rest) return { ...target, key: keyOf(label), label, end: target.end + rest[0].length };
  }
  return null;
}
