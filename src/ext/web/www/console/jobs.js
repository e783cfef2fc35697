// The screen of scheduled jobs.

import { api, post } from "../api.js";
import { button, dialog, el, fold, iconButton, note, pre } from "../dom.js";
import { address, day, fromNow, parts, time, timeWithZone, visible } from "../format.js";
import { learnTitles, personName, wordsOf } from "../names.js";
import { editJob, targetInWords } from "./job-form.js";
import { watchProcesses } from "./processes.js";
import { isFinished, scheduleInWords } from "./schedule.js";
import { badge, closing, frame, keepFresh, remark, row, section } from "./screen.js";

// A job can be added or changed elsewhere with no run to tell of it.
const REFRESH_MS = 5000;

function firing({ at, runId, outcome, delivery, hasFailed }) {
  const when = runId ? el("a", { href: address({ view: "trace", run: runId }) }, [time(at)]) : time(at);
  return el("li", { className: hasFailed ? "error" : "" }, [when, ` ${parts(outcome, delivery)}`]);
}

function history(job) {
  const list = el("ul", { className: "history" });
  const { at, outcome, delivery, hasFailed } = job.last;
  const said = parts(outcome, delivery.includes(":") && `delivery ${delivery}`);
  const node = fold(hasFailed ? "failed" : "", [`Last run ${time(at)}: ${said}`], [list]);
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
  return nextAt ? `Next ${day(nextAt)} at ${timeWithZone(nextAt)}, ${fromNow(nextAt)}` : "";
}

function badges(job) {
  const isRunning = ["running", "queued"].includes(job.last?.outcome);
  if (isRunning) return [badge("Running", "warning")];
  const ending = { aborted: "Stopped", unknown: "Not known" }[job.last?.outcome] ?? "Finished";
  const failure = job.last?.hasFailed && badge("Failed", "failed");
  return [failure, job.paused && badge("Paused", "warning"), isFinished(job) && !failure && badge(ending, "")];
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
      el("h4", { dir: "auto" }, [job.run ? el("code", {}, [visible(job.run)]) : wordsOf(job)]),
      ...badges(job),
    ]),
    next && el("p", { className: "next" }, [next]),
    el("p", { className: "meta" }, [
      parts(
        scheduleInWords(job),
        job.text && "sent as it is",
        job.run && "a command",
        target,
        job.person && `made by ${personName(job.person)}`,
        job.agentId !== "main" && `agent ${job.agentId}`,
        job.model,
        job.id,
      ),
    ]),
    job.check &&
      fold(
        "",
        [job.onChange ? "Only when this check's output changes" : "Only when this check prints something"],
        [pre(visible(job.check))],
      ),
    job.last && history(job),
    el("div", { className: "row" }, [
      act("Run now", "run"),
      job.paused ? act("Resume", "resume") : job.nextAt && act("Pause", "pause"),
      // The list may not have the last change yet.
      button("Edit", "edit", async () => editJob(await api(`jobs/${job.id}`), refresh)),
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
      await learnTitles(items.flatMap(({ to }) => to?.match(/^session:(.*)/)?.[1] ?? []));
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
