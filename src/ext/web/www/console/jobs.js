// The screen of scheduled jobs.

import { api, post } from "../api.js";
import { button, dialog, el, fold, iconButton, note, pre } from "../dom.js";
import { address, day, fromNow, parts, time, timeOfDay } from "../format.js";
import { editJob, scheduleInWords, targetInWords, wordsOf } from "./job-form.js";
import { watchProcesses } from "./processes.js";
import { badge, closing, frame, keepFresh, remark, row, section } from "./screen.js";

// A job can be added or changed elsewhere with no run to tell of it.
const REFRESH_MS = 5000;

function firing({ at, runId, outcome, delivery }) {
  const when = runId ? el("a", { href: address({ view: "trace", run: runId }) }, [time(at)]) : time(at);
  return el("li", { className: outcome.startsWith("error") ? "error" : "" }, [when, ` ${parts(outcome, delivery)}`]);
}

function history(job) {
  const list = el("ul", { className: "history" });
  const node = fold("", [`Last run ${time(job.last.at)}: ${job.last.outcome}`], [list]);
  node.ontoggle = async () => {
    if (!node.open) return;
    const shown = await api(`jobs/${job.id}`).catch(error => ({ error }));
    const told = shown.told && el("li", { dir: "auto" }, [`It last said: ${shown.told.text}`]);
    list.replaceChildren(
      ...(shown.error ? [note(shown.error.message, "error")] : [...shown.history.map(firing), told].filter(Boolean)),
    );
  };
  return node;
}

function nextInWords({ paused, nextAt }) {
  if (paused) return "";
  return nextAt ? `Next ${day(nextAt)} at ${timeOfDay(nextAt)}, ${fromNow(nextAt)}` : "";
}

function card({ job, next, target }, refresh) {
  const path = `jobs/${job.id}`;
  const act = (label, name) => button(label, name, () => post(`${path}/${name}`).then(refresh));
  const remove = () =>
    dialog("Delete this job?", [el("p", { dir: "auto" }, [wordsOf(job)])], "Delete", () =>
      api(path, { method: "DELETE" }).then(refresh),
    );
  return el("article", { className: "card job" }, [
    el("div", { className: "row heading" }, [
      el("h4", { dir: "auto" }, [wordsOf(job)]),
      job.paused ? badge("Paused", "warning") : !job.nextAt && badge("Finished", ""),
    ]),
    next && el("p", { className: "next" }, [next]),
    el("p", { className: "meta" }, [
      parts(
        scheduleInWords(job),
        job.text && "sent as it is",
        job.run && "a command",
        target,
        job.person && `for ${job.person}`,
        job.model,
        job.id,
      ),
    ]),
    job.check &&
      fold(
        "",
        [job.onChange ? "Only when this check's output changes" : "Only when this check prints something"],
        [pre(job.check)],
      ),
    job.last && history(job),
    el("div", { className: "row" }, [
      act("Run now", "run"),
      job.paused ? act("Resume", "resume") : job.nextAt && act("Pause", "pause"),
      button("Edit", "edit", () => editJob(job, refresh)),
      iconButton("delete", "Delete", remove),
    ]),
  ]);
}

export function openJobs() {
  const [list, running] = [el("div"), el("div")];
  const jobs = keepFresh(
    list,
    async () => {
      const { items } = await api("jobs");
      const rows = items.map(job =>
        row(job.id, { job, next: nextInWords(job), target: targetInWords(job.to) }, state => card(state, jobs.refresh)),
      );
      return rows.length ? rows : [remark("Nothing is scheduled. Add a job here, or ask for a reminder in a chat.")];
    },
    REFRESH_MS,
  );
  const add = button("Add a job", "primary add", () => editJob(null, jobs.refresh));
  frame("Jobs", [], [section("Scheduled", [add], list), section("In the background", [], running)]);
  return closing(jobs, watchProcesses(running));
}
