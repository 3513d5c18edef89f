// Calls to the server. A refusal becomes an Error that carries the server's own words.

async function call(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Is tagweave review still running?");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({ detail: `The server failed (${response.status}).` }));
  throw new Error(detail);
}

export function get(path, parameters = {}) {
  const given = Object.entries(parameters).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one]));
  return call(`${path}?${new URLSearchParams(given)}`);
}

let lastWrite = Promise.resolve();

/** Writes go out one at a time, so that a quick "yes, no, undo" reaches the disk in that order. */
export function send(method, path, body) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const write = lastWrite.then(() => call(path, options));
  lastWrite = write.catch(() => {});
  return write;
}

export const writesDone = () => lastWrite;

export const thumbnail = (sha256, size = "small") => `api/images/${sha256}/thumbnail?size=${size}`;
