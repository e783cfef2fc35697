// What people, chats and jobs are called, in place of their ids.

import { api, chatPath, orIfMissing, user } from "./api.js";
import { el } from "./dom.js";
import { address, nameOf } from "./format.js";

const OWN_CHANNELS = ["web", "cli"];
const UNATTENDED = { heartbeat: "the heartbeat", webhook: "a webhook", subagent: "a sub-agent's task" };

const capitalised = word => word.replace(/^./, first => first.toUpperCase());
const ownName = key => nameOf(key).replace(/^person:[^:]*:/, "");

export const personName = key => user.people.find(person => person.key === key)?.name ?? key;
export const wordsOf = job => job?.message ?? job?.text ?? job?.run ?? "";
export const isOnPage = key => ownName(key).startsWith("web:");

// Such as "Telegram". Empty for a chat of the page or the terminal.
export function channelOf(key) {
  const [channel, peer] = ownName(key).split(":");
  return peer === undefined || OWN_CHANNELS.includes(channel) ? "" : capitalised(channel);
}

// For a chat that has no title.
export function untitled(key) {
  if (channelOf(key)) return `Chat on ${channelOf(key)}`;
  return isOnPage(key) ? "Untitled chat" : ownName(key);
}

// A target such as `telegram:111` or `person:kari`.
export function recipientName(target) {
  const [channel, ...rest] = target.split(":");
  if (channel === "person") return personName(rest.join(":"));
  const holder = user.people.find(({ ids }) => ids.includes(target));
  return holder ? `${holder.name} on ${capitalised(channel)}` : target;
}

// {title, person, isReadOnly}, or null if no such chat is kept.
export const describeChat = key => api(chatPath(key)).catch(orIfMissing(null));

const titles = new Map();

// Finds out what `titleOf` will be asked. A chat that has no title yet is asked about again.
export function learnTitles(keys) {
  const learn = async key => {
    const chat = await describeChat(key);
    if (!chat || chat.title || !isOnPage(key)) titles.set(key, chat?.title);
  };
  return Promise.all([...new Set(keys)].filter(key => !titles.has(key)).map(learn));
}

export const learntTitle = key => titles.get(key);

async function placeOf(key) {
  const [kind, id] = nameOf(key).split(":");
  const chat = await describeChat(key);
  if (chat) {
    const title = chat.title || untitled(key);
    return { text: chat.person ? `${title} (${chat.person})` : title, href: address({ chat: key }) };
  }
  if (kind !== "job") return { text: UNATTENDED[kind] ?? "a conversation that is not kept" };
  const job = await api(`jobs/${id}`).catch(orIfMissing(null));
  if (!job) return { text: "a job that has been deleted" };
  return { text: `the job “${wordsOf(job).slice(0, 80)}”`, href: user.isOwner && address({ view: "jobs" }) };
}

// Says where a session's work belongs, once that is known. It is a link only if there is something to open.
export function place(key) {
  const node = el("span", { dir: "auto" }, ["…"]);
  placeOf(key).then(
    ({ text, href }) => node.replaceChildren(href ? el("a", { href }, [text]) : text),
    () => node.replaceChildren(untitled(key)),
  );
  return node;
}
