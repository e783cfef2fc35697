// The screen of the household: pairing someone, signing them in, and removing them.

import { refreshUser } from "../account.js";
import { api, post } from "../api.js";
import { button, copyable, dialog, el, field, iconButton, select, tell } from "../dom.js";
import { parts, short, timeOfDay } from "../format.js";
import { badge, closing, frame, keepFresh, remark, row, section } from "./screen.js";

const REFRESH_MS = 3000;
const ROLES = [
  ["member", "Member: files and a memory of their own"],
  ["guest", "Guest: the web, reminders and a memory"],
  ["owner", "Owner: everything"],
];

const line = text => text && el("p", {}, [text]);
const earlierBearer = folder => line(folder && `What an earlier person of that name left is now in ${folder}.`);
const pathOf = key => `people/${encodeURIComponent(key)}`;

async function pair(terms) {
  const { code, name, role, expiresAt, setAside } = await post("pairings", terms);
  tell(`The code for ${name}`, [
    line(
      `Whoever sends it to the bot in a private chat by ${timeOfDay(expiresAt)} becomes ${name} (${role}). It works once.`,
    ),
    copyable("Pairing code", code),
    earlierBearer(setAside),
  ]);
}

function add() {
  const name = el("input", { name: "name", required: true, autocapitalize: "none", placeholder: "kari" });
  const shared = el("input", { type: "checkbox", name: "shared" });
  const sharedField = el("label", { className: "tick", hidden: true }, [
    shared,
    "May use the household's folder and memory",
  ]);
  const role = select("Role", ROLES, "member", () => (sharedField.hidden = role.value !== "guest"));
  const fields = [field("Name", name, "Letters a to z, digits, - and _."), field("Role", role), sharedField];
  dialog("Add someone", fields, "Make a code", () =>
    pair({ name: name.value, role: role.value, grant: shared.checked && !sharedField.hidden ? ["shared"] : undefined }),
  );
}

function signIn({ key, name, hasLink }) {
  const make = async () => {
    const { token, setAside } = await post(`${pathOf(key)}/link`);
    tell(`The link for ${name}`, [
      line(`Whoever opens it is signed in as ${name}, so treat it as a password. It is shown only now.`),
      copyable("Link", `${location.origin}${location.pathname}#token=${token}`),
      earlierBearer(setAside),
    ]);
  };
  if (!hasLink) return make();
  dialog("Make a new link?", [line(`${name} is signed out wherever their earlier link is used.`)], "Make it", make);
}

function remove({ key, name, inConfig }, refresh) {
  const effect = inConfig
    ? `Their link and the ids that were paired stop working. ${name} is in the config, and is served by any ids and token there.
      With none, the name starts afresh when it is next used. To end only a link, make a new one.`
    : "Their link stops working, their runs are stopped, and their jobs are deleted. Their chats and files stay.";
  dialog(`Remove ${name}?`, [line(effect)], "Remove", async () => {
    const { stillAllowed } = await api(pathOf(key), { method: "DELETE" });
    refresh();
    if (stillAllowed.length)
      tell(`${name} is still served`, [
        line(`Remove ${stillAllowed.join(", ")} from allowFrom in the config, and reload.`),
      ]);
  });
}

function card(person, refresh) {
  const { key, name, role, ids, hasToken, hasLink, inConfig, agentId, grant, deny, tokensToday, dailyTokens } = person;
  return el("article", { className: "card person" }, [
    el("div", { className: "row heading" }, [el("h4", { dir: "auto" }, [name]), badge(role, "")]),
    el("p", { className: "next" }, [
      parts(...ids, hasToken && "a token", hasLink && "a link to this page") || "No id yet",
    ]),
    el("p", { className: "meta" }, [
      parts(
        inConfig ? "In the config" : "Paired",
        agentId && `agent ${agentId}`,
        grant.length && `also ${grant.join(", ")}`,
        deny.length && `without ${deny.join(", ")}`,
        `${short(tokensToday)}${dailyTokens ? ` of ${short(dailyTokens)}` : ""} tokens today`,
      ),
    ]),
    el("div", { className: "row" }, [
      button("Sign-in link", "sign-in", () => signIn(person)),
      button("Pairing code", "code", () => pair({ name: key })),
      iconButton("delete", "Remove", () => remove(person, refresh)),
    ]),
  ]);
}

export function openPeople() {
  const list = el("div");
  const fresh = keepFresh(
    list,
    async () => {
      const [{ items }] = await Promise.all([api("people"), refreshUser()]);
      const rows = items.map(person => row(person.key, person, own => card(own, fresh.refresh)));
      return rows.length ? rows : [remark("There is nobody yet. Set up a channel, and pair yourself first.")];
    },
    REFRESH_MS,
  );
  frame("People", [], [section("The household", [button("Add someone", "primary add", add)], list)]);
  return closing(fresh);
}
