// The screen of the machine's health.

import { api, post } from "../api.js";
import { button, el, note } from "../dom.js";
import { count, parts, timeOfDay } from "../format.js";
import { badge, closing, frame, keepFresh, remark, row, section } from "./screen.js";

const REFRESH_MS = 5000;
const DOCTOR_MS = 620_000;
const AREAS = { models: "Models", channels: "Channels", sandbox: "Sandbox", machine: "Machine" };
const LABELS = { ok: "Fine", warning: "Look at this", failed: "Broken", unknown: "Not known" };

function finding({ check, status, message, remedy }) {
  return el("div", { className: `entry finding ${status}` }, [
    el("span", { className: "row heading" }, [el("b", {}, [check]), badge(LABELS[status], status)]),
    el("p", {}, [message]),
    remedy && el("p", { className: "remedy" }, [remedy]),
  ]);
}

const findings = items => el("div", { className: "card list" }, items.map(finding));

function uptime(seconds) {
  const [unit, length] = [
    ["day", 86_400],
    ["hour", 3600],
  ].find(([, own]) => seconds >= 2 * own) ?? ["minute", 60];
  return count(Math.floor(seconds / length), unit);
}

async function overview() {
  const [{ items }, { version, uptimeSeconds, runs }] = await Promise.all([api("health"), api("status")]);
  const areas = Object.entries(AREAS).map(([area, title]) =>
    row(
      area,
      items.filter(item => item.area === area),
      own =>
        section(title, [], own.length ? findings(own) : remark("None is set up. This page works without one.").build()),
    ),
  );
  const summary = parts(
    `Version ${version}`,
    `up for ${uptime(uptimeSeconds)}`,
    `${count(runs.ok + runs.error + runs.aborted, "run")} since then`,
    runs.error > 0 && `${runs.error} failed`,
  );
  return [row("summary", summary, text => el("p", { className: "meta" }, [text])), ...areas];
}

export function openHealth() {
  const [known, tried, reloaded] = [
    el("div"),
    el("div", { id: "checked", role: "status" }),
    el("div", { id: "reloaded", role: "status" }),
  ];
  // Shows what `work` gives, or its failure, where it was asked for.
  const showing = (node, waiting, work) => async () => {
    node.replaceChildren(el("p", { className: "notice working" }, [waiting]));
    node.replaceChildren(await work().catch(error => note(error.message, "error")));
  };
  const fresh = keepFresh(known, overview, REFRESH_MS);
  const check = showing(tried, "Trying each part", async () => {
    const { items } = await api("doctor", { body: {}, waitMs: DOCTOR_MS });
    fresh.refresh();
    return el("div", {}, [el("p", { className: "meta" }, [`As found at ${timeOfDay(Date.now())}`]), findings(items)]);
  });
  const reload = showing(reloaded, "Reading the config", async () => note((await post("reload")).message));
  frame(
    "Health",
    [],
    [
      known,
      section(
        "Try each part",
        [button("Run the checks", "check", check)],
        el("p", { className: "meta" }, ["As peacrab doctor does. Each model is sent one real request."]),
        tried,
      ),
      section(
        "Config",
        [button("Reload", "reload", reload)],
        el("p", { className: "meta" }, ["Reads config.json again. A wrong one is refused whole."]),
        reloaded,
      ),
    ],
  );
  return closing(fresh);
}
