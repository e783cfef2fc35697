// Markdown to a tree of blocks, by CommonMark's rules and with GitHub's tables. Raw HTML is ordinary text.

import { definitionAt, unescaped } from "./links.js";

// Of quotes, lists and items within each other. Further marks stay text.
const DEEPEST = 32;
const CODE_INDENT = 4;
const FENCE = /^(?:(`{3,})(?!.*`)|(~{3,}))(.*)/;
const HEADING = /^(#{1,6})(?:[ \t](.*))?$/;
const UNDERLINE = /^(?:=+|-+)[ \t]*$/;
const MARKER = /^(?:[-*+]|(\d{1,9})[.)])(?=[ \t]|$)/;

const isRule = text => /^(?:-{3,}|\*{3,}|_{3,})$/.test(text.replace(/[ \t]/g, ""));
const cells = row =>
  row
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/)
    .map(cell => cell.trim().replaceAll("\\|", "|"));

// What is left of a line. A tab reaches to the next fourth column, and can be taken in part.
class Line {
  column = 0;

  constructor(rest) {
    this.rest = rest;
  }

  get text() {
    return this.rest.replace(/^[ \t]+/, "");
  }

  get indent() {
    let column = this.column;
    for (const space of this.rest.match(/^[ \t]*/)[0]) column += space === "\t" ? 4 - (column % 4) : 1;
    return column - this.column;
  }

  skip(columns) {
    for (let left = columns; left > 0 && this.rest; left--, this.column++) {
      this.rest = (this.rest[0] === "\t" ? " ".repeat(3 - (this.column % 4)) : "") + this.rest.slice(1);
    }
  }

  takeQuoteMark() {
    if (this.indent >= CODE_INDENT || this.text[0] !== ">") return false;
    this.skip(this.indent + 1);
    this.skip(Math.min(1, this.indent));
    return true;
  }

  // Whether it goes on within this container, whose mark or indent is then taken.
  enter(container) {
    if (container.type === "quote") return this.takeQuoteMark();
    if (container.type !== "item") return true;
    if (this.text ? this.indent < container.width : !container.children.length) return false;
    this.skip(container.width);
    return true;
  }
}

// Each block has its `type`, and the numbers of its `first` and `last` lines.
class Parser {
  links = new Map();
  // The containers that are open, from the outermost.
  open = [{ type: "document", children: [] }];
  // How many of those the current line is within.
  depth = 1;
  // The paragraph, code or table that may get further lines.
  leaf = null;
  number = 0;

  read(line) {
    this.number++;
    for (this.depth = 1; this.depth < this.open.length && line.enter(this.open[this.depth]); ) this.depth++;
    const isInFence = this.#goesOn("fence");
    if (isInFence) this.#readFenced(line);
    else {
      while (this.depth < DEEPEST && this.#startContainer(line));
      if (!line.text) return this.#readBlank(line);
      if (!this.#startLeaf(line)) this.#readText(line);
    }
    this.#extend(this.open);
  }

  #extend(containers) {
    for (const container of containers) container.last = this.number;
    const newest = this.open.at(-1).children.at(-1);
    if (containers === this.open && newest) newest.last = this.number;
  }

  #goesOn(type) {
    return this.depth === this.open.length && this.leaf?.type === type;
  }

  closeLeaf() {
    if (this.leaf?.type === "paragraph") this.#takeDefinitions(this.leaf);
    this.leaf = null;
  }

