// Background commands and sub-agents, with their output.

import { api, orIfMissing } from "../api.js";
import { button, dialog, el, fold, pre } from "../dom.js";
import { parts, printed, time, visible } from "../format.js";
import { place } from "../names.js";
import { badge, keepFresh, remark, row } from "./screen.js";

const REFRESH_MS = 2000;
const STATES = { running: "Running", exited: "Ended", killed: "Killed", timedOut: "Timed out", lost: "Lost" };

// It follows the output's end, unless the reader has scrolled away from there.
async function showOutput(node, id) {
  if (!node.querySelector("details").open) return;
  const { output } = await api(`processes/${id}`)
    .catch(orIfMissing({}))
    .catch(error => ({ output: error.message }));
  const [box, text] = [node.querySelector("pre"), printed(output ?? "") || "No output."];
  if (box.textContent === text) return;
  const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 30;
  box.textContent = text;
  if (isAtEnd) box.scrollTop = box.scrollHeight;
}

function card({ id, kind, title, sessionKey, startedAt, status, exitCode }, refresh) {
  const kill = () =>
    dialog("End this?", [pre(visible(title))], "End it", () =>
      api(`processes/${id}`, { method: "DELETE" }).then(refresh),
    );
  const isWell = status === "running" || (status === "exited" && !exitCode);
  const output = fold("output", ["Output"], [pre("")]);
  const node = el("article", { className: "card process" }, [
    el("div", { className: "row heading" }, [
      el("h4", {}, [kind === "child" ? title : el("code", {}, [visible(title)])]),
      badge(exitCode ? `Exit code ${exitCode}` : STATES[status], isWell ? "ok" : "failed"),
    ]),
    el("p", { className: "meta" }, [
      `${parts(kind === "child" && "Sub-agent", `Started ${time(startedAt)}`)} in `,
      place(sessionKey),
    ]),
    output,
    status === "running" && button("End it", "kill", kill),
  ]);
  output.ontoggle = () => showOutput(node, id);
  return node;
}

export function watchProcesses(list) {
  const fresh = keepFresh(
    list,
    async () => {
      const { items } = await api("processes");
      const rows = items.reverse().map(process => ({
        ...row(process.id, process, state => card(state, fresh.refresh)),
        update: node => process.status === "running" && showOutput(node, process.id),
      }));
      return rows.length ? rows : [remark("No command or sub-agent runs in the background.")];
    },
    REFRESH_MS,
  );
  return fresh;
}
