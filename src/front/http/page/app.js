// The chat page: a thin client of the HTTP API.

import { el, render } from "./markdown.js";

const REFRESH_MS = 5000;
const SILENCE_MS = 30_000;
const IMAGE_BYTES = 700_000;
const IMAGE_SIDE = 1600;

const $ = id => document.getElementById(id);
const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));
// randomUUID is missing from pages served over plain HTTP.
const randomId = () => [...crypto.getRandomValues(new Uint32Array(2))].map(n => n.toString(36)).join("");
const note = (text, kind = "") => el("p", { className: `notice ${kind}` }, [text]);
const button = (label, className, action) => el("button", { className, onclick: attempt(action) }, [label]);

let token = localStorage.getItem("peacrab.token");
let chat;
let listed = 30;
// The key makes it safe to send the same draft again after a lost answer.
let draft = { images: [], key: randomId() };

// The server

async function request(path, { method, body, signal } = {}) {
  const response = await fetch(`v1/${path}`, {
    method: method ?? (body ? "POST" : "GET"),
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: signal ?? AbortSignal.timeout(4 * SILENCE_MS),
  }).catch(() => Promise.reject(new Error("peacrab cannot be reached. Is it running?")));
  $("offline").hidden = true;
  if (response.ok) return response;
  const { status } = response;
  const error = (await response.json().catch(() => ({}))).error;
  if (status === 401) askForToken("That token was refused.");
  throw Object.assign(new Error(error?.message ?? `The server answered ${status}.`), { status });
}

const api = async (path, options) => (await request(path, options)).json();
const orIfMissing = fallback => error => (error.status === 404 ? fallback : Promise.reject(error));
const isTemporary = ({ status }) => !status || status === 429 || status >= 500;

// Wraps something that the user asked for, so that its failure is shown.
function attempt(action) {
  return async event => {
    $("problem").textContent = "";
    try {
      await action(event);
    } catch (error) {
      $("problem").textContent = error.message;
    }
  };
}

// EventSource cannot send the token. A long silence may be a dead connection, so it ends the stream.
async function* events(path, connection) {
  let timer;
  const watch = () => {
    clearTimeout(timer);
    timer = setTimeout(() => connection.abort(), SILENCE_MS);
  };
  watch();
  const response = await request(path, { signal: connection.signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; watch()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.trim()) yield JSON.parse(line);
  }
}

// Parts of a conversation

const storedFile = async url => (await request(`files/${url.split("/").pop()}`)).blob();

function storedImage(url) {
  const image = el("img", { alt: "Attached image", onload: () => URL.revokeObjectURL(image.src) });
  storedFile(url).then(blob => (image.src = URL.createObjectURL(blob)), () => (image.alt = "Image not available"));
  return image;
}

