// The browser's notifications, for what arrives while the tab is hidden.

import { $ } from "./dom.js";
import { address, visible } from "./format.js";
import { live, mayNotify, onEvent } from "./live.js";
import { describeChat } from "./names.js";

const BODY_CHARACTERS = 200;

// By the approval's id, its notification if it got one.
const asked = new Map();

// Other tabs use the same tag, so one is shown.
function notify(title, body, tag, hash) {
  if (!document.hidden || !mayNotify()) return null;
  try {
    const notification = new Notification(title, { body: body.slice(0, BODY_CHARACTERS), tag, icon: "icon.png" });
    notification.onclick = () => {
      focus();
      if (hash) location.hash = hash;
      notification.close();
    };
    return notification;
  } catch {
    return null; // Chrome on Android allows them only to a service worker
  }
}

function followApprovals() {
  for (const [id, notification] of asked) {
    if (live.approvals.some(own => own.id === id)) continue;
    notification?.close();
    asked.delete(id);
  }
  for (const { id, title, command } of live.approvals.filter(own => !asked.has(own.id)))
    asked.set(id, notify("Approval needed", visible(`The assistant wants to ${title}:\n${command}`), id));
}

async function announce(key, { id, type, text }) {
  if (!document.hidden || !["delivery", "aside"].includes(type)) return;
  // The owner's chat gets a copy of each question.
  if (live.approvals.some(own => text.includes(`/approve ${own.id}`))) return;
  const chat = await describeChat(key).catch(() => null);
  if (chat && !chat.person) notify("peacrab", text || "A file has arrived.", id, address({ chat: key }));
}

export function watchForNotifications() {
  const offer = () => ($("notify").hidden = window.Notification?.permission !== "default" || !isSecureContext);
  $("notify").onclick = () => Notification.requestPermission().then(offer);
  offer();
  onEvent(({ stream, sessionKey, item }) => {
    if (stream === "approvals") followApprovals();
    if (stream === "stored") announce(sessionKey, item);
  });
}
