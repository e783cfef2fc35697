// Markdown to nodes, block by block.

import { el, pre } from "../dom.js";
import { inline } from "./inline.js";

const DEEPEST = 12;
const FENCE = /^( *)(`{3,}|~{3,})([^`]*)$/;
const HEADING = /^ {0,3}(#{1,6}) (.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +/;
const INDENTED = /^(?: {4}|\t)/;
const DEFINITION = /^ {0,3}\[([^[\]]{1,300})\]: +<?(https?:\/\/[^\s>]+)/;

const indent = line => line.search(/[^ ]|$/);
const outdent = (line, width) => line.slice(Math.min(width, indent(line)));
const cells = row =>
  row
    .trim()
    .replace(/^\||\|$/g, "")
    .split(/(?<!\\)\|/)
    .map(cell => cell.trim());
const isTable = (head, rule) => head.includes("|") && rule?.includes("|") && cells(rule).every(c => /^:?-+:?$/.test(c));
const startsBlock = line => [FENCE, HEADING, RULE, QUOTE, ITEM].some(start => start.test(line));
const deeper = context => ({ ...context, depth: context.depth + 1 });

// `lines` is a stack with the next line on top.
function takeWhile(lines, wanted) {
  const taken = [];
  while (lines.length && wanted(lines.at(-1), lines.at(-2))) taken.push(lines.pop());
  return taken;
}

// The clipboard API is missing from pages served over plain HTTP.
function copy({ target }) {
  getSelection().selectAllChildren(target.parentNode.nextSibling);
  if (!document.execCommand("copy")) return;
  getSelection().removeAllRanges();
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
}

function code(language, lines) {
  const caption = el("figcaption", {}, [language, el("button", { className: "quiet copy", onclick: copy }, ["Copy"])]);
  return el("figure", {}, [caption, pre(lines.join("\n"))]);
}

function fencedCode(lines) {
  const [, margin, fence, language] = lines.pop().match(FENCE);
  const closes = line => line.trim().startsWith(fence) && /^[`~]+$/.test(line.trim());
  const body = takeWhile(lines, line => !closes(line)).map(line => outdent(line, margin.length));
  lines.pop();
  return code(language, body);
}

function indentedCode(lines) {
  const body = takeWhile(lines, line => INDENTED.test(line) || !line.trim()).map(line => line.replace(INDENTED, ""));
  return code("", body.slice(0, body.findLastIndex(line => line.trim()) + 1));
}

function list(lines, context) {
  const [, margin, start] = lines.at(-1).match(ITEM);
  const node = start ? el("ol", { start }) : el("ul");
  const inside = line => line?.trim() && indent(line) > margin.length + 1;
  for (let item; (item = lines.at(-1)?.match(ITEM)) && !item[2] === !start; ) {
    const first = lines
      .pop()
      .slice(item[0].length)
      .replace(/^\[ \] /, "☐ ")
      .replace(/^\[x\] /i, "☑ ");
    const rest = takeWhile(lines, line => inside(line) || !line.trim()).map(line => outdent(line, item[0].length));
    node.append(el("li", {}, blocks([first, ...rest], deeper(context))));
  }
  return node;
}

function table(lines, context) {
  const head = lines.pop();
  const sides = cells(lines.pop()).map(rule => (/^:.*:$/.test(rule) ? "center" : rule.endsWith(":") ? "right" : ""));
  const cell = (tag, text, column) =>
    el(tag, { className: sides[column] ?? "" }, inline(text.replaceAll("\\|", "|"), context));
  const row = (tag, line) =>
    el(
      "tr",
      {},
      cells(line).map((text, column) => cell(tag, text, column)),
    );
  const body = takeWhile(lines, line => line.includes("|")).map(line => row("td", line));
  return el("table", {}, [row("th", head), ...body]);
}

function block(lines, context) {
  const line = lines.at(-1);
  const mayNest = context.depth < DEEPEST;
  if (FENCE.test(line)) return fencedCode(lines);
  if (RULE.test(line)) return lines.pop() && el("hr");
  if (HEADING.test(line)) {
    const [, level, text] = lines.pop().match(HEADING);
    return el(`h${Math.min(6, level.length + 2)}`, {}, inline(text, context));
  }
  if (mayNest && QUOTE.test(line)) {
    const quoted = takeWhile(lines, own => QUOTE.test(own)).map(own => own.replace(QUOTE, ""));
    return el("blockquote", {}, blocks(quoted, deeper(context)));
  }
  if (INDENTED.test(line) && !(context.depth > 0 && ITEM.test(line))) return indentedCode(lines);
  if (mayNest && ITEM.test(line)) return list(lines, context);
  if (isTable(line, lines.at(-2))) return table(lines, context);
  // They stay in view, as a list of sources does in print.
  if (DEFINITION.test(line)) return el("p", { className: "source" }, inline(lines.pop(), context));
  const goesOn = (own, next) => own.trim() && !startsBlock(own) && !isTable(own, next) && !DEFINITION.test(own);
  return el("p", { dir: "auto" }, inline([lines.pop(), ...takeWhile(lines, goesOn)].join("\n"), context));
}

function blocks(lines, context) {
  const nodes = [];
  for (lines.reverse(); lines.length; ) {
    if (lines.at(-1).trim()) nodes.push(block(lines, context));
    else lines.pop();
  }
  return nodes;
}

// Blocks that have not changed are left in place, so that a selection survives streaming.
export function render(parent, markdown) {
  const lines = markdown.split(/\r?\n/);
  const definitions = lines.map(line => line.match(DEFINITION)).filter(Boolean);
  const links = new Map(definitions.map(([, label, href]) => [label.toLowerCase(), href]));
  const old = [...parent.children];
  const fresh = blocks(lines, { links, entities: {}, depth: 0 });
  fresh.forEach((node, at) => {
    if (!old[at]) parent.append(node);
    else if (!old[at].isEqualNode(node)) old[at].replaceWith(node);
  });
  old.slice(fresh.length).forEach(node => node.remove());
  return parent;
}

export const markdown = text => render(el("div", { className: "reply" }), text);
