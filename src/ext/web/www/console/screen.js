// What the owner's screens share.

import { $, coalesced, el, note, reconcile } from "../dom.js";
import { onEvent } from "../live.js";

const RETRY_MS = 3000;
const CAUSES = ["lifecycle", "end", "online", "synced", "reloaded", "deleted", "renamed"];

export function frame(title, tools, children) {
  $("title").textContent = title;
  $("tools").replaceChildren(...tools.filter(Boolean));
  $("screen").append(el("div", { id: "scroll" }, [el("div", { className: "console" }, children)]));
}

export const section = (title, tools, ...children) =>
  el("section", {}, [el("div", { className: "row heading" }, [el("h3", {}, [title]), ...tools]), ...children]);

export const badge = (text, kind) => el("span", { className: `badge ${kind}` }, [text]);
export const remark = text => ({ key: "remark", state: text, build: () => el("p", { className: "empty" }, [text]) });
export const row = (key, state, build) => ({ key, state, build: () => build(state) });

// Keeps `node` showing the rows that `load` gives: now, whenever a run comes, starts or ends, and every `everyMs`
// if that is given. Rows that could not be renewed may be untrue by now, so the failure takes their place.
export function keepFresh(node, load, everyMs) {
  const listeners = new AbortController();
  const { signal } = listeners;
  const refresh = coalesced(async () => {
    if (signal.aborted) return;
    try {
      reconcile(node, await load());
    } catch (error) {
      reconcile(node, [row("problem", error.message, message => note(message, "error"))]);
      if (!everyMs) setTimeout(refresh, RETRY_MS);
    }
  }, 50);
  const stopListening = onEvent(({ stream }) => CAUSES.includes(stream) && refresh());
  const timer = everyMs && setInterval(() => document.hidden || refresh(), everyMs);
  for (const type of ["day", "visibilitychange"])
    addEventListener(type, () => document.hidden || refresh(), { signal });
  refresh();
  return {
    refresh,
    close() {
      listeners.abort();
      stopListening();
      clearInterval(timer);
    },
  };
}

export const closing =
  (...parts) =>
  () =>
    parts.forEach(part => part.close());
