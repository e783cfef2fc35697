// The questions that wait for an approval, on whichever screen is open.

import { post } from "../api.js";
import { $, button, el, pre, reconcile } from "../dom.js";
import { timeOfDay, visible } from "../format.js";
import { live, onEvent } from "../live.js";
import { place } from "../names.js";
import { openKey } from "../sidebar.js";

// A card that has just appeared or moved was not read, and may lie under a finger that was aiming at another.
const READING_MS = 800;
const ALWAYS = { command: "Always this command", host: "Always this host", tool: "Always this tool" };

let shown = "";
let timer;

// A change comes as lines that are marked as in a diff.
function subject(kind, text) {
  if (kind !== "change") return pre(text);
  const line = own => el({ "+": "ins", "-": "del" }[own[0]] ?? "span", {}, [`${own}\n`]);
  return el("pre", { className: "diff", tabIndex: 0 }, text.split("\n").map(line));
}

function card({ id, sessionKey, kind, title, command, canAlways, expiresAt }, isElsewhere) {
  const answer = (label, className, body) => button(label, className, () => post(`approvals/${id}`, body));
  return el("div", { className: "ask", role: "alert" }, [
    el("b", {}, [`The assistant wants to ${visible(title)}`]),
    isElsewhere && el("p", {}, ["Asked in ", place(sessionKey)]),
    subject(kind, visible(command)),
    el("div", { className: "row" }, [
      answer(canAlways ? "Approve once" : "Approve", "primary approve", { allow: true }),
      canAlways && answer(ALWAYS[kind] ?? "Always", "always", { allow: true, always: true }),
      answer("Deny", "deny", { allow: false }),
      el("small", {}, [`Denied at ${timeOfDay(expiresAt)} unless you answer`]),
    ]),
  ]);
}

function draw() {
  if (!live.isSynced) return;
  const rows = live.approvals.map(approval => {
    const isElsewhere = approval.sessionKey !== openKey();
    return { key: approval.id, state: isElsewhere, build: () => card(approval, isElsewhere) };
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
