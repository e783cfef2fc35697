// What a conversation shows, as a pure function of its record and its open runs.

import { post, say, user } from "../api.js";
import { button, el, note } from "../dom.js";
import { address, parts, time } from "../format.js";
import { isConversation } from "../live.js";
import { render } from "../markdown/blocks.js";
import { plain, question, reasoning } from "./items.js";
import { step } from "./step.js";

export const hostOf = runs => runs.find(run => run.isRunning && isConversation(run));
export const abort = run => post(`runs/${run.runId}/abort`);

const retry = runId => button("Try again", "retry", () => post(`runs/${runId}/retry`));

function outcome({ status, error, runId }, mayRetry, stopped) {
  if (status === "ok") return null;
  const said = error ? note(error.message, "error") : note(stopped);
  return el("div", { className: "outcome" }, [said, mayRetry && retry(runId)]);
}

function ending(item, { key, model, mayUndo, mayRetry }) {
  const { runId, at } = item;
  const undo = () => say({ message: `/undo ${runId}`, sessionKey: key });
  return el("div", {}, [
    outcome(item, mayRetry, "Stopped."),
    el("div", { className: "meta row" }, [
      el("span", {}, [parts(time(at), model)]),
      mayUndo && button("Undo", "quiet undo", undo),
      user.isOwner && el("a", { className: "quiet", href: address({ view: "trace", run: runId }) }, ["Trace"]),
    ]),
  ]);
}

function unheard(item, mayRetry) {
  return el("div", {}, [
    question(item),
    ...(item.notices ?? []).map(text => note(text)),
    item.reply && el("div", { className: "answer", dir: "auto" }, [item.reply]),
    outcome(item, mayRetry && !item.text.startsWith("/"), "Cancelled."),
  ]);
}

// Gives each call its approvals and its result. Ids repeat between replies, so the latest counts.
function pairCalls(items) {
  const [steps, latest] = [new Map(), new Map()];
  for (const item of items) {
    if (item.calls)
      steps.set(
        item,
        item.calls.map(call => ({ call, approvals: [] })),
      );
    for (const own of steps.get(item) ?? []) latest.set(own.call.id, own);
    if (item.type === "result") {
      if (!latest.has(item.callId))
        steps.set(item, [{ call: { name: item.name, arguments: {} }, result: item, approvals: [] }]);
      else latest.get(item.callId).result = item;
    }
    if (item.type === "approval" && latest.has(item.callId)) latest.get(item.callId).approvals.push(item);
  }
  return steps;
}

// A message can be tried again until it has been. Gives, for each one's first run, the run that had it last.
function latestTries(items) {
  const tries = items.filter(item => item.type === "user" || item.type === "unheard");
  return new Map(tries.map(item => [item.retryOf ?? item.runId, item.runId]));
}

function storedRows(key, items, runs, { undoable, isReadOnly }) {
  const steps = pairCalls(items);
  const untried = new Set(latestTries(items).values());
  const lastEnd = items.findLastIndex(item => item.type === "end");
  const lastBreak = items.findLastIndex(item => item.type === "break");
  const isIdle = !runs.some(isConversation);
  let turn = null;
  return items.flatMap((item, at) => {
    const own = [];
    const update = node => {
      node.dataset.at = item.at;
      node.classList.toggle("set-aside", at < lastBreak);
    };
    const add = (name, state, build) => own.push({ key: `${item.id} ${name}`, state, build, update });
    if (["user", "report", "reply"].includes(item.type)) turn ??= {};
    if (item.model && item.type === "reply") turn.model = item.model;

    if (plain[item.type]) add("", "", () => plain[item.type](item) ?? el("div"));
    const isUnderWay = at > lastEnd && !isIdle;
    steps
      .get(item)
      ?.forEach((paired, number) =>
        add(number, [paired.result?.id, paired.approvals.length, isUnderWay], () => step(paired, isUnderWay)),
      );

    const mayRetry = !isReadOnly && at > lastBreak && untried.has(item.runId);
    const mayUndo = undoable.includes(item.runId);
    if (item.type === "unheard") add("", mayRetry, () => unheard(item, mayRetry));
    if (item.type === "end" && (turn || item.status !== "ok")) {
      const state = { key, model: turn?.model, mayUndo, mayRetry };
      add("", state, () => ending(item, state));
    }
    if (item.type === "end") turn = null;
    return own;
  });
}

function draftRows(run) {
  const text = run.reply.slice(run.settled).trimStart();
  const status = run.waiting || (run.reasoning && !text ? "Thinking" : "Working");
  const row = (name, build, update, state) => ({ key: `${run.runId} ${name}`, build, update, state });
  return [
    run.reasoning &&
      row(
        "reasoning",
        () => reasoning(""),
        node => (node.lastChild.textContent = run.reasoning),
      ),
    text &&
      row(
        "draft",
        () => el("div", { className: "reply", ariaBusy: "true" }),
        node => render(node, text),
      ),
    row("status", () => el("p", { className: "notice working" }, [status]), null, status),
  ].filter(Boolean);
}

function waitingRow(run) {
  const build = () =>
    el("div", { className: "queued" }, [
      question({ text: run.message, at: run.acceptedAt }),
      !run.isRunning &&
        el("div", { className: "meta row end" }, ["Queued", button("Cancel", "quiet", () => abort(run))]),
    ]);
  return { key: run.runId, state: run.isRunning, build };
}

// `session` has the runs that are `undoable`, and whether it `isReadOnly`.
export function rows(key, items, runs, session) {
  const stored = new Set(items.map(item => item.runId));
  const host = hostOf(runs);
  const hasEnded = run => items.findLast(item => item.runId === run.runId && ["end", "unheard"].includes(item.type));
  const pending = run => {
    // An immediate answer waits here until its session's worker is free to store it.
    if (run.item) return stored.has(run.item.runId) ? [] : [{ key: run.runId, build: () => unheard(run.item, false) }];
    return isConversation(run) && !run.isReport && !stored.has(run.runId) ? [waitingRow(run)] : [];
  };
  return [
    ...storedRows(key, items, runs, session),
    ...(host && !hasEnded(host) ? [...pending(host), ...draftRows(host)] : []),
    ...runs.filter(run => run !== host).flatMap(pending),
  ];
}
