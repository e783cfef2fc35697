// The box in which a message is written.

import { $, attempt, button, el, icon, iconButton, reconcile } from "../dom.js";
import { parts } from "../format.js";
import { abort } from "./log.js";

// For this long after a Stop, a further click does not stop the next run.
const STOP_PAUSE_MS = 800;

const isTouch = () => matchMedia("(pointer: coarse)").matches;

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
  #isWantedAgain = false;

  box = el("textarea", { id: "message", rows: 1, dir: "auto", ariaLabel: "Message", placeholder: "Message, or /help" });
  picker = el("input", { id: "file", type: "file", multiple: true, hidden: true });
  chips = el("div", { id: "files" });
  stop = Object.assign(
    iconButton("stop", "Stop (Esc)", () => this.#stop()),
    { id: "stop", hidden: true },
  );
  send = el("button", { id: "send", className: "icon primary", title: "Send (Enter)", ariaLabel: "Send" }, [
    icon("send"),
  ]);

  // `onSent` gets the session's key, and the draft that was sent.
  constructor(onSent) {
    const attach = iconButton("attach", "Attach files", () => this.picker.click());
    const form = el("form", { id: "composer" }, [attach, this.picker, this.box, this.stop, this.send]);
    $("footer").append(this.chips, form);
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

  #draw() {
    const draft = this.#draft;
    if (this.box.value !== draft.text) this.box.value = draft.text;
    this.box.style.height = "auto";
    this.box.style.height = `${this.box.scrollHeight}px`;
    this.send.ariaDisabled = draft.isSending ? "true" : null;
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

  #press(event, form) {
    // Safari ends a composition before it reports the key, and marks that key only by code 229.
    if (event.isComposing || event.keyCode === 229) return;
    if (event.key === "Escape" && !event.repeat) attempt(() => this.#stop())();
    if (event.key !== "Enter" || event.shiftKey || isTouch()) return;
    event.preventDefault();
    form.requestSubmit();
  }

  async #submit() {
    const draft = this.#draft;
    this.#isWantedAgain = draft.isSending;
    if (draft.isSending || !(draft.text.trim() || draft.files.length)) return;
    draft.isSending = true;
    this.#draw();
    try {
      this.onSent(await draft.send(), draft);
    } finally {
      draft.isSending = false;
      draft.onChange();
    }
    if (this.#isWantedAgain && this.box.isConnected) await this.#submit();
  }
}
