// The list of chats with its search, and the marks for what waits, there and in the tab's title.

import { pages, user } from "./api.js";
import { $, coalesced, el, note, reconcile } from "./dom.js";
import { address, agentOf, parts, time } from "./format.js";
import { isConversation, live, onEvent, runsIn } from "./live.js";
import { channelOf, isOnPage, learntTitle, untitled } from "./names.js";
import { findChats } from "./search.js";

const SEEN = "peacrab.seen";
const SEEN_CHATS = 500;

const FIRST_PAGE = 50;
const FIRST_HITS = 20;
const REMOVED = "(removed)";
const MARKS = { asking: "Waits for your approval", working: "Working", unread: "New message" };

let sessions = [];
let wanted = FIRST_PAGE;
let hasMore = false;
let wantedHits = FIRST_HITS;
// While something is searched for: {items, remark, next}.
let found = null;

export const openKey = () => new URLSearchParams(location.hash.slice(1)).get("chat");
const isInView = key => key === openKey() && !document.hidden;
export const listedSessions = () => sessions;
export const titleOf = key => sessions.find(session => session.key === key)?.title || learntTitle(key) || untitled(key);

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

function markOf({ key, updatedAt, bytes }, seen) {
  if (live.approvals.some(({ sessionKey }) => sessionKey === key)) return "asking";
  if (runsIn(key).some(isConversation)) return "working";
  // A chat of another channel is read there, unless it has been opened here.
  const isReadHere = (isOnPage(key) && !$("whose").value) || user.ownersChat === `session:${key}`;
  const read = seen.chats[key] ?? { at: isReadHere ? seen.since : Infinity };
  return updatedAt > read.at && bytes !== read.bytes && !isInView(key) ? "unread" : "";
}

function entry({ key, title, when, text, at, mark, isOpen }) {
  const href = address(at ? { chat: key, at } : { chat: key });
  return el("a", { href, ariaCurrent: isOpen ? "page" : null }, [
    el("span", { dir: "auto" }, [title || untitled(key)]),
    mark && el("i", { className: `mark ${mark}`, role: "img", ariaLabel: MARKS[mark], title: MARKS[mark] }),
    text && el("q", { dir: "auto" }, [text]),
    el("small", {}, [parts(agentOf(key) !== "main" && agentOf(key), title && channelOf(key), when)]),
  ]);
}

let isListed = false;

export function drawSidebar() {
  if (!isListed) return;
  const open = sessions.find(({ key }) => key === openKey());
  noteSeen(open?.key ?? "", open?.updatedAt, open?.bytes);
  drawList();
}

function drawList() {
  const seen = readSeen();
  const rows = (found?.items ?? sessions).map(session => {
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
    return { key, state, build: () => entry(state) };
  });
  const remark = found?.remark ?? ($("whose").value && !rows.length ? "There are no chats." : "");
  $("more").hidden = !(found ? found.next : hasMore);
  reconcile($("sessions"), remark ? [...rows, { key: "remark", state: remark, build: () => note(remark) }] : rows);

  const waiting = live.approvals.length + sessions.filter(session => markOf(session, seen) === "unread").length;
  document.title = `${waiting ? `(${waiting}) ` : ""}${live.approvals.length ? "Approval needed · " : ""}peacrab`;
  $("menu").classList.toggle("waiting", waiting > 0);
}

const refresh = coalesced(async () => {
  const page = await pages("chats", wanted, { person: $("whose").value }).catch(() => null);
  if (!page) return setTimeout(refresh, 3000);
  [sessions, hasMore, isListed] = [page.items, page.next, true];
  drawSidebar();
  dispatchEvent(new Event("sessions"));
}, 250);

const search = coalesced(async () => {
  const words = $("search").value.trim();
  found = words ? await findChats(words, $("whose").value, wantedHits) : null;
  drawSidebar();
}, 300);

// The chats of others are listed only when they are asked for.
function drawPicker() {
  const [picker, chosen] = [$("whose"), $("whose").value];
  const others = user.people.filter(({ isMe }) => !isMe).map(({ key, name }) => [key, `${name}'s chats`]);
  const options = [["", "My chats"], ...others, [REMOVED, "Chats of people who were removed"]];
  reconcile(
    picker,
    options.map(([value, text]) => ({ key: value, state: text, build: () => el("option", { value }, [text]) })),
  );
  picker.value = options.some(([value]) => value === chosen) ? chosen : "";
  picker.hidden = !user.hasOthers;
  if (picker.value !== chosen) picker.onchange();
}

export function watchSessions() {
  onEvent(({ stream, phase, sessionKey, item, end }) => {
    if (stream === "stored" && isListed && isInView(sessionKey)) noteSeen(sessionKey, item.at, end);
    if (["stored", "deleted", "renamed", "changed", "synced", "online"].includes(stream)) refresh();
    if (found && ["deleted", "renamed", "end", "online"].includes(stream)) search();
    if (live.isSynced && (phase === "accepted" || ["end", "approvals", "synced"].includes(stream))) drawSidebar();
  });
  // It must write nothing, or tabs would answer each other without end.
  addEventListener("storage", ({ key }) => key === SEEN && isListed && drawList());
  addEventListener("day", drawSidebar);
  addEventListener("user", drawPicker);
  document.addEventListener("visibilitychange", () => drawSidebar());
  $("search").oninput = () => {
    wantedHits = FIRST_HITS;
    search();
  };
  $("whose").onchange = () => [refresh, search].forEach(load => load());
  $("more").onclick = () => {
    if (found) wantedHits += 5 * FIRST_HITS;
    else wanted += 4 * FIRST_PAGE;
    (found ? search : refresh)();
  };
  drawPicker();
  refresh();
}
