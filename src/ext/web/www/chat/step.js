// One tool call: what it was given, and what came of it.

import { el, fold, note, pre } from "../dom.js";
import { printed, visible } from "../format.js";
import { diff } from "./diff.js";
import { attachment } from "./files.js";

const STATES = { ok: "Done", error: "Failed", running: "Not finished yet", unknown: "Never finished" };
const SUBJECTS = ["path", "command", "url", "query", "task", "action", "message", "text"];

const asText = value => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

// Models also use the names that other agents' tools have.
function change(edit) {
  const side = start => Object.entries(edit ?? {}).find(([name]) => name.startsWith(start))?.[1];
  const [before, after] = [side("old"), side("new")];
  return typeof before === "string" && typeof after === "string" ? diff(before, after) : null;
}

function argument(tool, name, value) {
  if (tool === "edit" && name === "edits" && Array.isArray(value))
    return value.map(edit => change(edit) ?? pre(asText(edit)));
  if (tool === "write" && name === "content" && typeof value === "string") return [diff("", value)];
  const text = name === "command" ? visible(asText(value)) : asText(value);
  return [text.includes("\n") || text.length > 80 || name === "command" ? pre(text) : el("code", {}, [text])];
}

export function given({ name: tool, arguments: all }) {
  const whole = tool === "edit" && change(all);
  const entries = Object.entries(all ?? {}).filter(([name]) => !(whole && /^(old|new)/.test(name)));
  entries.sort(([a], [b]) => SUBJECTS.includes(b) - SUBJECTS.includes(a));
  const pairs = entries.flatMap(([name, value]) => [el("dt", {}, [name]), el("dd", {}, argument(tool, name, value))]);
  return el("dl", {}, whole ? [...pairs, el("dt", {}, ["change"]), el("dd", {}, [whole])] : pairs);
}

// A command is in its step already, and a change is too long for a line.
function decision({ kind, command, allowed, by }) {
  const subject = kind === "host" || kind === "tool" ? `: ${visible(command.split("\n")[0].slice(0, 200))}` : ".";
  return note(`${allowed ? "Approved" : "Denied"} by ${by}${subject}`);
}

export function step({ call, result, approvals }, isUnderWay) {
  const state = result ? (result.isError ? "error" : "ok") : isUnderWay ? "running" : "unknown";
  const subject = SUBJECTS.map(name => call.arguments?.[name]).find(value => typeof value === "string") ?? "";
  const mark = el("span", { className: "mark", role: "img", ariaLabel: STATES[state] });
  const details = given(call);
  if (result?.text)
    details.append(
      el("dt", {}, ["result"]),
      el("dd", {}, [pre(printed(result.text)), ...result.files.map(attachment)]),
    );
  return el("div", {}, [
    fold(
      `step ${state}`,
      [mark, el("b", {}, [call.name]), ` ${visible(result?.summary ?? subject.slice(0, 200))}`],
      [details],
    ),
    ...approvals.map(decision),
    ...(result?.attachments ?? []).map(attachment),
  ]);
}
