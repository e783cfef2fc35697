// The screen of one conversation.

import { user } from "../api.js";
import { $, button, coalesced, complain, el, note, reconcile } from "../dom.js";
import { address } from "../format.js";
import { isConversation, live, onEvent, runsIn } from "../live.js";
import { channelOf } from "../names.js";
import { drawSidebar } from "../sidebar.js";
import { Composer } from "./composer.js";
import { draftFor } from "./draft.js";
import { Header } from "./header.js";
import { hostOf, rows } from "./log.js";
import { Record } from "./record.js";

const RETRY_MS = 3000;
const NEAR_END_PIXELS = 30;

const isAvailable = agent => user.agents.some(({ id }) => id === agent);
const command = text => el("code", {}, [text]);

function noModel(agent) {
  const steps = [
    el("li", {}, [
      "On the box, run ",
      command("peacrab init"),
      ". If there is a config already, set ",
      command(`agents.${agent}.model`),
      " in it.",
    ]),
    el("li", {}, ["Run ", command("peacrab reload"), ". This page will notice."]),
  ];
  return el("div", { className: "card no-model" }, [
    el("h3", {}, ["No model is set, so nothing can answer yet"]),
    user.isOwner ? el("ol", {}, steps) : el("p", {}, ["Ask the owner to set one."]),
    user.isOwner && el("p", {}, ["Or choose one above, for this chat alone."]),
  ]);
}

class Chat {
  log = el("div", { id: "log", role: "log" });
  earlier = Object.assign(
    button("Earlier messages", "quiet", () => this.#loadEarlier()),
    { id: "earlier", hidden: true },
  );
  scroll = el("div", { id: "scroll", tabIndex: 0, role: "region", ariaLabel: "Conversation" }, [
    this.earlier,
    this.log,
  ]);
  header = new Header(this);
  // The view follows new text only while the reader is at its end.
  #isAtEnd = true;
  #isOpen = true;
  // It was begun on this screen, and may have nothing stored yet.
  #isNew = false;
  #sizes = new ResizeObserver(() => this.#isAtEnd && this.scroll.scrollTo(0, this.scroll.scrollHeight));
  drawSoon = coalesced(() => this.draw(), 40);

  constructor(key, at) {
    $("screen").append(this.scroll);
    this.composer = new Composer(sentTo => this.#sent(sentTo));
    [this.log, this.scroll].forEach(node => this.#sizes.observe(node));
    let lastTop = 0;
    this.scroll.onscroll = ({ target: { scrollTop, scrollHeight, clientHeight } }) => {
      this.#isAtEnd =
        scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS || (this.#isAtEnd && scrollTop >= lastTop);
      lastTop = scrollTop;
    };
    this.stopListening = onEvent(event => this.#hear(event));
    for (const type of ["user", "day"]) addEventListener(type, this.drawSoon);
    // A reload is to show the end, and not what was once searched for.
    if (at) history.replaceState(null, "", address({ chat: key }));
    this.#enter(key)
      .then(() => at && this.#reveal(at))
      .catch(() => {});
  }

  async #enter(key) {
    Object.assign(this, { key, draft: draftFor(key), record: key && new Record(key, () => this.#loaded()) });
    this.composer.show(this.draft);
    this.draw();
    this.header.refresh();
    await this.record?.load();
  }

  close() {
    this.#isOpen = false;
    $("footer").hidden = false;
    this.stopListening();
    for (const type of ["user", "day"]) removeEventListener(type, this.drawSoon);
    this.#sizes.disconnect();
    [this.composer, this.header].forEach(part => part.close());
  }

  #loaded() {
    if (this.record.problem) setTimeout(() => this.#isOpen && this.record.problem && this.record.load(), RETRY_MS);
    this.header.refresh();
    this.draw();
  }

  #sent(key) {
    this.#isAtEnd = true;
    if (this.key || !this.#isOpen) return;
    const { text, files } = this.draft;
    this.draft.change({ text: "", files: [], model: "" });
    draftFor(key).change({ text, files });
    this.#isNew = true;
    history.replaceState(null, "", address({ chat: key }));
    this.#enter(key);
    drawSidebar();
  }

  #hear(event) {
    const { stream, sessionKey } = event;
    if (!this.key) return;
    if (stream === "synced" || (stream === "online" && this.record.problem)) this.record.load();
    if (sessionKey !== this.key) return;
    if (stream === "deleted" || stream === "stored") this.#isNew = false;
    this.record.take(event);
    if (["end", "renamed", "deleted"].includes(stream) || event.item?.type === "user") this.header.refresh();
    this.drawSoon();
  }

  async #loadEarlier() {
    await this.record.loadEarlier();
    const below = this.scroll.scrollHeight - this.scroll.scrollTop;
    this.draw();
    this.scroll.scrollTop = this.scroll.scrollHeight - below;
  }

  // Goes to what a search has found.
  async #reveal(at) {
    while (this.#isOpen && this.record.next && this.record.items[0].at > at) await this.record.loadEarlier();
    this.draw();
    const node = [...this.log.children].find(own => Number(own.dataset.at) >= at);
    if (!node) return;
    this.#isAtEnd = false;
    node.classList.add("found");
    node.scrollIntoView({ block: "center" });
  }

  // Why nothing can be sent here, if that is so.
  #obstacle() {
    const { key, header } = this;
    if (header.isReadOnly) return `This is your chat on ${channelOf(key)}. Write there, or start a new chat here.`;
    if (header.isMissing && !this.#isNew && !runsIn(key).length)
      return "This chat has been deleted, or never existed. Start a new chat.";
    if (key && !isAvailable(header.agent))
      return `The agent ${header.agent} has been removed or disabled, so this chat can only be read.`;
    return "";
  }

  #replaceRemovedAgent() {
    const [{ agent }, first] = [this.draft, user.agents[0]?.id];
    if (this.key || !first || isAvailable(agent)) return;
    this.draft.change({ agent: first, model: "" });
    complain(`The agent ${agent} has been removed or disabled. This chat will be with ${first}.`);
  }

  // What is shown in place of the conversation, or after it.
  #remark(isEmpty, obstacle) {
    const { record, header } = this;
    if (record?.problem)
      return {
        key: "problem",
        state: record.problem,
        build: () => note(`This chat could not be loaded. ${record.problem}`, "error"),
      };
    if (record && !record.isLoaded)
      return { key: "loading", build: () => el("p", { className: "notice working" }, ["Loading"]) };
    if (obstacle) return { key: "obstacle", state: obstacle, build: () => note(obstacle, "obstacle") };
    if (!header.model) return { key: "no model", state: header.agent, build: () => noModel(header.agent) };
    return isEmpty && { key: "empty", build: () => el("p", { className: "welcome" }, ["What can I do for you?"]) };
  }

  draw() {
    if (!this.#isOpen) return;
    this.#replaceRemovedAgent();
    this.header.draw();
    // In the middle of a sync, the runs are not all known.
    if (!live.isSynced && this.log.querySelector(".sent")) return;
    const runs = runsIn(this.key);
    const all = this.record?.isLoaded ? rows(this.key, this.record.items, runs, this.header) : [];
    const obstacle = this.#obstacle();
    reconcile(this.log, [...all, this.#remark(!all.length, obstacle)].filter(Boolean));
    this.composer.obstacle = obstacle;
    $("footer").hidden = this.header.isReadOnly;
    this.earlier.hidden = !this.record?.next;
    this.composer.running = hostOf(runs) ?? runs.find(isConversation);
  }
}

export function openChat({ chat = null, at }) {
  const opened = new Chat(chat, Number(at));
  return () => opened.close();
}
