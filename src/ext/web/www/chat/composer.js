// The box in which a message is written.

import { $, attempt, button, el, icon, iconButton, note, reconcile } from "../dom.js";
import { parts } from "../format.js";
import { abort } from "./log.js";
import { namesOf, send, unsent, withdraw } from "./outbox.js";

// For this long after a Stop, a further click does not stop the next run.
const STOP_PAUSE_MS = 800;

const isTouch = () => matchMedia("(pointer: coarse)").matches;
// Safari ends a composition before it reports the key, and marks that key only by code 229.
const isComposing = event => event.isComposing || event.keyCode === 229;

function chip(file, remove) {
  const { name, data, mimeType, problem } = file;
  const node = button(
    parts(name, problem, !problem && data === undefined && "reading"),
    problem ? "chip error" : "chip",
    remove,
  );
  node.replaceChildren(
    mimeType ? el("img", { src: `data:${mimeType};base64,${data}`, alt: "" }) : icon("file"),
    el("span", {}, [node.textContent]),
    icon("close"),
  );
  node.ariaLabel = `Remove ${parts(name, problem)}`;
  return node;
}

export class Composer {
  #draft;
  #running;
  #stoppedAt = -Infinity;
  // The message that this screen has last sent.
  #last = null;
  #listed = null;
  #listeners = new AbortController();
  // Why nothing can be sent here, if that is so.
  #obstacle = "";

  box = el("textarea", { id: "message", rows: 1, dir: "auto", ariaLabel: "Message", placeholder: "Message, or /help" });
  picker = el("input", { id: "file", type: "file", multiple: true, hidden: true });
  outbox = el("div", { id: "outbox" });
  chips = el("div", { id: "files" });
  stop = Object.assign(
    iconButton("stop", "Stop (Esc)", () => this.#stop()),
    { id: "stop", hidden: true },
  );
  send = el("button", { id: "send", className: "icon primary", title: "Send (Enter)", ariaLabel: "Send" }, [
    icon("send"),
  ]);

  // `onSent` gets the session's key, once the server has a message of this screen.
  constructor(onSent) {
    const attach = iconButton("attach", "Attach files", () => this.picker.click());
    const form = el("form", { id: "composer" }, [attach, this.picker, this.box, this.stop, this.send]);
    $("footer").append(this.outbox, this.chips, form);
    this.onSent = onSent;
    form.onsubmit = event => {
      event.preventDefault();
      attempt(() => this.#submit())();
    };
    this.box.oninput = () => this.#draft.change({ text: this.box.value });
    this.box.onkeydown = event => this.#press(event, form);
    this.box.onpaste = ({ clipboardData }) => clipboardData.getData("text") || this.#draft.attach(clipboardData.files);
    this.picker.onchange = () => {
      this.#draft.attach(this.picker.files);
      this.picker.value = "";
    };
    const { signal } = this.#listeners;
    addEventListener("outbox", () => this.#draw(), { signal });
    addEventListener("keydown", event => this.#escape(event), { signal, capture: true });
    this.#acceptDrops();
    if (!isTouch()) this.box.focus();
  }

  #acceptDrops() {
    const hover = isOver => event => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      $("main").classList.toggle("dropping", isOver);
      if (event.type === "drop") this.#draft.attach(event.dataTransfer.files);
    };
    Object.assign(document.body, { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) });
  }

  close() {
    this.#listeners.abort();
    Object.assign(document.body, { ondragover: null, ondragleave: null, ondrop: null });
    this.#draft.onChange = () => {};
  }

  show(draft) {
    if (this.#draft) this.#draft.onChange = () => {};
    this.#draft = Object.assign(draft, { onChange: () => this.#draw() });
    this.#draw();
  }

  // The run that Stop is for, if any.
  set running(run) {
    this.#running = run;
    if (!run && document.activeElement === this.stop) this.box.focus();
    this.stop.hidden = !run;
  }

  set obstacle(reason) {
    this.#obstacle = reason;
    this.send.ariaDisabled = reason ? "true" : null;
  }

  #unsentRow(message) {
    const { text, files, problem } = message;
    return el("div", { className: "row unsent" }, [
      el("span", { dir: "auto" }, [parts(text, ...namesOf(files))]),
      el("small", { className: problem ? "error" : "working" }, [problem || "Sending"]),
      problem && button("Send again", "quiet again", () => this.#post(message)),
      problem && button("Discard", "quiet discard", () => withdraw(message)),
    ]);
  }

  #draw() {
    const draft = this.#draft;
    const waiting = unsent(draft.sessionKey);
    // It goes back into the box only if that joins it to nothing.
    if (draft.isEmpty && waiting.length === 1 && waiting[0].problem && waiting[0] !== this.#listed) {
      draft.putBack(waiting[0]);
      return withdraw(waiting[0]);
    }
    // One that has been listed stays so, or it would jump into the box when the next is sent.
    if (waiting[0]?.problem) this.#listed = waiting[0];
    const rows = waiting.map(own => ({ key: own.key, state: own.problem, build: () => this.#unsentRow(own) }));
    const remark = draft.earlier?.problem;
    reconcile(this.outbox, remark ? [...rows, { key: "remark", state: remark, build: () => note(remark) }] : rows);
    if (this.box.value !== draft.text) this.box.value = draft.text;
    this.box.style.height = "auto";
    this.box.style.height = `${this.box.scrollHeight}px`;
    reconcile(
      this.chips,
      draft.files.map(file => ({
        key: file,
        state: [file.problem, file.data?.length],
        build: () => chip(file, () => draft.remove(file)),
      })),
    );
  }

  #stop() {
    if (!this.#running || performance.now() - this.#stoppedAt < STOP_PAUSE_MS) return;
    this.#stoppedAt = performance.now();
    return abort(this.#running);
  }

  // Esc stops the run wherever the focus is, unless something else has a use for it.
  #escape(event) {
    const isTaken = $("main").inert || document.querySelector("dialog") || event.target === $("search");
    if (event.key === "Escape" && !event.repeat && !isComposing(event) && !isTaken) attempt(() => this.#stop())();
  }

  #press(event, form) {
    if (event.key !== "Enter" || event.shiftKey || isComposing(event) || isTouch()) return;
    event.preventDefault();
    form.requestSubmit();
  }

  async #post(message) {
    if (this.#obstacle) throw new Error(this.#obstacle);
    this.#last = message;
    this.onSent(await send(message));
  }

  async #submit() {
    if (this.#draft.isEmpty) return;
    if (this.#obstacle) throw new Error(this.#obstacle);
    // What follows a new chat's first message, while that is under way, belongs to the same chat.
    await this.#post(this.#draft.take(this.#last && !this.#last.problem ? this.#last.name : null));
  }
}
