// Talking to the service. Every path is relative, so that the page works under any prefix.
// The token is kept per origin and sent only as a header.

export const TOKEN_KEY = "stillroom.token";
const RETRY_MS = 1000;
const STALL_MS = 8000;
const PATIENCE_S = 10;
const DEADLINE_S = 8; // The service refuses a request before the page gives up on it.
const UNREACHABLE = "Stillroom cannot be reached";
const PROXY_FAILURES = [502, 504];

/** There, Home Assistant has signed the user in. */
export const isInHomeAssistant = location.pathname.startsWith("/api/hassio_ingress/");

export const storedToken = () => localStorage.getItem(TOKEN_KEY);

let clockAheadS; // of the service; a phone's clock may be minutes off

async function send(method, path, { body, file, code, signal, token = storedToken() }) {
  const headers = isInHomeAssistant ? {} : { Authorization: `Bearer ${token}` };
  if (body) headers["Content-Type"] = "application/json";
  if (code) headers["Stillroom-Pin"] = encodeURIComponent(code);
  if (method !== "GET" && !file) headers["Stillroom-Deadline"] = Date.now() / 1000 + (clockAheadS ?? 0) + DEADLINE_S;
  const response = await fetch(path, { method, headers, signal, body: file ?? JSON.stringify(body) }).catch(() => null);
  if (response?.ok) return response;
  if (!response || PROXY_FAILURES.includes(response.status)) throw new Error(UNREACHABLE);
  if (response.status === 401 && !isInHomeAssistant && token === storedToken()) dispatchEvent(new Event("unauthorised"));
  const refusal = await response.json().catch(() => ({ detail: `Stillroom failed with error ${response.status}` }));
  const retry_after_s = Number(response.headers.get("Retry-After"));
  throw Object.assign(new Error(refusal.detail), { status: response.status, retry_after_s }, refusal);
}

function cutOff() {
  throw new Error(UNREACHABLE);
}

/** `patienceS` is for work that takes long once it has begun. */
export async function request(method, path, body, { patienceS = PATIENCE_S, token } = {}) {
  const response = await send(method, path, { body, token, signal: AbortSignal.timeout(1000 * patienceS) });
  return response.status === 204 ? null : response.json().catch(cutOff);
}

export const get = (path, options) => request("GET", path, undefined, options);

export const about = (...sensors) => new URLSearchParams(sensors.map((name) => ["sensor", name]));

/** An upload may take any time, so it has no deadline. */
export const upload = (path, file, code) => send("POST", path, { file, code }).then((response) => response.json().catch(cutOff));

export async function download(path, filename, body) {
  const response = await send(body ? "POST" : "GET", path, { body, signal: AbortSignal.timeout(12_000 * PATIENCE_S) });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob().catch(cutOff));
  link.download = filename;
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Follows the live stream until the returned function is called. EventSource sends no headers. */
export function follow(sensors, onUpdate, onLost) {
  let isWanted = true;
  let connection;
  let stall;

  async function read() {
    connection = new AbortController();
    // A dead link looks like a quiet home unless silence counts as a failure.
    const expectMore = () => {
      clearTimeout(stall);
      stall = setTimeout(() => connection.abort(), STALL_MS);
    };
    expectMore();
    const response = await send("GET", `api/stream?${about(...sensors)}`, { signal: connection.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      expectMore();
      const events = (rest + part.value).split("\n\n");
      rest = events.pop();
      for (const event of events) {
        if (!isWanted || !event.startsWith("data: ")) continue;
        const update = JSON.parse(event.slice("data: ".length));
        clockAheadS = update.state.now_at - Date.now() / 1000;
        onUpdate(update);
      }
    }
  }

  (async () => {
    while (isWanted) {
      await read().catch((error) => isWanted && console.warn(error));
      connection.abort();
      if (isWanted) onLost();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    clearTimeout(stall);
  })();

  return () => {
    isWanted = false;
    connection.abort();
  };
}
