// Starts the page, and shows the screen that the address names.

import { refreshUser, signIn } from "./account.js";
import { user } from "./api.js";
import { watchApprovals } from "./chat/approvals.js";
import { openChat } from "./chat/chat.js";
import { openActivity } from "./console/activity.js";
import { openEditor } from "./console/editor.js";
import { openHealth } from "./console/health.js";
import { openJobs } from "./console/jobs.js";
import { openMemory } from "./console/memory.js";
import { openTrace } from "./console/trace.js";
import { $, complain, el, icon } from "./dom.js";
import { address } from "./format.js";
import { connect, live, onEvent } from "./live.js";
import { drawSidebar, watchSessions } from "./sidebar.js";

// Each opens itself from the address's parameters, and returns a function that closes it.
const SCREENS = {
  jobs: openJobs,
  memory: openMemory,
  activity: openActivity,
  health: openHealth,
  file: openEditor,
  trace: openTrace,
};
const LISTED = { jobs: "Jobs", memory: "Memory", activity: "Activity", health: "Health" };
const PARENTS = { file: "memory", trace: "activity" };

let close = () => {};

function showMenu(isOpen) {
  $("menu").ariaExpanded = String($("app").classList.toggle("menu", isOpen));
  $("main").inert = isOpen;
}

function route() {
  if (location.hash.startsWith("#token=")) return;
  const parameters = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const view = user.isOwner && Object.hasOwn(SCREENS, parameters.view) ? parameters.view : null;
  close();
  showMenu(false);
  complain("");
  document.querySelector("dialog")?.close();
  for (const id of ["tools", "screen", "footer"]) $(id).replaceChildren();
  for (const link of $("screens").children) link.ariaCurrent = link.id === (PARENTS[view] ?? view) ? "page" : null;
  $("title").focus();
  close = (SCREENS[view] ?? openChat)(parameters);
  drawSidebar();
}

function buildFrame() {
  const link = ([view, label]) => el("a", { id: view, href: address({ view }) }, [icon(view), label]);
  $("screens").replaceChildren(...(user.isOwner ? Object.entries(LISTED).map(link) : []));
  $("name").textContent = user.name ?? "";
  $("menu").append(icon("menu"));
  $("menu").onclick = () => {
    showMenu(true);
    $("new").focus();
  };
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

await signIn();
buildFrame();
onEvent(({ stream }) => {
  $("offline").hidden = !live.isOffline;
  if (stream === "online" && $("problem").textContent.includes("cannot be reached")) complain("");
  if (stream === "synced" || stream === "reloaded")
    refreshUser().then(
      () => dispatchEvent(new Event("user")),
      () => {},
    );
});
watchSessions();
watchApprovals();
connect();
addEventListener("hashchange", route);
route();
