// The list of chats with its search, and the marks for what waits, there and in the tab's title.

import { api, pages, query, user } from "./api.js";
import { $, coalesced, el, note, reconcile } from "./dom.js";
import { address, agentOf, nameOf, parts, time } from "./format.js";
import { isConversation, live, onEvent, runsIn } from "./live.js";

const SEEN = "peacrab.seen";
const SEEN_CHATS = 500;

const FIRST_PAGE = 50;
const MARKS = { asking: "Waits for your approval", working: "Working", unread: "New message" };

let sessions = [];
let wanted = FIRST_PAGE;
// While something is searched for: {items, problem}.
let found = null;

export const openKey = () => new URLSearchParams(location.hash.slice(1)).get("chat");
const isInView = key => key === openKey() && !document.hidden;
export const listedSessions = () => sessions;
export const titleOf = key => sessions.find(session => session.key === key)?.title || nameOf(key);

// How far each chat was read in this browser, as a time and a length. `since` stands for those that never were.
const readSeen = () => JSON.parse(localStorage.getItem(SEEN)) ?? { since: sessions[0]?.updatedAt ?? 0, chats: {} };

function noteSeen(key, at, bytes) {
  const seen = readSeen();
  const before = seen.chats[key] ?? { at: 0, bytes: 0 };
  // It only moves on, so that two tabs cannot undo each other's reading.
  if (isInView(key) && (at > before.at || (at === before.at && bytes > before.bytes))) seen.chats[key] = { at, bytes };
  const latest = Object.entries(seen.chats).sort(([, a], [, b]) => b.at - a.at);
  localStorage.setItem(SEEN, JSON.stringify({ ...seen, chats: Object.fromEntries(latest.slice(0, SEEN_CHATS)) }));
}

const ownName = key => nameOf(key).slice(user.prefix?.length ?? 0);

function markOf({ key, updatedAt, bytes }, seen) {
  if (live.approvals.some(({ sessionKey }) => sessionKey === key)) return "asking";
  if (runsIn(key).some(isConversation)) return "working";
  // A chat of another channel is read there, unless it has been opened here.
  const isReadHere = ownName(key).startsWith("web:") || user.ownersChat === `session:${key}`;
  const read = seen.chats[key] ?? { at: isReadHere ? seen.since : Infinity };
  return updatedAt > read.at && bytes !== read.bytes && !isInView(key) ? "unread" : "";
}

function entry({ key, title, when, text, at, mark, isOpen }) {
  const place = [agentOf(key), ownName(key).split(":")[0]].filter(name => name !== "main" && name !== "web");
  const href = address(at ? { chat: key, at } : { chat: key });
  return el("a", { href, title: key, ariaCurrent: isOpen ? "page" : null }, [
    el("span", { dir: "auto" }, [title || nameOf(key)]),
    mark && el("i", { className: `mark ${mark}`, role: "img", ariaLabel: MARKS[mark], title: MARKS[mark] }),
    text && el("q", { dir: "auto" }, [text]),
    el("small", {}, [parts(...place, when)]),
  ]);
}

let isListed = false;

export function drawSidebar() {
  if (!isListed) return;
  const open = sessions.find(({ key }) => key === openKey());
  noteSeen(open?.key ?? "", open?.updatedAt, open?.bytes);
  const seen = readSeen();
  const rows = (found?.items ?? sessions).map((session, place) => {
    const { key, title, text, at } = session;
    const state = {
      key,
      title,
      text,
      at,
      when: time(at ?? session.updatedAt),
      mark: markOf(session, seen),
      isOpen: key === openKey(),
    };
    return { key: at ? `${place}` : key, state, build: () => entry(state) };
  });
  const remark = found?.problem ?? (found && !rows.length ? "Nothing was found." : "");
  reconcile($("sessions"), remark ? [...rows, { key: "remark", state: remark, build: () => note(remark) }] : rows);

  const waiting = live.approvals.length + sessions.filter(session => markOf(session, seen) === "unread").length;
  document.title = `${waiting ? `(${waiting}) ` : ""}${live.approvals.length ? "Approval needed · " : ""}peacrab`;
  $("menu").classList.toggle("waiting", waiting > 0);
}

const refresh = coalesced(async () => {
  const page = await pages("sessions", wanted).catch(() => null);
  if (!page) return setTimeout(refresh, 3000);
  [sessions, isListed] = [page.items, true];
  $("more").hidden = !page.next || Boolean(found);
  drawSidebar();
  dispatchEvent(new Event("sessions"));
}, 250);

const search = coalesced(async () => {
  const words = $("search").value.trim();
  const ask = fields => api(`sessions?${query({ ...fields, limit: 20 })}`);
  const answers = words ? await Promise.allSettled([ask({ title: words }), ask({ q: words })]) : [];
  const items = answers.flatMap(({ value }) => value?.items ?? []);
  found = words
    ? { items, problem: items.length ? undefined : answers.find(({ reason }) => reason)?.reason.message }
    : null;
  drawSidebar();
  refresh();
}, 300);

export function watchSessions() {
  onEvent(({ stream, phase, sessionKey, item, end }) => {
    if (stream === "stored" && isListed && isInView(sessionKey)) noteSeen(sessionKey, item.at, end);
    if (["stored", "deleted", "renamed", "changed", "synced", "online"].includes(stream)) refresh();
    if (found && ["deleted", "renamed"].includes(stream)) search();
    if (live.isSynced && (phase === "accepted" || ["end", "approvals", "synced"].includes(stream))) drawSidebar();
  });
  addEventListener("storage", ({ key }) => key === SEEN && drawSidebar());
  document.addEventListener("visibilitychange", () => drawSidebar());
  $("search").oninput = search;
  $("more").onclick = () => {
    wanted += 200;
    refresh();
  };
  refresh();
}
