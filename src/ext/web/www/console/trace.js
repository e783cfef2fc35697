// The screen of one run's trace: what the model was given, and each thing that followed.

import { api } from "../api.js";
import { given } from "../chat/step.js";
import { el, fold, note, pre } from "../dom.js";
import { address, count, duration, parts, printed, time, visible } from "../format.js";
import { describeChat, learnTitles } from "../names.js";
import { originOf, statusBadge } from "./activity.js";
import { closing, frame, keepFresh, row, section } from "./screen.js";

const REFRESH_MS = 3000;

const tokens = ({ input, output, cacheRead }) =>
  input + output > 0 &&
  `${input.toLocaleString()} tokens in${cacheRead ? ` (${cacheRead.toLocaleString()} cached)` : ""}, ${output.toLocaleString()} out`;
const text = said => said && pre(printed(said));
const call = own => el("div", { className: "step" }, [el("b", {}, [own.name]), given(own)]);

// For each type of item: its heading, and what stands under that.
const STEPS = {
  user: item => ["Message", [...item.quotes.map(pre), pre(item.sent ?? item.text)]],
  report: item => ["Report", [...item.quotes.map(pre), pre(item.text)]],
  note: item => ["Note from peacrab to the model", [pre(item.text)]],
  attempt: item => [parts(`${item.model} failed`, tokens(item.usage)), [note(item.text, "error")]],
  reply: item => [
    parts(item.model ? `${item.model} replied` : "Unfinished reply", tokens(item.usage)),
    [
      item.reasoning && fold("", ["Reasoning"], [pre(item.reasoning)]),
      text(item.text),
      item.silent && note("It chose to stay silent."),
      ...item.calls.map(call),
    ],
  ],
  approval: item => [`${item.allowed ? "Approved" : "Denied"} by ${item.by}`, [pre(visible(item.command))]],
  result: item => [`${item.name} ${item.isError ? "failed" : "returned"}`, [text(item.text)]],
  notice: item => ["Notice", [note(item.text)]],
  compaction: item => ["Older messages were summarised", [pre(item.summary)]],
  unheard: item => [
    "No model was asked",
    [pre(item.text), text(item.reply), item.error && note(item.error.message, "error")],
  ],
  end: item => [
    { ok: "Done", error: "Failed", aborted: "Stopped" }[item.status],
    [item.error && note(item.error.message, "error")],
  ],
};

function step(item) {
  const [heading, body] = STEPS[item.type]?.(item) ?? [item.type, [text(item.text)]];
  const isBad = item.type === "attempt" || item.isError || item.status === "error";
  return el("li", { className: isBad ? "bad" : "" }, [
    el("div", { className: "row heading" }, [
      el("h4", {}, [heading]),
      item.ms > 0 && el("small", {}, [duration(item.ms)]),
    ]),
    ...body,
  ]);
}

function prompt(stored, at) {
  if (!stored) return note("This prompt is no longer kept.");
  const tools = stored.tools
    .map(tool => `${tool.name}: ${tool.description}\n${JSON.stringify(tool.parameters)}`)
    .join("\n\n");
  return el("div", {}, [
    fold("prompt", [at ? "A later system prompt" : "System prompt"], [pre(stored.system)]),
    stored.examples && fold("", ["Examples"], [pre(stored.examples)]),
    tools && fold("", [count(stored.tools.length, "tool")], [pre(tools)]),
  ]);
}

function whole({ run, sessionKey, summary, earlier, steps, prompts }, hasChat) {
  const names = [...new Set(steps.map(item => item.prompt).filter(Boolean))];
  const [first, last] = [steps[0], steps.at(-1)];
  const said = item =>
    `${item.type}: ${item.sent ?? item.text}${item.calls?.length ? ` ${JSON.stringify(item.calls)}` : ""}`;
  return el("div", {}, [
    el("div", { className: "row" }, [
      run && statusBadge(run.status),
      el("span", { className: "meta" }, [
        parts(
          first && time(first.at),
          run && originOf(run),
          first && duration(last.at - first.at),
          run && tokens(run.usage),
        ),
      ]),
      hasChat &&
        el("a", { className: "quiet", href: address({ chat: sessionKey, at: first?.at ?? "" }) }, ["Open the chat"]),
    ]),
    names.length > 0 &&
      section(
        "What the model was given",
        [],
        el("div", { className: "card" }, [
          ...names.map((name, at) => prompt(prompts[name], at)),
          summary && fold("", ["Summary of older messages"], [pre(summary)]),
          earlier.length > 0 &&
            fold("", [count(earlier.length, "earlier message")], [pre(earlier.map(said).join("\n\n"))]),
        ]),
      ),
    section(
      "What happened",
      [],
      steps.length
        ? el("ol", { className: "steps" }, steps.map(step))
        : note(run.error?.message ?? "No model has been asked."),
    ),
  ]);
}

export function openTrace({ run = "" }) {
  const node = el("div");
  let trace = null;
  frame("Trace", [el("code", { className: "meta" }, [run])], [node]);
  return closing(
    keepFresh(
      node,
      async () => {
        if (!["end", "unheard"].includes(trace?.steps.at(-1)?.type))
          trace = await api(`runs/${encodeURIComponent(run)}/trace`);
        await learnTitles([trace.sessionKey]);
        const hasChat = Boolean(await describeChat(trace.sessionKey));
        return [row("trace", [trace.steps.length, trace.run?.status, hasChat], () => whole(trace, hasChat))];
      },
      REFRESH_MS,
    ),
  );
}
