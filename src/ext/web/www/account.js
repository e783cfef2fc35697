// Signing in and out. All tabs of a browser have the same token, or none.

import { api, user } from "./api.js";
import { hasUnsavedFile, unsavedTexts } from "./console/editor.js";
import { $, button, dialog, el } from "./dom.js";
import { disconnect } from "./live.js";

const TOKEN = "peacrab.token";
const RETRY_MS = 1500;

// Takes a token alone, or a whole link.
function tokenIn(text) {
  const [, encoded] = text.trim().split("#token=");
  if (encoded === undefined) return text.trim();
  try {
    return decodeURIComponent(encoded);
  } catch {
    return encoded; // a link that was cut short, which the server will refuse
  }
}

function leave() {
  disconnect();
  sessionStorage.clear();
  history.replaceState(null, "", location.pathname);
  location.reload();
}

// Another tab has signed out, or signed in someone else, and could not ask about this one's text.
function follow() {
  if (!hasUnsavedFile()) return leave();
  disconnect();
  $("app").hidden = true;
  $("unsaved")?.remove();
  document.body.append(
    el("div", { id: "unsaved", className: "card" }, [
      el("p", {}, ["You were signed out in another tab. This text under Memory was not saved. Copy what you need."]),
      ...unsavedTexts().map(value => el("textarea", { value, readOnly: true, rows: 12, dir: "auto" })),
      button("Go on", "primary", leave),
    ]),
  );
}

function signOut() {
  localStorage.removeItem("peacrab.seen");
  localStorage.removeItem(TOKEN);
  leave();
}

function askForToken(reason) {
  $("sign-in").hidden = false;
  $("refusal").textContent = reason;
  $("token").select();
  $("token").focus();
  return new Promise(resolve => {
    $("sign-in").onsubmit = event => {
      event.preventDefault();
      resolve(tokenIn($("token").value));
    };
  });
}

export async function refreshUser() {
  Object.assign(user, await api("me"));
  dispatchEvent(new Event("user"));
}

// Why the token is refused, if it is. Only the server's answer counts, so it waits for one.
async function refusal() {
  if (!/^[ -~]+$/.test(user.token)) return "That is no token. Copy the whole link again.";
  for (;;) {
    const error = await refreshUser().then(
      () => null,
      failure => failure,
    );
    const isAnswered = !error || [401, 403].includes(error.status);
    $("offline").hidden = isAnswered;
    if (error?.status === 401) return "That token was refused. Copy the whole link again, or ask for a new one.";
    if (error?.status === 403) return "A chat token cannot use this page.";
    if (isAnswered) return "";
    await new Promise(resolve => setTimeout(resolve, RETRY_MS));
  }
}

// Returns once someone is signed in.
export async function signIn() {
  addEventListener("storage", ({ key, newValue }) => (key === TOKEN || !key) && newValue !== user.token && follow());
  addEventListener("hashchange", () => location.hash.startsWith("#token=") && location.reload());
  const linked = location.hash.startsWith("#token=") && tokenIn(location.hash);
  if (linked !== false) history.replaceState(null, "", location.pathname);
  user.token = linked || localStorage.getItem(TOKEN) || (await askForToken(""));
  for (let reason; (reason = await refusal()); ) user.token = await askForToken(reason);

  // Drafts and read marks belong to one person.
  if (localStorage.getItem(TOKEN) !== user.token) {
    localStorage.removeItem("peacrab.seen");
    sessionStorage.clear();
  }
  localStorage.setItem(TOKEN, user.token);
  $("sign-in").hidden = true;
  $("token").value = "";
  user.onRefused = () => location.reload();
  $("sign-out").onclick = () => {
    if (!hasUnsavedFile()) return signOut();
    dialog(
      "Sign out?",
      [el("p", {}, ["Changes to a file under Memory are not saved, and will be lost."])],
      "Sign out",
      signOut,
    );
  };
}