  #takeDefinitions(paragraph) {
    let [text, found] = [paragraph.lines.join("\n"), null];
    while ((found = definitionAt(text))) {
      if (!this.links.has(found.key)) this.links.set(found.key, found);
      paragraph.definitions.push(found);
      text = text.slice(found.end);
    }
    paragraph.lines = text ? text.split("\n") : [];
  }

  #add(block) {
    this.closeLeaf();
    this.open.length = this.depth;
    if (this.open.at(-1).type === "list" && block.type !== "item") this.open.pop();
    this.open.at(-1).children.push(Object.assign(block, { first: this.number, last: this.number }));
    if (block.children) this.open.push(block);
    if (block.lines) this.leaf = block;
    this.depth = this.open.length;
    return true;
  }

  #startContainer(line) {
    if (line.takeQuoteMark()) return this.#add({ type: "quote", children: [] });
    const { indent, text } = line;
    const [marker, number] = text.match(MARKER) ?? [];
    if (!marker || indent >= CODE_INDENT || isRule(text)) return false;
    const isEmpty = !text.slice(marker.length).trim();
    // A sentence that is wrapped before a number or a dash starts no list.
    if (this.#goesOn("paragraph") && (isEmpty || Number(number ?? 1) !== 1)) return false;
    line.skip(indent + marker.length);
    const gap = isEmpty || line.indent > CODE_INDENT ? 1 : line.indent;
    line.skip(gap);
    const sign = marker.at(-1);
    if (this.open[this.depth - 1].sign !== sign) this.#add({ type: "list", sign, start: number, children: [] });
    return this.#add({ type: "item", width: indent + marker.length + gap, children: [] });
  }

  #startLeaf(line) {
    const { indent, text } = line;
    if (indent >= CODE_INDENT) {
      if (this.leaf?.type === "paragraph") return false;
      if (!this.#goesOn("code")) this.#add({ type: "code", lines: [] });
      line.skip(CODE_INDENT);
      return this.leaf.lines.push(line.rest);
    }
    const [, ticks, tildes, info] = text.match(FENCE) ?? [];
    if (ticks ?? tildes) {
      const language = unescaped(info.trim().split(/\s/)[0]);
      return this.#add({ type: "fence", fence: ticks ?? tildes, indent, language, lines: [] });
    }
    const [, hashes, title = ""] = text.match(HEADING) ?? [];
    if (hashes) {
      const words = title.trim().replace(/(?:^|[ \t])#+$/, "");
      return this.#add({ type: "heading", level: hashes.length, text: words });
    }
    if (this.#goesOn("paragraph") && (this.#underline(text) || this.#startTable(text))) return true;
    return isRule(text) && this.#add({ type: "rule" });
  }

  #underline(text) {
    if (!UNDERLINE.test(text)) return false;
    this.#takeDefinitions(this.leaf);
    if (!this.leaf.lines.length) return false;
    Object.assign(this.leaf, { type: "heading", level: text[0] === "=" ? 1 : 2, text: this.leaf.lines.join("\n") });
    this.leaf = null;
    return true;
  }

  #startTable(text) {
    const [rules, { lines }] = [cells(text), this.leaf];
    if (!text.includes("|") || !rules.every(rule => /^:?-+:?$/.test(rule)) || !lines.at(-1)?.includes("|"))
      return false;
    const sides = rules.map(rule => (!rule.endsWith(":") ? "" : rule.startsWith(":") ? "center" : "right"));
    return this.#add({ type: "table", sides, lines: [cells(lines.pop())] });
  }

  #readFenced(line) {
    const { fence, indent, lines } = this.leaf;
    const text = line.text.trimEnd();
    const isClosing = line.indent < CODE_INDENT && text.startsWith(fence) && !text.replaceAll(fence[0], "");
    if (isClosing) return this.closeLeaf();
    line.skip(Math.min(indent, line.indent));
    lines.push(line.rest);
  }

  #readBlank(line) {
    line.skip(CODE_INDENT);
    if (this.#goesOn("code")) this.leaf.lines.push(line.rest);
    else this.closeLeaf();
    this.open.length = this.depth;
    // It still counts for those whose marks it has.
    const marked = this.open.findLastIndex(own => own.type === "quote" || own.first === this.number);
    this.#extend(this.open.slice(0, marked + 1));
  }

  // A paragraph goes on even in a line that lacks its containers' marks.
  #readText({ text }) {
    if (this.#goesOn("table") && text.includes("|")) this.leaf.lines.push(cells(text));
    else if (this.leaf?.type === "paragraph") this.leaf.lines.push(text);
    else this.#add({ type: "paragraph", lines: [text], definitions: [] });
  }
}

// Gives the `blocks`, and the `links` that are defined, by their keys.
export function parse(markdown) {
  const parser = new Parser();
  for (const text of markdown.replace(/\r?\n$/, "").split(/\r\n?|\n/)) parser.read(new Line(text));
  parser.closeLeaf();
  return { blocks: parser.open[0].children, links: parser.links };
}
