// Finding chats by their titles and by what was said.

import { pages } from "./api.js";

// One item for each chat. It has `text` and `at` if a message matches. `next` is set if there are more.
export async function findChats(words, person, wanted) {
  const answers = await Promise.allSettled(
    [{ title: words }, { q: words }].map(by => pages("chats", wanted, { ...by, person })),
  );
  const all = answers.flatMap(({ value }) => value?.items ?? []);
  const items = [...new Map(all.map(item => [item.key, item])).values()];
  // Words such as "the" are refused by the search of messages, and can still be in a title.
  const failure = answers.find(({ reason }) => reason && (reason.status !== 400 || !items.length))?.reason;
  const remark = failure?.message ?? answers[1].value?.warnings[0] ?? (items.length ? "" : "Nothing was found.");
  return { items, remark, next: answers.some(({ value }) => value?.next) };
}
