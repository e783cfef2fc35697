// Adding and changing a job.

import { api, user } from "../api.js";
import { dialog, el, field, fold, select } from "../dom.js";
import { nameOf } from "../format.js";
import { channelOf, recipientName, wordsOf } from "../names.js";
import { listedSessions, titleOf } from "../sidebar.js";
import { scheduleFields } from "./schedule.js";

const WORK = [
  ["message", "A task for the assistant"],
  ["text", "A reminder, sent as it is"],
  ["run", "A command, run outside the sandbox"],
];
const LABELS = { message: "What to do", text: "What to send", run: "Command" };
const JOBS_CHAT = "web:jobs";

export function targetInWords(to) {
  if (!to) return "writes only to the log";
  if (to.endsWith(`:${JOBS_CHAT}`)) return "to the chat for jobs";
  return to.startsWith("session:") ? `to “${titleOf(to.slice("session:".length))}”` : `to ${recipientName(to)}`;
}

// What is only written into a channel's conversation never reaches the channel. A member is chosen by name.
function targetOf(key) {
  if (nameOf(key).startsWith("person:")) return null;
  return channelOf(key) ? nameOf(key) : `session:${key}`;
}

function targets(job) {
  const here = `session:agent:${user.agents[0]?.id}:${JOBS_CHAT}`;
  const all = [
    job ? (job.to ?? "") : (user.ownersChat ?? here),
    user.ownersChat ?? here,
    here,
    ...user.people.map(({ key }) => `person:${key}`),
    ...listedSessions().flatMap(({ key }) => targetOf(key) ?? []),
  ];
  return [...new Set(all)].map(to => [to, targetInWords(to).replace(/^to /, "")]);
}

// What only a task for the assistant has. While it is hidden, it reads as empty.
function taskFields(job) {
  const text = name => el("input", { name, value: job?.[name] ?? "" });
  const tick = name => el("input", { type: "checkbox", name, checked: Boolean(job?.[name]) });
  const [model, check, onChange] = [text("model"), text("check"), tick("onChange")];
  const node = el("div", {}, [
    field("Model", model, "Empty for the agent's."),
    field(
      "Check",
      check,
      "A command that runs first, outside the sandbox, and once when you save. If it prints nothing, no model is asked.",
    ),
    el("label", { className: "tick" }, [onChange, "Ask only when the check's output changes"]),
  ]);
  const read = () =>
    node.hidden
      ? { model: "", check: "", onChange: false }
      : { model: model.value, check: check.value, onChange: onChange.checked };
  return { node, read };
}

export function editJob(job, done) {
  const [schedule, task] = [scheduleFields(job), taskFields(job)];
  const words = el("textarea", { name: "message", required: true, rows: 3, dir: "auto", value: wordsOf(job) });
  const to = select("Deliver to", targets(job));
  const agents = new Set([job?.agentId ?? [], user.agents.map(({ id }) => id)].flat());
  const agent = select(
    "Agent",
    [...agents].map(id => [id, id]),
  );
  const once = el("input", { type: "checkbox", name: "once", checked: Boolean(job?.once) });
  const onceField = el("label", { className: "tick" }, [once, "Remove the job once it has told me something"]);
  const wordsField = field("", words);
  const fitKind = () => {
    wordsField.firstChild.textContent = LABELS[work.value];
    [task.node.hidden, onceField.hidden] = [work.value !== "message", work.value === "run"];
  };
  const work = select("Kind", WORK, WORK.find(([name]) => job?.[name])?.[0], fitKind);
  fitKind();

  const read = () => ({
    [work.value]: words.value,
    to: to.value,
    agentId: agent.value,
    once: once.checked && !onceField.hidden,
    ...task.read(),
  });
  const before = job ? read() : {};
  // Only what was changed is sent: an interval would start anew, and a check may be shown with masks.
  const save = async () => {
    const changed = Object.entries(read()).filter(([name, value]) => value !== before[name] && (job || value));
    const body = { ...Object.fromEntries(changed), ...schedule.changes() };
    if (Object.keys(body).length) await api(job ? `jobs/${job.id}` : "jobs", { method: job ? "PATCH" : "POST", body });
    done();
  };
  const more = fold("", ["More"], [field("Agent", agent), task.node, onceField]);
  const fields = [wordsField, ...schedule.nodes, field("Kind", work), field("Deliver to", to), more];
  dialog(job ? "Edit the job" : "Add a job", fields, "Save", save);
}
