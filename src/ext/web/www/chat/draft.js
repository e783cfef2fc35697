// What is being written in one chat. It outlives a reload, with the key that makes sending it twice harmless.

import { randomId, say, user } from "../api.js";
import { size } from "../format.js";
import { encode } from "./files.js";

const drafts = new Map();

// Base64 takes four bytes for three, and the message needs room too.
const mostBytes = () => Math.floor(user.limits.requestBytes * 0.72);

class Draft {
  text = "";
  // Each {name, ready, data, mimeType, problem}.
  files = [];
  key = randomId();
  // For a chat that does not exist yet.
  name = `web:${randomId()}`;
  agent = user.agents[0]?.id;
  model = "";
  isSending = false;
  onChange = () => {};

  constructor(sessionKey) {
    this.sessionKey = sessionKey;
    this.slot = `peacrab.draft ${sessionKey ?? "new"}`;
    const { names = [], ...kept } = JSON.parse(sessionStorage.getItem(this.slot)) ?? {};
    Object.assign(this, kept);
    this.files = names.map(name => ({ name, problem: "attach it again" }));
  }

  save() {
    const { text, key, name, agent, model, files } = this;
    const kept = JSON.stringify({ text, key, name, agent, model, names: files.map(file => file.name) });
    try {
      if (text || files.length) sessionStorage.setItem(this.slot, kept);
      else sessionStorage.removeItem(this.slot);
    } catch {
      sessionStorage.removeItem(this.slot); // too long to keep, and an older one must not come back
    }
    this.onChange();
  }

  // Whatever changes what would be sent makes it another message.
  change(changes) {
    Object.assign(this, changes, { key: randomId() });
    this.save();
  }

  attach(chosen) {
    const added = [...chosen].map(source => {
      const file = { name: source.name || "pasted" };
      const failed = error => ({
        problem: error.message === "too large" ? `over ${size(mostBytes())}` : error.message,
      });
      file.ready = encode(source, mostBytes())
        .catch(failed)
        .then(outcome => {
          Object.assign(file, outcome);
          this.onChange();
        });
      return file;
    });
    const isReplaced = file => file.problem && added.some(({ name }) => name === file.name);
    this.change({ files: [...this.files.filter(file => !isReplaced(file)), ...added] });
  }

  // A file that a reload has lost may have been sent already, so removing it keeps the key.
  remove(file) {
    const files = this.files.filter(other => other !== file);
    if (file.ready) return this.change({ files });
    this.files = files;
    this.save();
  }

  async #enclosures(files) {
    await Promise.all(files.map(file => file.ready));
    const unusable = files.find(file => file.problem);
    if (unusable) throw new Error(`Nothing was sent. Remove ${unusable.name} (${unusable.problem}).`);
    if (files.reduce((sum, { data }) => sum + data.length * 0.75, 0) > mostBytes()) {
      throw new Error(
        `Nothing was sent: together these files are over ${size(mostBytes())}. Send some in the next message.`,
      );
    }
    return {
      images: files.filter(file => file.mimeType).map(({ mimeType, data }) => ({ mimeType, data })),
      files: files.filter(file => !file.mimeType).map(({ name, data }) => ({ name, data })),
    };
  }

  // All stays here until the server has it on disk. Returns the session's key.
  async send() {
    const { text, files, key, model } = this;
    const place = this.sessionKey ? { sessionKey: this.sessionKey } : { sessionKey: this.name, agentId: this.agent };
    const enclosures = await this.#enclosures(files);
    if (model) await say({ ...place, message: `/model ${model}` }, `${key} model`);
    const { sessionKey } = await say({ ...place, ...enclosures, message: text.trim() || "Look at this." }, key);

    const rest = { text: this.text.replace(text, ""), files: this.files.filter(file => !files.includes(file)) };
    if (!this.sessionKey) this.change({ text: "", files: [], model: "", name: `web:${randomId()}` });
    draftFor(sessionKey).change(rest);
    return sessionKey;
  }
}

// With null, that of the next new chat.
export function draftFor(sessionKey) {
  if (!drafts.has(sessionKey)) drafts.set(sessionKey, new Draft(sessionKey));
  return drafts.get(sessionKey);
}
