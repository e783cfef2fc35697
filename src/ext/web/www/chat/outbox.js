// Messages on their way to the server. Each is what the box held at Enter, under a key that makes sending it
// twice harmless, and stays here until the server has it on disk.

import { say, user } from "../api.js";
import { size } from "../format.js";

const SLOT = "peacrab.outbox";
const UNCONFIRMED = "No answer came, so it may not have arrived. Sending it again runs nothing twice.";

// Base64 takes four bytes for three, and the message needs room too.
export const mostBytes = () => Math.floor(user.limits.requestBytes * 0.72);
// Only the names of files outlive a reload.
export const namesOf = files => files.map(({ name }) => name);
export const lostFiles = names => names.map(name => ({ name, problem: "attach it again" }));

// Each {key, text, files, sessionKey, problem}. For a new chat, with `name`, `agent` and `model` and no `sessionKey`.
let messages = null;

function all() {
  const revived = message => ({ ...message, files: lostFiles(message.files), problem: UNCONFIRMED });
  return (messages ??= (JSON.parse(sessionStorage.getItem(SLOT)) ?? []).map(revived));
}

function changed() {
  try {
    sessionStorage.setItem(SLOT, JSON.stringify(all().map(own => ({ ...own, files: namesOf(own.files) }))));
  } catch {
    sessionStorage.removeItem(SLOT); // too long to keep, and older ones must not come back
  }
  dispatchEvent(new Event("outbox"));
}

export const unsent = sessionKey => all().filter(message => message.sessionKey === sessionKey);

export function withdraw(message) {
  messages = all().filter(other => other !== message);
  changed();
}

async function enclosures(files) {
  await Promise.all(files.map(file => file.ready));
  const refusal = reason => Object.assign(new Error(`Nothing was sent. ${reason}`), { status: 400 });
  const unusable = files.find(file => file.problem);
  if (unusable) throw refusal(`Remove ${unusable.name} (${unusable.problem}).`);
  if (files.reduce((sum, { data }) => sum + data.length * 0.75, 0) > mostBytes())
    throw refusal(`Together these files are over ${size(mostBytes())}. Send some in the next message.`);
  return {
    images: files.filter(file => file.mimeType).map(({ mimeType, data }) => ({ mimeType, data })),
    files: files.filter(file => !file.mimeType).map(({ name, data }) => ({ name, data })),
  };
}

async function deliver({ key, text, files, sessionKey, name, agent, model }) {
  const place = sessionKey ? { sessionKey } : { sessionKey: name, agentId: agent };
  const enclosed = await enclosures(files);
  if (model && !sessionKey) await say({ ...place, message: `/model ${model}` }, `${key} model`);
  return (await say({ ...place, ...enclosed, message: text.trim() || "Look at this." }, key)).sessionKey;
}

const sendings = new WeakMap();

// It goes after those of its chat that are under way, and fails with them. Gives its session's key.
export function send(message) {
  const isAhead = other =>
    !other.problem && other.sessionKey === message.sessionKey && (other.sessionKey || other.name === message.name);
  const ahead = sendings.get(all().findLast(isAhead));
  messages = [...all().filter(other => other !== message), Object.assign(message, { problem: "" })];
  changed();
  const sending = (async () => {
    try {
      await ahead;
      const sessionKey = await deliver(message);
      for (const other of unsent(null)) if (other.name === message.name) other.sessionKey = sessionKey;
      withdraw(message);
      return sessionKey;
    } catch (error) {
      message.problem = error.status < 500 ? "It was not sent." : UNCONFIRMED;
      changed();
      throw error;
    }
  })();
  sendings.set(message, sending);
  return sending;
}

addEventListener("beforeunload", event => messages?.length && event.preventDefault());