function attachment({ name, mimeType, url }) {
  const save = button(`↓ ${name}`, "download", async () => {
    // Without its own type, a file can never open as a page of this origin.
    const href = URL.createObjectURL(new Blob([await storedFile(url)], { type: "application/octet-stream" }));
    el("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return el("div", {}, [mimeType.startsWith("image/") && storedImage(url), save]);
}

const question = (text, images = []) => el("div", { className: "user", dir: "auto" }, [...images, text]);
const imagesOf = message => message.content.filter(block => block.image).map(block => storedImage(block.image));
const reasoning = text => el("details", { className: "reasoning" }, [el("summary", {}, ["Reasoning"]), el("p", {}, [text])]);

function step({ name, status, summary, hint }, node = el("details")) {
  const mark = el("span", { className: "mark", role: "img", ariaLabel: status });
  node.className = `step ${status}`;
  node.replaceChildren(el("summary", {}, [mark, el("b", {}, [name]), ` ${summary}`]), el("pre", {}, [summary]));
  if (hint) node.append(note(hint));
  return node;
}

function storedStep({ toolName, isError, details, text }, call, existing) {
  const node = step({ name: toolName, status: isError ? "error" : "ok", ...details }, existing);
  node.children[1].textContent = call ? `${JSON.stringify(call.arguments)}\n\n${text}` : text;
  return node;
}

function approval({ approvalId, name, summary }) {
  // Invisible and direction-changing characters could disguise the command.
  const command = summary.replace(/(?![\n\t])\p{C}/gu, c => `\\u{${c.codePointAt(0).toString(16)}}`);
  const answer = allow => async () => {
    await request(`approvals/${approvalId}`, { body: { allow } });
    node.remove();
  };
  const node = el("div", { className: "ask", role: "alert" }, [
    el("b", {}, [name === "exec" ? "Run this command?" : `Allow ${name}?`]), el("pre", {}, [command]),
    button("Approve", "primary", answer(true)), button("Deny", "", answer(false)),
  ]);
  return node;
}

function storedParts(message, call) {
  const { role, text, content, details, attachments = [] } = message;
  if (role === "user") return message.note ? [] : [question(text, imagesOf(message))];
  if (role === "toolResult") return [storedStep(message, call), details.attachment && attachment(details.attachment)];
  const reply = el("div", { className: "reply" });
  render(reply, text);
  const thoughts = content.filter(block => block.thinking).map(block => reasoning(block.thinking));
  return [...thoughts, text && reply, ...attachments.map(attachment), message.stopReason === "aborted" && note("Stopped.")];
}

function showContext(context) {
  $("context").hidden = !context;
  if (!context) return;
  $("meter").value = context.tokens / context.window;
  $("used").textContent = `${Math.round((100 * context.tokens) / context.window)}% of context`;
  $("context").title = `${context.tokens} of ${context.window} tokens`;
}

// A run, drawn from its events.
class Run {
  seq = 0;
  reply = "";
  // The reply is cut wherever a step came between: each stretch has a node and its offset in the reply.
  stretches = [];
  // The reply's length at the last step. A restarted server sends that much again, unchanged.
  settled = 0;
  steps = new Map();
  body = el("div");
  cancel = button("Cancel", "quiet", () => this.abort());
  status = el("p", { className: "notice working" }, ["Queued", this.cancel]);

  constructor(id, asked) {
    this.id = id;
    this.node = el("div", { className: "run", ariaBusy: "true" }, [asked, this.body, this.status]);
  }

  abort() {
    return request(`runs/${this.id}/abort`, { body: {} });
  }

  apply(event) {
    this.seq = event.seq ?? this.seq;
    if (event.phase === "accepted") return;
    this.status.textContent = event.kind === "waiting" ? event.message : "";
    if (event.stream === "text") this.setReply(this.reply + event.delta);
    if (event.stream === "reset") this.setReply(event.text);
    if (event.stream === "reasoning") this.think(event.delta);
    if (event.stream === "tool") this.tool(event);
    if (event.stream === "notice" && event.kind !== "waiting") this.body.append(note(event.message, event.kind));
    if (event.stream === "end") this.end(event.result);
  }

  setReply(reply) {
    const isOpen = this.body.lastChild?.className === "reply";
    const from = Math.max(this.reply.length, this.settled);
    if (!isOpen && reply.length > from) {
      this.stretches.push({ node: this.body.appendChild(el("div", { className: "reply" })), from });
    }
    this.reply = reply;
    this.timer ??= setTimeout(() => this.draw(), 40 + reply.length / 200);
  }

  draw() {
    this.timer = null;
    this.stretches.forEach(({ node, from }, at) => render(node, this.reply.slice(from, this.stretches[at + 1]?.from)));
  }

  think(delta) {
    if (this.body.lastChild?.className !== "reasoning") this.body.append(reasoning(""));
    this.body.lastChild.lastChild.append(delta);
  }

  tool(event) {
    this.settled = Math.max(this.settled, this.reply.length);
    const node = step(event, this.steps.get(event.callId));
    if (!this.steps.has(event.callId)) this.steps.set(event.callId, this.body.appendChild(node));
    if (node.nextSibling?.className === "ask") node.nextSibling.remove();
    if (event.status === "approval") node.after(approval(event));
  }

  end({ status, reply, tools = [], attachments = [], error, silent, mergedInto }) {
    this.body.querySelectorAll(".ask").forEach(node => node.remove());
    // Events of long ago are no longer held, but the result lists the steps.
    if (!this.steps.size) this.body.prepend(...tools.map(tool => step(tool)));
    this.setReply(reply);
    this.draw();
    this.body.append(...attachments.map(attachment));
    if (status === "aborted") this.body.append(note("Stopped."));
    else if (error) this.body.append(note(error.message, "error"));
    else if (mergedInto) this.body.append(note("Answered together with another message."));
    else if (silent) this.body.append(note("Nothing to say."));
    this.status.remove();
    this.node.ariaBusy = "false";
    this.ended = true;
  }
}

// The open conversation.
class Chat {
  runs = new Map();
  messages = [];
  drawn = new Set();
  log = el("div", { id: "log", role: "log" });
  work = Promise.resolve();

  constructor(key) {
    this.key = key;
  }

  get path() {
    return `sessions/${encodeURIComponent(this.key)}`;
  }

  get unfinished() {
    return [...this.runs.values()].filter(run => !run.ended);
  }

  // Loading and sending take turns, or a message could be drawn both as stored and as running.
  inTurn(job) {
    return (this.work = this.work.then(job, job));
  }

  // Reads back until `enough`, since a step cannot be placed without the message that began its run.
  async read(cursor, enough) {
    const items = [];
    do {
      const query = `order=desc&limit=40${cursor ? `&cursor=${cursor}` : ""}`;
      const page = await api(`${this.path}/messages?${query}`).catch(orIfMissing({ items: [] }));
      items.unshift(...page.items.reverse());
      cursor = page.next;
    } while (cursor && items.length < 400 && !items.some(enough));
    return { items, cursor };
  }

  // Messages first: a run that ends in between is then completed by the next refresh.
  async refresh() {
    if (!this.key) return;
    const isFirst = !this.drawn.size;
    const { items, cursor } = await this.read(null, item => (isFirst ? item.runId : this.drawn.has(item.id)));
    const { runs, context } = await api(this.path).catch(orIfMissing({ runs: [] }));
    if (chat !== this) return;
    const found = runs.filter(({ runId }) => !this.runs.has(runId)).map(run => this.add(run.runId, question(run.message)));
    const known = items.findLastIndex(item => this.drawn.has(item.id));
    this.messages.push(...items.slice(known + 1));
    this.log.insertBefore(this.draw(), this.unfinished.find(run => run.node.isConnected)?.node ?? null);
    found.forEach(run => this.follow(run));
    if (isFirst) this.setCursor(cursor);
    showContext(context);
  }

  async loadEarlier() {
    const { items, cursor } = await this.read(this.cursor, () => true);
    if (chat !== this) return;
    const below = $("scroll").scrollHeight - $("scroll").scrollTop;
    this.messages.unshift(...items);
    this.log.prepend(this.draw());
    this.setCursor(cursor);
    $("scroll").scrollTop = $("scroll").scrollHeight - below;
  }

  setCursor(cursor) {
    this.cursor = cursor;
    $("earlier").hidden = !cursor;
  }

  // The messages not yet drawn. Those of a run that is shown live only add what its events lack.
  draw() {
    const fragment = new DocumentFragment();
    const calls = new Map();
    let run;
    for (const message of this.messages) {
      if (message.runId && !message.note) run = this.runs.get(message.runId);
      for (const block of message.content) if (block.type === "toolCall") calls.set(block.id, block);
      const call = calls.get(message.toolCallId);
      const liveStep = run?.steps.get(message.toolCallId);
      if (liveStep && !liveStep.isComplete) storedStep(message, call, liveStep).isComplete = true;
      if (this.drawn.has(message.id)) continue;
      this.drawn.add(message.id);
      const isDelivery = message.provider === "peacrab" && message.stopReason === "stop";
      if (!run || isDelivery) {
        const notices = (message.notices ?? []).map(text => note(text));
        fragment.append(...storedParts(message, call).filter(Boolean), ...notices);
      } else if (message.runId && !message.note && !run.sentHere) {
        // The list of runs gave only the start of the text.
        run.node.firstChild.replaceWith(question(message.text, imagesOf(message)));
      }
    }
    return fragment;
  }

  add(id, asked, sentHere = false) {
    this.runs.set(id, Object.assign(new Run(id, asked), { sentHere }));
    return this.runs.get(id);
  }

  async follow(run) {
    this.log.append(run.node);
    $("stop").hidden = false;
    while (chat === this && !run.ended) {
      try {
        await this.listen(run);
      } catch (error) {
        if (!isTemporary(error)) run.end({ reply: run.reply, error });
        else if (chat === this) $("offline").hidden = false;
      }
      if (!run.ended) await sleep(700);
    }
    if (chat !== this) return;
    $("stop").hidden = !this.unfinished.length;
    refresh();
  }

  // A browser allows few connections to one host, so only the run in front gets a stream.
  async listen(run) {
    if (run !== this.unfinished[0]) {
      const result = await api(`runs/${run.id}`);
      if (!["queued", "running"].includes(result.status)) run.end(result);
      return;
    }
    this.connection = new AbortController();
    for await (const event of events(`runs/${run.id}/events?after=${run.seq}`, this.connection)) {
      run.apply(event);
      if (event.result?.context) showContext(event.result.context);
    }
  }

  async send(message, { images, key }) {
    this.key ??= `agent:${$("agent").value}:web:${randomId()}`;
    const body = { message, sessionKey: this.key, channel: { name: "web" }, respond: "accepted", idempotencyKey: key };
    if (images.length) body.images = images;
    const { runId } = await api("runs", { body });
    if (chat !== this || this.runs.has(runId)) return;
    history.replaceState(null, "", addressOf(this.key));
    $("agent").hidden = true;
    this.follow(this.add(runId, question(message, images.map(preview)), true));
    refresh();
  }
}

// The list of chats

const addressOf = key => `#${new URLSearchParams({ chat: key })}`;

async function listSessions() {
  const { items, next } = await api(`sessions?limit=${listed}`);
  const links = items.map(({ key, agentId, title, updatedAt }) => {
    const when = new Date(updatedAt).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const origin = [agentId, key.split(":")[2]].filter(name => name !== "main" && name !== "web");
    const link = el("a", { href: addressOf(key), title: key, ariaCurrent: String(key === chat.key) });
    link.append(el("span", {}, [title || key]), el("small", {}, [[...origin, when].join(" · ")]));
    return link;
  });
  const list = el("div", { id: "sessions" }, links);
  if (!list.isEqualNode($("sessions"))) $("sessions").replaceChildren(...links);
  $("more").hidden = !next;
  const current = items.find(({ key }) => key === chat.key);
  if (current) $("title").textContent = current.title || current.key;
  $("delete").hidden = !current && !chat.drawn.size;
}

// Commands that wait in other conversations. Those of this one are drawn in their runs.
async function showOtherApprovals() {
  const { items } = await api("approvals");
  const others = items.filter(({ sessionKey }) => sessionKey !== chat.key);
  const shown = [...$("asked").children];
  shown.filter(card => !others.some(({ id }) => id === card.dataset.id)).forEach(card => card.remove());
  for (const { id, sessionKey, command } of others.filter(({ id }) => !shown.some(card => card.dataset.id === id))) {
    const card = approval({ approvalId: id, name: "exec", summary: command });
    card.dataset.id = id;
    card.firstChild.textContent = `Run this command for ${sessionKey}?`;
    $("asked").append(card);
  }
}

async function refresh() {
  const open = chat;
  try {
    await open.inTurn(() => open.refresh());
    await listSessions();
  } catch (error) {
    if (isTemporary(error)) $("offline").hidden = false;
    else $("problem").textContent = error.message;
  }
}

function showMenu(open) {
  $("menu").ariaExpanded = String($("app").classList.toggle("menu", open));
}

function openChat(key) {
  chat?.connection?.abort();
  chat = new Chat(key);
  $("log").replaceWith(chat.log);
  sizes.disconnect();
  [chat.log, $("scroll")].forEach(node => sizes.observe(node));
  atEnd = true;
  $("title").textContent = key ?? "New chat";
  $("problem").textContent = "";
  for (const id of ["stop", "earlier", "context", "delete"]) $(id).hidden = true;
  $("agent").hidden = Boolean(key) || $("agent").length < 2;
  showMenu(false);
  if (!isTouch()) $("message").focus();
  refresh();
}

// The view follows new text only while the reader is at its end.
let atEnd = true;
let lastTop = 0;
const sizes = new ResizeObserver(() => atEnd && $("scroll").scrollTo(0, $("scroll").scrollHeight));

$("scroll").onscroll = ({ target: { scrollTop, scrollHeight, clientHeight } }) => {
  atEnd = scrollHeight - scrollTop - clientHeight < 30 || (atEnd && scrollTop >= lastTop);
  lastTop = scrollTop;
};

// Writing a message

const isTouch = () => matchMedia("(pointer: coarse)").matches;
const preview = ({ mimeType, data }) => el("img", { src: `data:${mimeType};base64,${data}`, alt: "Attached image" });

// A phone's photo is larger than a request may be, and than a model can use.
async function shrink(file) {
  const bitmap = await createImageBitmap(file);
  if (file.size <= IMAGE_BYTES && /^image\/(png|jpeg|gif|webp)$/.test(file.type)) return file;
  const scale = Math.min(1, IMAGE_SIDE / Math.max(bitmap.width, bitmap.height));
  const canvas = el("canvas", { width: bitmap.width * scale, height: bitmap.height * scale });
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "white" });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return new Promise(resolve => canvas.toBlob(resolve, "image/jpeg", 0.85));
}

const attach = attempt(async files => {
  for (const file of [...files]) {
    const image = await shrink(file).catch(() => null);
    if (!image) throw new Error(`${file.name} is not an image. Attach a PNG, JPEG, GIF or WebP.`);
    const reader = new FileReader();
    await new Promise(onload => Object.assign(reader, { onload }).readAsDataURL(image));
    setImages([...draft.images, { mimeType: image.type, data: reader.result.split(",")[1] }]);
  }
});

function setImages(images) {
  draft = { images, key: randomId() };
  $("images").replaceChildren(...images.map(image => {
    const remove = button(preview(image), "", () => setImages(images.filter(other => other !== image)));
    return Object.assign(remove, { title: "Remove this image", ariaLabel: "Remove this image" });
  }));
}

function edited() {
  draft.key = randomId();
  sessionStorage.setItem("peacrab.draft", $("message").value);
  $("message").style.height = "auto";
  $("message").style.height = `${$("message").scrollHeight}px`;
}

// The text stays in the box until the server has it on disk.
$("composer").onsubmit = attempt(async event => {
  event.preventDefault();
  const [open, sent, typed] = [chat, { ...draft }, $("message").value];
  const message = typed.trim() || (sent.images.length ? "Look at this." : "");
  if (!message || $("send").disabled) return;
  atEnd = $("send").disabled = true;
  await open.inTurn(() => open.send(message, sent)).finally(() => ($("send").disabled = false));
  $("message").value = $("message").value.replace(typed, "");
  setImages(draft.images.filter(image => !sent.images.includes(image)));
  edited();
});

$("message").onkeydown = event => {
  // Safari ends a composition before it reports the key, and marks that key only by code 229.
  if (event.isComposing || event.keyCode === 229) return;
  if (event.key === "Escape") $("stop").click();
  if (event.key !== "Enter" || event.shiftKey || isTouch()) return;
  event.preventDefault();
  $("composer").requestSubmit();
};
$("message").oninput = edited;
$("message").onpaste = ({ clipboardData }) => clipboardData.getData("text") || attach(clipboardData.files);
$("attach").onclick = () => $("file").click();
$("file").onchange = () => attach($("file").files).then(() => ($("file").value = ""));
$("stop").onclick = attempt(() => chat.unfinished[0]?.abort());

// Getting around

$("new").onclick = () => (location.hash ? (location.hash = "") : openChat(null));
$("menu").onclick = () => {
  showMenu(true);
  $("new").focus();
};
$("shade").onclick = $("sessions").onclick = () => showMenu(false);
$("side").onkeydown = ({ key }) => key === "Escape" && showMenu(false);
$("earlier").onclick = attempt(() => chat.inTurn(() => chat.cursor && chat.loadEarlier()));
$("more").onclick = attempt(() => {
  listed += 100;
  return listSessions();
});
$("delete").onclick = attempt(async () => {
  if (!confirm("Delete this chat for good?")) return;
  await request(chat.path, { method: "DELETE" });
  $("new").click();
});

// The clipboard API is missing from pages served over plain HTTP.
$("scroll").onclick = ({ target }) => {
  if (!target.matches(".copy")) return;
  getSelection().selectAllChildren(target.parentNode.nextSibling);
  if (!document.execCommand("copy")) return;
  getSelection().removeAllRanges();
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
};

// Signing in

function askForToken(reason) {
  $("app").hidden = true;
  $("sign-in").hidden = false;
  $("refusal").textContent = reason;
  $("token").focus();
}

async function signIn() {
  try {
    await api("sessions?limit=1");
    const agents = (await api("models")).data.flatMap(({ id }) => id.split("/").slice(1));
    $("agent").replaceChildren(...agents.map(id => el("option", { selected: id === "main" }, [id])));
  } catch (error) {
    return error.status === 401 || askForToken(error.message);
  }
  localStorage.setItem("peacrab.token", token);
  $("sign-in").hidden = true;
  $("app").hidden = false;
  $("token").value = "";
  $("message").value = sessionStorage.getItem("peacrab.draft") ?? "";
  edited();
  route();
}

function route() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (fragment.has("token")) {
    token = decodeURIComponent(location.hash.split("token=")[1]);
    history.replaceState(null, "", location.pathname);
    signIn();
  } else if (!token) askForToken("");
  else if ($("app").hidden) signIn();
  else openChat(fragment.get("chat"));
}

$("sign-in").onsubmit = event => {
  event.preventDefault();
  token = $("token").value.trim();
  signIn();
};
$("sign-out").onclick = () => {
  localStorage.removeItem("peacrab.token");
  sessionStorage.removeItem("peacrab.draft");
  location.replace(location.pathname);
};

// Reminders, and messages from other devices, arrive without an event.
const poll = () => document.hidden || $("app").hidden || chat.unfinished.length || refresh();
setInterval(poll, REFRESH_MS);
// A failure to reach the server is shown by `refresh`.
setInterval(() => document.hidden || $("app").hidden || showOtherApprovals().catch(() => {}), REFRESH_MS);
document.onvisibilitychange = poll;
onhashchange = route;
route();
