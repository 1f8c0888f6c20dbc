// Talking to the server.

export const OFFLINE = "The server does not answer. Start sonar-atr review again; stored decisions are safe.";

async function request(path, options) {
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error(OFFLINE);
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const get = async (path) => (await request(path)).json();

export const getBlob = async (path) => (await request(path)).blob();

export async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body), keepalive: true })).json();
}

/** Remembers the latest `size` results of `load`, but no failures. */
export class Cache {
  #held = new Map();

  constructor(size, load) {
    Object.assign(this, { size, load });
  }

  get(key) {
    const promise = this.#held.get(key) ?? this.load(key);
    promise.catch(() => this.#held.get(key) === promise && this.drop(key));
    this.drop(key);
    this.#held.set(key, promise);
    if (this.#held.size > this.size) this.drop(this.#held.keys().next().value);
    return promise;
  }

  drop(key) {
    this.#held.delete(key);
  }

  clear() {
    this.#held.clear();
  }
}
