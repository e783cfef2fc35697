// Starts the page, and shows the screen that the address names.

import { refreshUser, signIn } from "./account.js";
import { UNREACHABLE, api, user } from "./api.js";
import { watchApprovals } from "./chat/approvals.js";
import { openChat } from "./chat/chat.js";
import { openActivity } from "./console/activity.js";
import { openAllowed } from "./console/allowed.js";
import { openEditor } from "./console/editor.js";
import { openHealth } from "./console/health.js";
import { openJobs } from "./console/jobs.js";
import { openMemory } from "./console/memory.js";
import { openPeople } from "./console/people.js";
import { openTrace } from "./console/trace.js";
import { $, complain, el, icon } from "./dom.js";
import { address } from "./format.js";
import { connect, live, onEvent } from "./live.js";
import { watchForNotifications } from "./notifications.js";
import { drawSidebar, watchSessions } from "./sidebar.js";

// Each opens itself from the address's parameters, and returns a function that closes it.
const SCREENS = {
  jobs: openJobs,
  memory: openMemory,
  activity: openActivity,
  health: openHealth,
  people: openPeople,
  allowed: openAllowed,
  file: openEditor,
  trace: openTrace,
};
const LISTED = {
  jobs: "Jobs",
  memory: "Memory",
  activity: "Activity",
  health: "Health",
  people: "People",
  allowed: "Allowed",
};
const PARENTS = { file: "memory", trace: "activity" };
const WATCH_MS = 2000;

let close = () => {};

const mayOpen = view => Object.hasOwn(SCREENS, view) && (user.isOwner || view === "allowed");

function showMenu(isOpen) {
  $("menu").ariaExpanded = String($("app").classList.toggle("menu", isOpen));
  $("main").inert = isOpen;
}

function route() {
  if (location.hash.startsWith("#token=")) return;
  const parameters = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const view = mayOpen(parameters.view) ? parameters.view : null;
  close();
  showMenu(false);
  complain("");
  document.querySelector("dialog")?.close();
  for (const id of ["subtitle", "tools", "screen", "footer"]) $(id).replaceChildren();
  for (const link of $("screens").children) link.ariaCurrent = link.id === (PARENTS[view] ?? view) ? "page" : null;
  $("title").focus();
  close = (SCREENS[view] ?? openChat)(parameters);
  drawSidebar();
}

function buildFrame() {
  const link = ([view, label]) => el("a", { id: view, href: address({ view }) }, [icon(view), label]);
  $("screens").replaceChildren(
    ...Object.entries(LISTED)
      .filter(([view]) => mayOpen(view))
      .map(link),
  );
  $("name").textContent = user.name ?? "";
  $("menu").append(icon("menu"));
  $("menu").onclick = () => {
    showMenu(true);
    $("new").focus();
  };
  // The address does not change if a new chat is open already.
  $("new").onclick = () => location.hash || route();
  $("shade").onclick = () => showMenu(false);
  $("side").onclick = ({ target }) => target.closest("a") && showMenu(false);
  $("side").onkeydown = ({ key }) => {
    if (key !== "Escape" || !$("main").inert) return;
    showMenu(false);
    $("menu").focus();
  };
  matchMedia("(max-width: 44rem)").onchange = () => showMenu(false);
  $("skip").onclick = () => $("title").focus();
  $("app").hidden = false;
}

// What time alone makes untrue: the names of days, and a complaint that the server is away.
function watchTime() {
  const isComplaining = () => $("problem").textContent === UNREACHABLE;
  let today = new Date().toDateString();
  setInterval(() => {
    if (isComplaining() && !live.isOffline)
      api("me").then(
        () => isComplaining() && complain(""),
        () => {},
      );
    if (today === new Date().toDateString()) return;
    today = new Date().toDateString();
    dispatchEvent(new Event("day"));
  }, WATCH_MS);
}

await signIn();
buildFrame();
onEvent(({ stream }) => {
  $("offline").hidden = !live.isOffline;
  if (stream === "synced" || stream === "reloaded") refreshUser().catch(() => {});
});
watchTime();
watchForNotifications();
watchSessions();
watchApprovals();
connect();
addEventListener("hashchange", route);
route();
