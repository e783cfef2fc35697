// Pairing runs of `*`, `_` and `~`.

import { el } from "../dom.js";

// Of marks that wait for their partner, and of one run. They bound the time and the depth.
const MOST_OPEN = 32;
const LONGEST_RUN = 16;
const SPACE = /^[\p{Zs}\t\n\f\r]?$/u;
const PUNCTUATION = /[\p{P}\p{S}]/u;
const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\u3001-\u303f\u30fc\uff01-\uff60]/u;

// A run of marks between these two characters, or plain text if it can be no more than that.
export function delimiter(run, before, after) {
  const [mark, length] = [run[0], run.length];
  const isProduct = run === "*" && /\d/.test(before) && /\d/.test(after);
  if (isProduct || length > LONGEST_RUN || (mark === "~" && length !== 2)) return run;
  // Chinese and Japanese put no space beside punctuation, which CommonMark would need in `**注意：**这里`.
  const isWide = mark !== "_" && WIDE.test(before + after);
  const flanks = (inner, outer) =>
    !SPACE.test(inner) && (isWide || !PUNCTUATION.test(inner) || SPACE.test(outer) || PUNCTUATION.test(outer));
  const [left, right] = [flanks(after, before), flanks(before, after)];
  const opens = left && (mark !== "_" || !right || PUNCTUATION.test(before));
  const closes = right && (mark !== "_" || !left || PUNCTUATION.test(after));
  return { mark, length, unused: length, opens, closes };
}

// A run that could both open and close does not pair with one that makes a multiple of three with it.
function fit(opener, closer) {
  const isAmbiguous = (opener.closes || closer.opens) && (opener.length + closer.length) % 3 === 0;
  return opener.mark === closer.mark && (!isAmbiguous || closer.length % 3 === 0);
}

const settled = parts => parts.map(part => (part.mark ? part.mark.repeat(part.unused) : part));

// `parts` are strings, nodes and delimiters. Gives strings and nodes.
export function emphasise(parts) {
  const [done, openers] = [[], []];
  for (const part of parts) {
    while (part.closes && part.unused) {
      const at = openers.findLastIndex(({ run }) => fit(run, part));
      if (at < 0) break;
      const { run, place } = openers[at];
      const used = Math.min(2, run.unused, part.unused);
      const tag = part.mark === "~" ? "del" : used === 2 ? "strong" : "em";
      done.push(el(tag, {}, settled(done.splice(place + 1))));
      [run.unused, part.unused] = [run.unused - used, part.unused - used];
      openers.length = run.unused ? at + 1 : at;
    }
    if (part.opens && part.unused) openers.push({ run: part, place: done.length });
    if (openers.length > MOST_OPEN) openers.shift();
    done.push(part);
  }
  return settled(done);
}
