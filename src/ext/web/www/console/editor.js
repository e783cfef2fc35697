// Editing one Markdown file. The agent may change it meanwhile, and neither's work is lost unseen.

import { api, orIfMissing } from "../api.js";
import { diff } from "../chat/diff.js";
import { attempt, button, el, note } from "../dom.js";
import { address } from "../format.js";
import { render } from "../markdown/blocks.js";
import { frame, keepFresh, row } from "./screen.js";

const REFRESH_MS = 4000;
const MISSING = { text: "", version: null };
const SLOT = "peacrab.file ";

// Unsaved text is kept for as long as the tab, whichever screen is open.
const slots = () => Object.keys(sessionStorage).filter(key => key.startsWith(SLOT));
export const unsavedTexts = () => slots().map(slot => JSON.parse(sessionStorage.getItem(slot)).text);
export const hasUnsavedFile = () => slots().length > 0;
addEventListener("beforeunload", event => hasUnsavedFile() && event.preventDefault());

class Editor {
  box = el("textarea", { id: "editor", dir: "auto", spellcheck: false, disabled: true });
  preview = el("div", { className: "card reply", hidden: true });
  status = el("span", { id: "saved", className: "meta", role: "status" });
  warnings = el("div");
  // The file that the text in the box started from.
  base = null;
  // Counts our own saves, so that a reading from before one is not taken for someone else's change.
  saves = 0;

  constructor(agent, path) {
    this.url = `agents/${encodeURIComponent(agent)}/files/${encodeURIComponent(path)}`;
    this.slot = SLOT + this.url;
    const unsaved = JSON.parse(sessionStorage.getItem(this.slot));
    if (unsaved) this.#show(unsaved.base, unsaved.text);
    this.box.ariaLabel = path;
    this.box.oninput = () => this.#show(this.base, this.box.value);
    this.box.onkeydown = event => {
      if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      attempt(() => this.save(this.base.version))();
    };
    this.fresh = keepFresh(this.warnings, () => this.#look(), REFRESH_MS);
  }

  get isChanged() {
    return Boolean(this.base) && this.box.value !== this.base.text;
  }

  #show(base, text) {
    this.base = base;
    if (this.box.value !== text) this.box.value = text;
    Object.assign(this.box, { disabled: false, readOnly: Boolean(base.warning) });
    this.status.textContent = this.isChanged ? "Not saved" : base.version ? "Saved" : "New file";
    if (!this.preview.hidden) render(this.preview, text);
    sessionStorage.removeItem(this.slot);
    if (this.isChanged) sessionStorage.setItem(this.slot, JSON.stringify({ base, text }));
  }

  async #look() {
    const saves = this.saves;
    const file = await api(this.url).catch(orIfMissing(MISSING));
    if (saves !== this.saves || saves % 2) return [];
    if (!this.isChanged || file.text === this.box.value) this.#show(file, file.text);
    if (file.version !== this.base.version) return [row("conflict", file.version, () => this.#conflict(file))];
    return file.warning
      ? [row("flaw", file.warning, warning => note(`${warning} It cannot be edited here.`, "error"))]
      : [];
  }

  #conflict(file) {
    const discard = () => {
      this.#show(file, file.text);
      this.fresh.refresh();
    };
    return el("div", { className: "ask conflict", role: "alert" }, [
      el("b", {}, [
        file.version
          ? "This file has changed since you began to edit it"
          : "This file has been deleted since you began to edit it",
      ]),
      diff(this.base.text, file.text),
      el("div", { className: "row" }, [
        button("Discard my changes", "discard", discard),
        button("Save mine over it", "overwrite", () => this.save(file.version)),
      ]),
    ]);
  }

  // `saves` is odd while one is under way.
  async save(version) {
    if (this.saves % 2) return;
    const text = this.box.value;
    this.saves++;
    try {
      const saved = await api(this.url, { method: "PUT", body: { text, version } });
      this.#show({ text, version: saved.version }, this.box.value);
    } finally {
      this.saves++;
      this.fresh.refresh();
    }
  }

  togglePreview() {
    [this.box.hidden, this.preview.hidden] = [this.preview.hidden, this.box.hidden];
    render(this.preview, this.box.value);
    return this.box.hidden;
  }
}

export function openEditor({ agent = "main", path = "" }) {
  const editor = new Editor(agent, path);
  const toggle = el("button", { className: "preview" }, ["Preview"]);
  toggle.onclick = () => (toggle.textContent = editor.togglePreview() ? "Edit" : "Preview");
  const back = el("a", { className: "quiet", href: address({ view: "memory", agent }) }, ["← All files"]);
  const save = button("Save", "primary save", () => editor.save(editor.base?.version ?? null));
  frame(
    path,
    [],
    [
      el("div", { className: "row heading" }, [back, editor.status, toggle, save]),
      editor.warnings,
      editor.box,
      editor.preview,
    ],
  );
  return () => editor.fresh.close();
}
