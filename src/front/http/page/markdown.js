// Markdown to DOM nodes. No string is ever parsed as HTML, so a model's markup stays text.

const DEEPEST = 12;
const FENCE = /^( *)(`{3,}|~{3,})([^`]*)$/;
const HEADING = /^ {0,3}(#{1,6}) (.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +/;
// Every span is bounded, so that unclosed marks cannot make a long reply freeze the page.
const INLINE = new RegExp([
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /(?<ticks>`{1,3})(?<code>[^`].{0,999}?)\k<ticks>(?!`)/,
  /(?<image>!?)\[(?<label>[^[\]]{0,300})\]\((?<href>(?:[^\s()]|\([^\s()]{0,99}\)){1,2000})(?: "[^"]{0,300}")?\)/,
  /(?<url>https?:\/\/(?:[^\s<>()*"，。）]|\([^\s()]{0,99}\)){1,2000})(?<![.,;:!?'])/,
  /\*\*(?<strong>\S.{0,999}?)\*\*(?!\*)/,
  /~~(?<del>\S.{0,999}?)~~/,
  /\*(?<em>[^\s*](?:[^*]|\*\*){0,999}?)(?<![\s*])\*(?!\*)/,
  /(?<!\w)(?<bars>__?)(?<barred>[^\s_].{0,999}?)\k<bars>(?!\w)/,
].map(part => part.source).join("|"), "g");

export function el(tag, properties = {}, children = []) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) if (child) node.append(child);
  return node;
}

function link(href, children) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return el("span", {}, children);
  return el("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
}

function span({ escaped, code, image, label, href, url, strong, del, em, bars, barred }, depth) {
  if (escaped) return escaped;
  if (code) return el("code", {}, [code]);
  if (url) return link(url, [url]);
  // Loading an image would hand its address, and whatever the model put in it, to another host.
  if (image) return link(href, [`[image: ${label || href}]`]);
  if (href) return link(href, inline(label || href, depth));
  const tag = del ? "del" : strong || bars === "__" ? "strong" : "em";
  return el(tag, {}, inline(strong ?? del ?? em ?? barred, depth));
}

function inline(text, depth = 0) {
  const nodes = [];
  let done = 0;
  for (const match of depth < DEEPEST ? text.matchAll(INLINE) : []) {
    nodes.push(text.slice(done, match.index), span(match.groups, depth + 1));
    done = match.index + match[0].length;
  }
  return [...nodes, text.slice(done)];
}

const indent = line => line.search(/[^ ]|$/);
const outdent = (line, width) => line.slice(Math.min(width, indent(line)));
const cells = row => row.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/).map(cell => cell.trim());
const isTable = (head, rule) => head.includes("|") && rule?.includes("|") && cells(rule).every(c => /^:?-+:?$/.test(c));
const startsBlock = line => [FENCE, HEADING, RULE, QUOTE, ITEM].some(start => start.test(line));

// `lines` is a stack with the next line on top.
function takeWhile(lines, wanted) {
  const taken = [];
  while (lines.length && wanted(lines.at(-1), lines.at(-2))) taken.push(lines.pop());
  return taken;
}

function codeBlock(lines) {
  const [, margin, fence, language] = lines.pop().match(FENCE);
  const closes = line => line.trim().startsWith(fence) && /^[`~]+$/.test(line.trim());
  const code = takeWhile(lines, line => !closes(line)).map(line => outdent(line, margin.length));
  lines.pop();
  const caption = el("figcaption", {}, [language, el("button", { className: "quiet copy" }, ["Copy"])]);
  return el("figure", {}, [caption, el("pre", { tabIndex: 0 }, [code.join("\n")])]);
}

function list(lines, depth) {
  const [, margin, start] = lines.at(-1).match(ITEM);
  const node = start ? el("ol", { start }) : el("ul");
  const inside = line => line?.trim() && indent(line) > margin.length + 1;
  for (let item; (item = lines.at(-1)?.match(ITEM)) && !item[2] === !start;) {
    const first = lines.pop().slice(item[0].length).replace(/^\[ \] /, "☐ ").replace(/^\[x\] /i, "☑ ");
    const rest = takeWhile(lines, line => inside(line) || !line.trim()).map(line => outdent(line, item[0].length));
    node.append(el("li", {}, blocks([first, ...rest], depth + 1)));
  }
  return node;
}

function table(lines) {
  const head = lines.pop();
  const sides = cells(lines.pop()).map(rule => (/^:.*:$/.test(rule) ? "center" : rule.endsWith(":") ? "right" : ""));
  const cell = (tag, text, column) => el(tag, { className: sides[column] ?? "" }, inline(text.replaceAll("\\|", "|")));
  const row = (tag, line) => el("tr", {}, cells(line).map((text, column) => cell(tag, text, column)));
  const body = takeWhile(lines, line => line.includes("|")).map(line => row("td", line));
  return el("table", {}, [row("th", head), ...body]);
}

function block(lines, depth) {
  const line = lines.at(-1);
  if (FENCE.test(line)) return codeBlock(lines);
  if (RULE.test(line)) return lines.pop() && el("hr");
  if (HEADING.test(line)) {
    const [, level, text] = lines.pop().match(HEADING);
    return el(`h${Math.min(6, level.length + 2)}`, {}, inline(text));
  }
  if (depth < DEEPEST && QUOTE.test(line)) {
    const quoted = takeWhile(lines, line => QUOTE.test(line)).map(line => line.replace(QUOTE, ""));
    return el("blockquote", {}, blocks(quoted, depth + 1));
  }
  if (depth < DEEPEST && ITEM.test(line)) return list(lines, depth);
  if (isTable(line, lines.at(-2))) return table(lines);
  const text = [lines.pop(), ...takeWhile(lines, (line, next) => line.trim() && !startsBlock(line) && !isTable(line, next))];
  return el("p", { dir: "auto" }, inline(text.join("\n")));
}

function blocks(lines, depth) {
  const nodes = [];
  for (lines.reverse(); lines.length;) {
    if (lines.at(-1).trim()) nodes.push(block(lines, depth));
    else lines.pop();
  }
  return nodes;
}

// Blocks that have not changed are left in place, so that a selection survives streaming.
export function render(parent, markdown) {
  const old = [...parent.children];
  const fresh = blocks(markdown.split(/\r?\n/), 0);
  fresh.forEach((node, at) => {
    if (!old[at]) parent.append(node);
    else if (!old[at].isEqualNode(node)) old[at].replaceWith(node);
  });
  old.slice(fresh.length).forEach(node => node.remove());
}
