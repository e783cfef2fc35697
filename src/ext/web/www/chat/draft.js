// What is being written in one chat. It outlives a reload.

import { randomId, user } from "../api.js";
import { size } from "../format.js";
import { encode } from "./files.js";
import { lostFiles, mostBytes, namesOf } from "./outbox.js";

const drafts = new Map();

class Draft {
  text = "";
  // Each {name, ready, data, mimeType, problem}.
  files = [];
  // For a chat that does not exist yet.
  agent = user.agents[0]?.id;
  model = "";
  // While it is a message that has come back unsent and is unchanged, that one's {key, name, problem}.
  earlier = null;
  onChange = () => {};

  constructor(sessionKey) {
    this.sessionKey = sessionKey;
    this.slot = `peacrab.draft ${sessionKey ?? "new"}`;
    const { names = [], ...kept } = JSON.parse(sessionStorage.getItem(this.slot)) ?? {};
    Object.assign(this, kept, { files: lostFiles(names) });
  }

  get isEmpty() {
    return !this.text.trim() && !this.files.length;
  }

  save() {
    const { text, agent, model, earlier, files } = this;
    const kept = JSON.stringify({ text, agent, model, earlier, names: namesOf(files) });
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
    Object.assign(this, { earlier: null }, changes);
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
          // By now it may be in the draft of the chat that this one has started.
          drafts.forEach(draft => draft.onChange());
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

  // Empties it, and gives it as a message. Without a session that starts a chat, under `name` or a new one.
  take(name) {
    const { text, files, sessionKey, agent, model, earlier } = this;
    const identity = earlier ?? { key: randomId(), name: name ?? `web:${randomId()}` };
    this.change({ text: "", files: [] });
    return { ...identity, text, files, sessionKey, agent, model };
  }

  putBack({ text, files, agent, model, key, name, problem }) {
    this.change({ text, files, agent, model, earlier: { key, name, problem } });
  }
}

// With null, that of the next new chat.
export function draftFor(sessionKey) {
  if (!drafts.has(sessionKey)) drafts.set(sessionKey, new Draft(sessionKey));
  return drafts.get(sessionKey);
}
