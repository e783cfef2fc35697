// Making and updating nodes. No string is ever parsed as HTML, so all text stays text.

const REPEAT_MS = 600;
const REPEAT_PIXELS = 24;
const ICONS = {
  menu: "M4 7h16M4 12h16M4 17h16",
  attach: "M12 5v14M5 12h14",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M8 8h8v8H8z",
  close: "M7 7l10 10M17 7L7 17",
  rename: "M5 19l1-4L16 5l3 3L9 18z",
  delete: "M5 7h14M10 4h4M7 7l1 13h8l1-13",
  file: "M7 3h7l4 4v14H7zM14 3v4h4",
  jobs: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16M12 8v4l3 2",
  memory: "M6 4h12v16H6zM9 9h6M9 13h6",
  activity: "M6 19v-6M12 19V5M18 19v-9",
  health: "M3 12h4l3-7 4 14 3-7h4",
  people: "M9 5a3 3 0 1 0 0 6 3 3 0 0 0 0-6M3 19a6 5 0 0 1 12 0M16 5a3 3 0 0 1 0 6M18 14.5a5 5 0 0 1 3 4.5",
  allowed: "M12 3l7 3v6c0 4-3 7-7 9-4-2-7-5-7-9V6zM9 12l2 2 4-4",
};

export const $ = id => document.getElementById(id);

export function el(tag, properties = {}, children = []) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) if (child) node.append(child);
  return node;
}

export function icon(name) {
  const [svg, path] = ["svg", "path"].map(tag => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.ariaHidden = "true";
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export const note = (text, kind = "") => el("p", { className: `notice ${kind}`, dir: "auto" }, [text]);
export const fold = (className, summary, children) =>
  el("details", { className }, [el("summary", {}, summary), ...children]);
export const pre = text => el("pre", { tabIndex: 0 }, [text]);

// The clipboard API is missing from pages served over plain HTTP.
function copy({ target }) {
  getSelection().selectAllChildren(target.parentNode.nextSibling);
  if (!document.execCommand("copy")) return;
  getSelection().removeAllRanges();
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
}

export function copyable(caption, text) {
  const control = el("button", { type: "button", className: "quiet copy", onclick: copy }, ["Copy"]);
  return el("figure", {}, [el("figcaption", {}, [caption, control]), pre(text)]);
}

export function complain(message) {
  $("problem").textContent = message;
}

// Wraps something that the user asked for, so that its failure is shown.
export function attempt(action) {
  return async (...given) => {
    complain("");
    try {
      await action(...given);
    } catch (error) {
      complain(error.message);
    }
  };
}

// The second half of a double click lands on whatever has taken the place of the first one's button.
let lastClick = null;
let isRepeat = false;

addEventListener(
  "click",
  ({ detail, timeStamp: at, clientX: x, clientY: y }) => {
    const isNear = lastClick && Math.hypot(x - lastClick.x, y - lastClick.y) < REPEAT_PIXELS;
    isRepeat = detail > 1 || (isNear && at - lastClick.at < REPEAT_MS);
    lastClick = { at, x, y };
  },
  { capture: true },
);
// Clicks made by keyboard all have the same coordinates, so moving on resets the double-click guard.
addEventListener("keydown", ({ key }) => key === "Tab" && (lastClick = null), { capture: true });

// Every button that does something is made here. It acts once, and not again until that has ended.
export function button(label, className, action) {
  const node = el("button", { type: "button", className }, [label]);
  node.onclick = async () => {
    if (isRepeat || node.ariaDisabled === "true") return;
    node.ariaDisabled = "true";
    await attempt(action)();
    node.ariaDisabled = null;
  };
  return node;
}

export function iconButton(name, label, action) {
  return Object.assign(button(icon(name), `icon ${name}`, action), { title: label, ariaLabel: label });
}

const FOCUSABLE = "a, button, summary, select, [tabindex]";
const drawn = new WeakMap();
const within = (node, selector) => [node, ...node.querySelectorAll(selector)].filter(own => own.matches(selector));

function rebuild(old, build) {
  const node = build();
  const wasOpen = old ? within(old, "details").map(details => details.open) : [];
  within(node, "details").forEach((details, at) => (details.open = wasOpen[at] ?? details.open));
  return node;
}

// Makes `parent` show `rows`, each {key, state, build, update}. A row is built anew only when its
// state or the day changes, since times say "yesterday".
// It then keeps its open folds and the focus.
export function reconcile(parent, rows) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  const focused = document.activeElement;
  const today = new Date().toDateString();
  let refocus;
  for (const { key, state = "", build, update } of rows) {
    const [old, version] = [before.get(key), JSON.stringify([state, today])];
    const node = old?.version === version ? old.node : rebuild(old?.node, build);
    if (old?.node.contains(focused)) refocus = within(node, FOCUSABLE)[within(old.node, FOCUSABLE).indexOf(focused)];
    update?.(node);
    after.set(key, { node, version });
  }
  const kept = new Set([...after.values()].map(({ node }) => node));
  for (const node of [...parent.children]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  drawn.set(parent, after);
  if (refocus !== document.activeElement) refocus?.focus({ preventScroll: true });
}

// A modal form. It closes once `submit` has succeeded, and shows the failure otherwise.
export function dialog(title, children, label, submit) {
  const problem = el("p", { className: "error", role: "alert" });
  const confirm = el("button", { className: "primary" }, [label]);
  const cancel = el("button", { type: "button", onclick: () => node.close() }, ["Cancel"]);
  const form = el("form", {}, [
    el("h3", {}, [title]),
    ...children,
    problem,
    el("div", { className: "row end" }, [cancel, confirm]),
  ]);
  const node = el("dialog", { ariaLabel: title, onclose: () => node.remove() }, [form]);
  confirm.onclick = ({ detail }) => !(isRepeat && detail > 0);
  form.onsubmit = async event => {
    event.preventDefault();
    if (confirm.ariaDisabled === "true") return;
    confirm.ariaDisabled = "true";
    try {
      await submit();
      node.close();
    } catch (error) {
      problem.textContent = error.message;
      problem.scrollIntoView({ block: "nearest" });
    }
    confirm.ariaDisabled = null;
  };
  document.body.append(node);
  node.showModal();
  return { cancel };
}

// A dialog that asks nothing.
export const tell = (title, children) => dialog(title, children, "Close", () => {}).cancel.remove();

export const field = (label, control, hint) =>
  el("label", { className: "field" }, [el("span", {}, [label]), control, hint && el("small", {}, [hint])]);

// `options` are pairs of value and label.
export function select(label, options, value, onchange = null) {
  const children = options.map(([own, text]) => el("option", { value: own, selected: own === value }, [text]));
  return el("select", { ariaLabel: label, onchange }, children);
}

// Runs `work` soon, once for all the calls until then, and never twice at a time.
export function coalesced(work, ms) {
  let state = "idle";
  return async function request() {
    if (state === "working") state = "again";
    if (state !== "idle") return;
    state = "waiting";
    await new Promise(resolve => setTimeout(resolve, ms));
    state = "working";
    try {
      await work();
    } finally {
      const again = state === "again";
      state = "idle";
      if (again) request();
    }
  };
}
