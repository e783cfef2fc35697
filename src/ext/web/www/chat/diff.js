// Two texts, line by line.

import { el } from "../dom.js";

// Beyond this, the changed part is shown as all removed and all added.
const MOST_COMPARISONS = 1_000_000;
const CONTEXT_LINES = 3;

const linesOf = text => (text ? text.replace(/\n$/, "").split("\n") : []);
const marked = (mark, lines) => lines.map(line => [mark, line]);

// By the longest common subsequence.
function align(before, after) {
  if (before.length * after.length > MOST_COMPARISONS) return [...marked("-", before), ...marked("+", after)];
  const common = Array.from({ length: before.length + 1 }, () => new Uint32Array(after.length + 1));
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      common[i][j] = before[i] === after[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const lines = [];
  let [i, j] = [0, 0];
  while (i < before.length && j < after.length) {
    if (before[i] === after[j]) {
      lines.push([" ", before[i]]);
      [i, j] = [i + 1, j + 1];
    } else lines.push(common[i + 1][j] >= common[i][j + 1] ? ["-", before[i++]] : ["+", after[j++]]);
  }
  return [...lines, ...marked("-", before.slice(i)), ...marked("+", after.slice(j))];
}

function compare(before, after) {
  const most = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < most && before[head] === after[head]) head++;
  while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const middle = lines => lines.slice(head, lines.length - tail);
  const end = before.slice(before.length - tail);
  return [...marked(" ", before.slice(0, head)), ...align(middle(before), middle(after)), ...marked(" ", end)];
}

export function diff(before, after) {
  const lines = compare(linesOf(before), linesOf(after));
  const isNearChange = at =>
    lines.slice(Math.max(0, at - CONTEXT_LINES), at + CONTEXT_LINES + 1).some(([mark]) => mark !== " ");
  const nodes = lines.map(([mark, line], at) => {
    if (isNearChange(at)) return el({ "+": "ins", "-": "del", " ": "span" }[mark], {}, [`${mark} ${line}\n`]);
    return (at === 0 || isNearChange(at - 1)) && el("span", {}, ["  …\n"]);
  });
  return el("pre", { className: "diff", tabIndex: 0 }, nodes);
}
