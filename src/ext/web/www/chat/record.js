// One session's stored record: a page from the server, and then each item that the stream says was stored.

import { api, chatPath, query } from "../api.js";

const PAGE_ITEMS = 100;
// How far back it reads for the message that began a run.
const LONGEST_RUN = 1000;
const OPENERS = ["user", "report", "end", "unheard", "break"];

export class Record {
  items = [];
  next = null;
  isLoaded = false;
  problem = "";
  #place = { file: null, end: 0 };
  // The events that come while it loads.
  #held = null;

  constructor(key, onChange) {
    this.key = key;
    this.onChange = onChange;
  }

  async #read(cursor) {
    const page = after => api(`${chatPath(this.key)}/record?${query({ limit: PAGE_ITEMS, cursor: after })}`);
    const read = await page(cursor);
    while (read.next && !read.items.some(({ type }) => OPENERS.includes(type)) && read.items.length < LONGEST_RUN) {
      const { items, next } = await page(read.next);
      Object.assign(read, { items: [...items, ...read.items], next });
    }
    return read;
  }

  async load() {
    if (this.#held) return void this.#held.push({ stream: "changed" });
    this.#held = [];
    try {
      const { items, next, file, end } = await this.#read(null);
      // What the reader had scrolled back to stays.
      const joint = this.items.findIndex(({ id }) => id === items[0]?.id);
      if (joint <= 0) this.next = next;
      this.items = [...this.items.slice(0, Math.max(0, joint)), ...items];
      [this.#place, this.isLoaded, this.problem] = [{ file, end }, true, ""];
    } catch (error) {
      this.problem = error.message;
    }
    const held = this.#held;
    this.#held = null;
    if (!this.problem) held.forEach(event => this.take(event));
    this.onChange();
  }

  async loadEarlier() {
    const cursor = this.next;
    const { items, next } = await this.#read(cursor);
    if (this.next !== cursor) return;
    this.items.unshift(...items);
    this.next = next;
  }

  take(event) {
    const { stream, file, end, item } = event;
    if (!["stored", "changed", "deleted"].includes(stream)) return;
    if (this.#held) this.#held.push(event);
    else if (stream !== "stored" || file !== this.#place.file || this.problem) this.load();
    else if (end > this.#place.end) {
      this.#place.end = end;
      this.items.push(item);
    }
  }
}
