// The screen of what has been approved with "always".

import { api, orIfMissing, query, user } from "../api.js";
import { button, el, pre } from "../dom.js";
import { parts, time, visible } from "../format.js";
import { personName } from "../names.js";
import { closing, frame, keepFresh, remark, row, section } from "./screen.js";

const REFRESH_MS = 5000;
const KINDS = { command: "Command outside the sandbox", host: "Host", tool: "Tool" };

// The server forgets all entries of one name together, so they are shown as one.
function card(entries, refresh) {
  const [{ kind, what }] = entries;
  const forget = () => api(`allowed?${query({ what })}`, { method: "DELETE" }).then(refresh);
  const since = ({ person, at }) => parts(user.isOwner && person && `For ${personName(person)}`, `Allowed ${time(at)}`);
  return el("article", { className: "card allowed" }, [
    el("div", { className: "row heading" }, [el("h4", {}, [KINDS[kind] ?? kind]), button("Forget", "forget", forget)]),
    pre(visible(what)),
    ...entries.map(entry => el("p", { className: "meta" }, [since(entry)])),
  ]);
}

export function openAllowed() {
  const list = el("div");
  const fresh = keepFresh(
    list,
    async () => {
      const { items } = await api("allowed").catch(orIfMissing({ items: [] }));
      const byName = new Map();
      for (const entry of items.reverse()) byName.set(entry.what, [...(byName.get(entry.what) ?? []), entry]);
      const rows = [...byName].map(([what, entries]) => row(what, entries, own => card(own, fresh.refresh)));
      return rows.length ? rows : [remark("Nothing has been approved with “Always”.")];
    },
    REFRESH_MS,
  );
  const about = el("p", { className: "meta" }, [
    "The assistant does not ask about these. Forget one, and it asks again.",
  ]);
  frame("Allowed", [], [section("Approved for always", [], about, list)]);
  return closing(fresh);
}
