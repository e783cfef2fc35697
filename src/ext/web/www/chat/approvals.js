// The questions that wait for an approval, on whichever screen is open.

import { post } from "../api.js";
import { $, button, el, pre, reconcile } from "../dom.js";
import { address, timeOfDay, visible } from "../format.js";
import { live, onEvent } from "../live.js";
import { openKey, titleOf } from "../sidebar.js";

// A card that has just appeared or moved was not read, and may lie under a finger that was aiming at another.
const READING_MS = 800;

let shown = "";
let timer;

function card({ id, sessionKey, title: wish, command, canAlways, expiresAt }, title) {
  const answer = (label, className, body) => button(label, className, () => post(`approvals/${id}`, body));
  return el("div", { className: "ask", role: "alert" }, [
    el("b", {}, [`The assistant wants to ${visible(wish)}`]),
    title && el("p", {}, ["Asked in ", el("a", { href: address({ chat: sessionKey }), dir: "auto" }, [title])]),
    pre(visible(command)),
    el("div", { className: "row" }, [
      answer(canAlways ? "Approve once" : "Approve", "primary approve", { allow: true }),
      canAlways && answer("Always", "always", { allow: true, always: true }),
      answer("Deny", "deny", { allow: false }),
      el("small", {}, [`Denied at ${timeOfDay(expiresAt)} unless you answer`]),
    ]),
  ]);
}

function draw() {
  if (!live.isSynced) return;
  const rows = live.approvals.map(approval => {
    const title = approval.sessionKey === openKey() ? "" : titleOf(approval.sessionKey);
    return { key: approval.id, state: title, build: () => card(approval, title) };
  });
  reconcile($("asked"), rows);
  const now = JSON.stringify(rows);
  if (now === shown) return;
  shown = now;
  const arm = isArmed =>
    $("asked")
      .querySelectorAll("button")
      .forEach(node => (node.ariaDisabled = isArmed ? null : "true"));
  arm(false);
  clearTimeout(timer);
  timer = setTimeout(arm, READING_MS, true);
}

export function watchApprovals() {
  onEvent(({ stream }) => (stream === "approvals" || stream === "synced") && draw());
  addEventListener("hashchange", draw);
  addEventListener("sessions", draw);
}
