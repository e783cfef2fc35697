// Above a conversation: its title, agent, model and use of the window, and what can be done to it.

import { api, orIfMissing, say, sessionPath, user } from "../api.js";
import { $, attempt, coalesced, dialog, el, field, iconButton, reconcile, select, tell } from "../dom.js";
import { agentOf, count, parts } from "../format.js";
import { channelOf, describeChat, untitled, wordsOf } from "../names.js";

const OTHER = "other";

function rename(key, title) {
  const input = el("input", { value: title, maxLength: 200, dir: "auto" });
  const save = () => api(sessionPath(key), { method: "PATCH", body: { title: input.value } });
  dialog("Rename this chat", [field("Title", input, "Without one, it goes by its first message.")], "Save", save);
  input.select();
}

// A job that delivers to a deleted chat would bring it back.
async function remove(key) {
  const jobs = (await api("jobs")).items.filter(job => job.to === `session:${key}` && (job.nextAt || job.paused));
  const warning = [
    el("p", {}, ["Its messages are deleted for good, with the earlier conversations in it."]),
    jobs.length > 0 &&
      el("p", {}, [`${count(jobs.length, "job")} that would write to it ${jobs.length > 1 ? "go" : "goes"} too:`]),
    el(
      "ul",
      {},
      jobs.map(job => el("li", { dir: "auto" }, [wordsOf(job)])),
    ),
  ];
  dialog("Delete this chat?", warning, "Delete", async () => {
    for (const { id } of jobs) await api(`jobs/${id}`, { method: "DELETE" }).catch(orIfMissing());
    const deleted = await api(sessionPath(key), { method: "DELETE" }).catch(orIfMissing());
    location.hash = "";
    if (deleted?.stays) tell("The chat is deleted", [el("p", {}, [deleted.stays])]);
  });
}

function modelPicker(current, choose) {
  if (!user.isOwner) return el("span", { id: "model" }, [current]);
  const names = [...new Set([current, ...user.models])].map(name => [name ?? "", name ?? "No model"]);
  const node = select(
    "Model",
    [...names, [OTHER, "Another model…"]],
    current ?? "",
    attempt(async () => {
      // It shows the model that counts, and changes once the server says so.
      const chosen = node.value;
      node.value = current ?? "";
      if (chosen !== OTHER) return choose(chosen);
      const input = el("input", { required: true, pattern: ".+/.+", placeholder: "ollama/granite3.3:2b" });
      dialog("Another model", [field("Provider and model", input)], "Use it", () => choose(input.value.trim()));
    }),
  );
  return Object.assign(node, { id: "model" });
}

function meter({ tokens, window }) {
  const share = `${Math.round((100 * tokens) / window)}%`;
  return el("label", { id: "context", title: `${tokens.toLocaleString()} of ${window.toLocaleString()} tokens` }, [
    el("span", { id: "used" }, [`${share} of context`]),
    el("meter", { value: tokens / window, high: 0.8, optimum: 0 }),
  ]);
}

// What the server knows of a session: who has it, how it stands, and which of its runs can be undone.
async function describe(key) {
  const known = await describeChat(key);
  if (known?.isReadOnly) return { known, session: null, undoable: [] };
  const [session, { items }] = await Promise.all([
    api(sessionPath(key)).catch(orIfMissing(null)),
    api(`${sessionPath(key)}/undo`).catch(orIfMissing({ items: [] })),
  ]);
  return { known, session, undoable: items.map(({ runId }) => runId) };
}

export class Header {
  // As `describe` gives it. Null until that has answered.
  #state = null;
  #isOpen = true;

  constructor(chat) {
    this.chat = chat;
    this.refresh = coalesced(async () => {
      if (chat.key) this.#state = await describe(chat.key).catch(() => this.#state);
      if (this.#isOpen) chat.draw();
    }, 30);
  }

  get #session() {
    return this.#state?.session;
  }

  get isReadOnly() {
    return Boolean(this.#state?.known?.isReadOnly);
  }

  get isMissing() {
    return Boolean(this.#state) && !this.#state.known && !this.#session;
  }

  get undoable() {
    return this.#state?.undoable ?? [];
  }

  close() {
    this.#isOpen = false;
  }

  get agent() {
    return this.chat.key ? agentOf(this.chat.key) : this.chat.draft.agent;
  }

  get model() {
    return this.#session?.model ?? (this.chat.draft.model || user.agents.find(({ id }) => id === this.agent)?.model);
  }

  draw() {
    const [{ key, draft }, session, { agent, model }] = [this.chat, this.#session, this];
    const change = changes => {
      draft.change(changes);
      this.chat.draw();
    };
    const choose = name => (key ? say({ message: `/model ${name}`, sessionKey: key }) : change({ model: name }));
    const agents = user.agents.map(({ id }) => [id, id]);
    const agentPicker = () =>
      Object.assign(
        select("Agent", agents, agent, ({ target }) => change({ agent: target.value, model: "" })),
        { id: "agent" },
      );
    $("title").textContent = key ? session?.title || untitled(key) : "New chat";
    const [person, channel] = [this.#state?.known?.person, session?.title && channelOf(key)];
    const whose = key && parts(person, channel, (agents.length > 1 || agent !== "main") && `Agent ${agent}`);
    $("subtitle").textContent = whose ?? "";
    reconcile(
      $("tools"),
      [
        !key && agents.length > 1 && { key: "agent", state: [agent, agents], build: agentPicker },
        (!key || session) && {
          key: "model",
          state: [key, model, user.models],
          build: () => modelPicker(model, choose),
        },
        session?.context && { key: "context", state: session.context, build: () => meter(session.context) },
        session && {
          key: "rename",
          state: session.title,
          build: () => iconButton("rename", "Rename", () => rename(key, session.title)),
        },
        session && { key: "delete", build: () => iconButton("delete", "Delete", () => remove(key)) },
      ].filter(Boolean),
    );
  }
}
