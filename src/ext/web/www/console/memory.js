// The screen of an agent's Markdown files and skills.

import { api, user } from "../api.js";
import { button, dialog, el, field, fold, note, select } from "../dom.js";
import { address, count, parts, size, time } from "../format.js";
import { badge, closing, frame, keepFresh, remark, row, section } from "./screen.js";

const REFRESH_MS = 10_000;
const SHARED = "shared/";
const SHARED_MEMORY = "shared/MEMORY.md";
const PURPOSES = new Map([
  [SHARED_MEMORY, "What it remembers for everyone"],
  ["MEMORY.md", "What it remembers"],
  ["USER.md", "Who you are"],
  ["AGENTS.md", "How it works"],
  ["SOUL.md", "How it speaks"],
  ["IDENTITY.md", "Who it is"],
  ["TOOLS.md", "Notes on its tools"],
  ["HEARTBEAT.md", "What it checks by itself"],
]);

function fileLink(agent, { path, bytes, modifiedAt }) {
  return el("a", { className: "entry", href: address({ view: "file", agent, path }) }, [
    el("span", { dir: "auto" }, [path]),
    el("small", {}, [parts(PURPOSES.get(path), modifiedAt ? parts(size(bytes), time(modifiedAt)) : "Empty")]),
  ]);
}

// Dated notes sort by their names, so in folders the last comes first.
function fileRows(agent, items, root) {
  const folders = new Map();
  for (const file of items.sort((a, b) => a.path.localeCompare(b.path))) {
    const [first, second] = file.path.slice(root.length).split("/");
    const name = second ? root + first : "";
    if (!folders.has(name)) folders.set(name, []);
    folders.get(name).push(file);
  }
  const links = files =>
    el(
      "div",
      { className: "card list" },
      files.map(file => fileLink(agent, file)),
    );
  return [...folders]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([name, files]) =>
      row(name, files, () =>
        name
          ? fold("folder", [`${name}/ · ${count(files.length, "file")}`], [links([...files].reverse())])
          : links(files),
      ),
    );
}

// The household's memory is offered before it exists, once there is a household.
function allFiles(agent, { items, isCut }) {
  const [own, shared] = [false, true].map(isShared => items.filter(({ path }) => path.startsWith(SHARED) === isShared));
  if (user.people.length && !shared.some(({ path }) => path === SHARED_MEMORY)) shared.push({ path: SHARED_MEMORY });
  const heading = () => el("h3", { className: "household" }, ["Shared with the household"]);
  return [
    ...(own.length ? fileRows(agent, own, "") : [remark("There are no Markdown files yet.")]),
    shared.length > 0 && row("/household/", "", heading),
    ...fileRows(agent, shared, SHARED).map(each => ({ ...each, key: `/${each.key}` })),
    isCut &&
      row("/cut/", "", () => note("The workspace is too large to list whole. Its deepest folders are left out.")),
  ].filter(Boolean);
}

function skill({ name, description, source, path, eligible, reason, withheld = [], warning }) {
  return el("article", { className: "card skill" }, [
    el("div", { className: "row heading" }, [
      el("h4", {}, [name]),
      reason ? badge(eligible ? "Only by /skill" : "Not offered", "warning") : badge("Offered", "ok"),
    ]),
    description && el("p", { dir: "auto" }, [description]),
    reason && note(`Why: ${reason}.`),
    warning && note(warning),
    withheld.length > 0 &&
      note(`Its commands do not see ${withheld.join(", ")} until its entry in the config passes that.`),
    el("p", { className: "meta" }, [parts(source, path)]),
  ]);
}

function newFile(agent) {
  const input = el("input", { required: true, placeholder: "MEMORY.md" });
  dialog("New file", [field("Name", input, "It may lie in a folder, such as memory/garden.md.")], "Write it", () => {
    location.hash = address({
      view: "file",
      agent,
      path: input.value.trim().replace(/(\.md)?$/i, end => end || ".md"),
    });
  });
}

export function openMemory({ agent = user.agents[0]?.id }) {
  const [files, skills, path] = [el("div"), el("div"), `agents/${encodeURIComponent(agent)}`];
  const go = ({ target }) => (location.hash = address({ view: "memory", agent: target.value }));
  const picker =
    user.agents.length > 1 &&
    select(
      "Agent",
      user.agents.map(({ id }) => [id, id]),
      agent,
      go,
    );
  frame(
    "Memory",
    [picker],
    [section("Files", [button("New file", "add", () => newFile(agent))], files), section("Skills", [], skills)],
  );
  return closing(
    keepFresh(files, async () => allFiles(agent, await api(`${path}/files`)), REFRESH_MS),
    keepFresh(skills, async () => (await api(`${path}/skills`)).items.map(own => row(own.path, own, skill))),
  );
}
