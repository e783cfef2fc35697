// What is going on now: the open runs and the approvals. It follows from the stream alone.

import { user } from "./api.js";

export const live = { runs: new Map(), approvals: [], isSynced: false, isOffline: false };

const listeners = new Set();
const isShared = "SharedWorker" in window;
let port;

// `listener` gets each event, after `live` has been changed by it. Returns a function that unsubscribes.
export function onEvent(listener) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const mayNotify = () => window.Notification?.permission === "granted";
export const runsIn = key => [...live.runs.values()].filter(run => run.sessionKey === key);
export const isConversation = run => run.kind === "message" || run.kind === "command";

function applyToRun(run, event) {
  run.waiting = event.kind === "waiting" ? event.message : "";
  if (event.status === "approval") run.waiting = "Waiting for an approval.";
  if (event.phase === "start") run.isRunning = true;
  if (event.stream === "text") run.reply += event.delta;
  if (event.stream === "reasoning") run.reasoning += event.delta;
  if (event.stream === "reset")
    Object.assign(run, { reply: event.text, settled: Math.min(run.settled, event.text.length) });
  if (event.stream === "settled") Object.assign(run, { reasoning: "", settled: run.reply.length });
  if (event.stream === "end") live.runs.delete(event.runId);
}

function apply(event) {
  if (event.stream === "refused") return user.onRefused();
  if (live.isOffline && event.stream !== "offline") {
    live.isOffline = false;
    apply({ stream: "online" });
  }
  if (event.stream === "offline") live.isOffline = true;
  if (event.stream === "sync") Object.assign(live, { runs: new Map(), approvals: [], isSynced: false });
  if (event.stream === "synced") live.isSynced = true;
  if (event.stream === "approvals") live.approvals = event.items;
  if (event.phase === "accepted")
    live.runs.set(event.runId, { ...event, reply: "", settled: 0, reasoning: "", waiting: "" });
  else if (live.runs.has(event.runId)) applyToRun(live.runs.get(event.runId), event);
  for (const listener of [...listeners]) listener(event);
}

export function connect() {
  port ??= isShared ? new SharedWorker("stream.js").port : new Worker("stream.js");
  port.onmessage = ({ data }) => data.forEach(apply);
  port.postMessage(user.token);
}

export const disconnect = () => port?.postMessage(null);

addEventListener("pagehide", disconnect);
addEventListener("pageshow", ({ persisted }) => persisted && port && connect());
// Where tabs cannot share a connection, only those in view hold one, unless notifications are wanted.
document.addEventListener("visibilitychange", () => {
  if (port && !isShared && !mayNotify()) (document.hidden ? disconnect : connect)();
});
