// Talking to the service. The token is kept per origin and sent only as a header.

const TOKEN_KEY = "stillroom.token";
const RETRY_MS = 1000;
const STALL_MS = 8000;

/** There, Home Assistant has signed the user in. */
export const isInHomeAssistant = location.pathname.startsWith("/api/hassio_ingress/");

export const hasToken = () => isInHomeAssistant || localStorage.getItem(TOKEN_KEY) !== null;
export const setToken = (token) => localStorage.setItem(TOKEN_KEY, token.trim());
export const clearToken = () => localStorage.removeItem(TOKEN_KEY);

async function send(method, path, body, signal) {
  const headers = {};
  if (!isInHomeAssistant) headers.Authorization = `Bearer ${localStorage.getItem(TOKEN_KEY)}`;
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) });
  if (response.ok) return response;
  if (response.status === 401 && !isInHomeAssistant) dispatchEvent(new Event("unauthorised"));
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(detail), { status: response.status });
}

export async function request(method, path, body) {
  const response = await send(method, path, body);
  return response.status === 204 ? null : response.json();
}

export const get = (path) => request("GET", path);

export const about = (...sensors) => new URLSearchParams(sensors.map((name) => ["sensor", name]));

export async function download(path, filename) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await send("GET", path)).blob());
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
    const path = `api/stream?${about(...sensors)}`;
    const response = await send("GET", path, undefined, connection.signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      expectMore();
      const events = (rest + part.value).split("\n\n");
      rest = events.pop();
      for (const event of events) {
        if (isWanted && event.startsWith("data: ")) onUpdate(JSON.parse(event.slice("data: ".length)));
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
