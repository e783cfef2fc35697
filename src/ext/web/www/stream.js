// A worker that holds the one connection to `GET /v1/events` for all tabs. A browser allows six
// connections to a host, so a stream for each tab would leave none for anything else.

const SILENCE_MS = 30_000;
const LONGEST_PAUSE_MS = 5000;

const ports = new Set();
let current = null;

const tell = events => ports.forEach(port => port.postMessage(events));

// EventSource cannot send the token. A long silence may be a dead connection, so it ends the stream.
async function listen(link) {
  const connection = (link.connection = new AbortController());
  let timer = setTimeout(() => connection.abort(), SILENCE_MS);
  const response = await fetch(`v1/events?after=${link.seq}`, {
    headers: { Authorization: `Bearer ${link.token}` },
    signal: connection.signal,
  });
  if (response.status === 401 && link === current) tell([{ stream: "refused" }]);
  if (!response.ok) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done && link === current; ) {
    clearTimeout(timer);
    timer = setTimeout(() => connection.abort(), SILENCE_MS);
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    const events = lines.map(line => JSON.parse(line));
    for (const { stream, seq } of events) {
      if (stream === "sync") link.seq = 0;
      else if (stream === "synced" || link.seq) link.seq = seq;
    }
    link.failures = 0;
    tell(events);
  }
}

async function follow(link) {
  while (link === current) {
    await listen(link).catch(() => {});
    if (link !== current) return;
    // A stream also ends when the config is reloaded, and is then back at once.
    if (link.failures > 0) tell([{ stream: "offline" }]);
    await new Promise(resolve => setTimeout(resolve, Math.min(LONGEST_PAUSE_MS, 500 * link.failures++)));
  }
}

// A tab joins by sending its token, and leaves by sending none. Each new tab needs a sync, so all get one.
function hear(port, token) {
  if (token) ports.add(port);
  else ports.delete(port);
  if (!token && ports.size) return;
  current?.connection.abort();
  current = token ? { token, seq: 0, failures: 0 } : null;
  if (current) follow(current);
}

self.onconnect = ({ ports: [port] }) => (port.onmessage = ({ data }) => hear(port, data));
self.onmessage = ({ data }) => hear(self, data);
