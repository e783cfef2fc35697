// Markdown to nodes, block by block.

import { copyable, el } from "../dom.js";
import { inline, link } from "./inline.js";
import { parse } from "./parse.js";

const TASK = /^\[([ xX])\] /;

const hasGap = siblings => siblings.some((own, at) => at > 0 && own.first > siblings[at - 1].last + 1);

// They stay in view, as a list of sources does in print.
const source = ({ label, href, title }) =>
  el("p", { className: "source" }, [`[${label}]: `, link({ href }, [href]), title && ` ${title}`]);

function item({ children }, links) {
  const [first] = children;
  if (first?.type === "paragraph" && first.lines.length)
    first.lines[0] = first.lines[0].replace(TASK, (_, mark) => (mark === " " ? "☐ " : "☑ "));
  return el("li", {}, nodesOf(children, links));
}

function list({ start, children }, links) {
  const className = hasGap(children) || children.some(own => hasGap(own.children)) ? "loose" : "";
  return el(start ? "ol" : "ul", { className, ...(start && { start }) }, nodesOf(children, links));
}

function table({ sides, lines }, links) {
  const row = (cells, at) =>
    el(
      "tr",
      {},
      cells.map((text, column) => el(at ? "td" : "th", { className: sides[column] ?? "" }, inline(text, links))),
    );
  return el("table", {}, lines.map(row));
}

const BUILDERS = {
  item,
  list,
  table,
  rule: () => el("hr"),
  quote: ({ children }, links) => el("blockquote", {}, nodesOf(children, links)),
  paragraph: ({ lines }, links) => lines.length && el("p", { dir: "auto" }, inline(lines.join("\n"), links)),
  // The page has the first two levels for itself.
  heading: ({ level, text }, links) => el(`h${Math.min(6, level + 2)}`, { dir: "auto" }, inline(text, links)),
  fence: ({ language, lines }) => copyable(language, lines.join("\n")),
  code: ({ lines }) => copyable("", lines.slice(0, lines.findLastIndex(line => line.trim()) + 1).join("\n")),
};

const nodesOf = (blocks, links) =>
  blocks
    .flatMap(block => [...(block.definitions ?? []).map(source), BUILDERS[block.type](block, links)])
    .filter(Boolean);

// Blocks that have not changed are left in place, so that a selection survives streaming.
export function render(parent, markdown) {
  const { blocks, links } = parse(markdown);
  const [old, fresh] = [[...parent.children], nodesOf(blocks, links)];
  fresh.forEach((node, at) => {
    if (!old[at]) parent.append(node);
    else if (!old[at].isEqualNode(node)) old[at].replaceWith(node);
  });
  old.slice(fresh.length).forEach(node => node.remove());
  return parent;
}

export const markdown = text => render(el("div", { className: "reply" }), text);
