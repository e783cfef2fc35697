// Requests to the server. Paths are relative, so that the page works under a proxy's sub-path.

const WAIT_MS = 120_000;
const MOST_ON_A_PAGE = 1000;
export const UNREACHABLE = "peacrab cannot be reached. Is it running?";

// The bearer token, and what `GET /v1/me` says of it.
export const user = { token: "", onRefused: () => {} };

// randomUUID is missing from pages served over plain HTTP.
export const randomId = () => [...crypto.getRandomValues(new Uint32Array(2))].map(n => n.toString(36)).join("");

export async function request(path, { method, body, waitMs = WAIT_MS } = {}) {
  const response = await fetch(`v1/${path}`, {
    method: method ?? (body ? "POST" : "GET"),
    headers: { Authorization: `Bearer ${user.token}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(waitMs),
  }).catch(() => Promise.reject(new Error(UNREACHABLE)));
  if (response.ok) return response;
  const { status } = response;
  const { error } = await response.json().catch(() => ({}));
  if (status === 401) user.onRefused();
  throw Object.assign(new Error(error?.message ?? `The server answered ${status}.`), { status });
}

export const api = async (path, options) => (await request(path, options)).json();
export const post = (path, body = {}) => api(path, { body });
export const orIfMissing = fallback => error => (error.status === 404 ? fallback : Promise.reject(error));
export const sessionPath = key => `sessions/${encodeURIComponent(key)}`;
export const chatPath = key => `chats/${encodeURIComponent(key)}`;

// The server reads a plus as a plus, so URLSearchParams will not do.
export const query = fields =>
  Object.entries(fields)
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
    .join("&");

export const say = (fields, idempotencyKey = randomId()) =>
  post("runs", { ...fields, channel: { name: "web" }, respond: "accepted", idempotencyKey });

// The first `wanted` items of a list that comes in pages. With `keep`, of those for which that holds.
export async function pages(path, wanted, fields = {}, keep = null) {
  const items = [];
  let page = {};
  do {
    const limit = keep ? MOST_ON_A_PAGE : Math.min(MOST_ON_A_PAGE, wanted - items.length);
    page = await api(`${path}?${query({ ...fields, limit, cursor: page.next })}`);
    items.push(...page.items.filter(keep ?? Boolean));
  } while (page.next && items.length < wanted);
  return { ...page, items: items.slice(0, wanted), next: Boolean(page.next) || items.length > wanted };
}
