// What the owner's screens share.

import { $, coalesced, el, note, reconcile } from "../dom.js";
import { onEvent } from "../live.js";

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

// Keeps `node` showing the rows that `load` gives: now, whenever a run ends, and every `everyMs` if that is given.
export function keepFresh(node, load, everyMs) {
  let last = [];
  const refresh = coalesced(async () => {
    try {
      last = await load();
      reconcile(node, last);
    } catch (error) {
      reconcile(node, [row("problem", error.message, message => note(message, "error")), ...last]);
    }
  }, 50);
  const stopListening = onEvent(({ stream }) => ["end", "online", "synced", "reloaded"].includes(stream) && refresh());
  const timer = everyMs && setInterval(() => document.hidden || refresh(), everyMs);
  refresh();
  return {
    refresh,
    close() {
      stopListening();
      clearInterval(timer);
    },
  };
}

export const closing =
  (...parts) =>
  () =>
    parts.forEach(part => part.close());
