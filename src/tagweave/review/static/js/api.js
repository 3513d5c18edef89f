// Calls to the server. A refusal becomes an Error that carries the server's own words.

const QUICK_MS = 8000;
// A first search or explanation loads the encoder.
const SLOW_MS = 60_000;
const QUICK_PATHS = ["state", "verdicts", "undo", "scores", "threshold"];

/** The request may or may not have been carried out, and a later try may work. */
export class Outage extends Error {}

const OUTAGES = {
  401: "The server has restarted with a new token. Open the address that it printed, in any tab of this browser.",
  412: "This address now serves another workspace. Reload the page, or start the earlier server again.",
};

const headers = { "Content-Type": "application/json" };

/** From now on, a server that has another workspace open refuses this page. */
export const keepTo = (workspace) => (headers["Tagweave-Workspace"] = workspace);

async function call(path, options, read = (response) => response.json()) {
  const signal = AbortSignal.timeout(QUICK_PATHS.includes(path.split("?")[0]) ? QUICK_MS : SLOW_MS);
  let response, text;
  try {
    response = await fetch(`api/${path}`, { headers, signal, cache: "no-store", ...options });
    if (response.ok) return await read(response);
    text = await response.text();
  } catch {
    throw new Outage("The server does not answer. Is tagweave review still running?");
  }
  const { status } = response;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const message = OUTAGES[status] ?? (isJson ? JSON.parse(text).detail : `The server failed (${status}).`);
  const passing = status >= 500 || [401, 403, 408, 412, 429].includes(status);
  throw Object.assign(passing ? new Outage(message) : new Error(message), { status });
}

export function get(path, parameters = {}) {
  const given = Object.entries(parameters).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one]));
  return call(`${path}?${new URLSearchParams(given)}`);
}

export const send = (method, path, body, options) => call(path, { method, body: JSON.stringify(body), ...options });

/** Has the browser save the answer, however long it takes. Returns the file's name. */
export const download = (path, body) =>
  call(path, { method: "POST", body: JSON.stringify(body), signal: null }, async (response) => {
    const [, name] = response.headers.get("Content-Disposition").split('"');
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(await response.blob()), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), SLOW_MS);
    return name;
  });

export const thumbnail = (sha256, size = "small") => `api/images/${sha256}/thumbnail?size=${size}`;
