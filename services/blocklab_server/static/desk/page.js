// Asking the server for a piece of a page, in the page's language.
const language = document.documentElement.lang;
const timeFormat = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "medium" });

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const url = (path, query = {}) => `${path}?${new URLSearchParams({ ...query, lang: language })}`;

export function showLocalTimes(root) {
  for (const time of $$(".bl time", root)) time.textContent = timeFormat.format(new Date(time.dateTime));
  for (const option of $$("option[data-time]", root)) option.prepend(timeFormat.format(new Date(option.dataset.time)));
}

// The server's own account of a refusal. With no status, it was the connection or a proxy that failed.
export class Trouble extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export async function ask(path, query, { seconds = 15, ...options } = {}) {
  let response, text;
  try {
    response = await fetch(url(path, query), { ...options, signal: AbortSignal.timeout(seconds * 1000) });
    text = await response.text();
  } catch {
    throw new Trouble();
  }
  if (response.ok) return text;
  const ours = response.headers.get("Content-Type") === "application/json";
  throw ours ? new Trouble(response.status, JSON.parse(text).detail) : new Trouble();
}

export function fill(element, html) {
  element.innerHTML = html;
  showLocalTimes(element);
}

// For a piece that can do without: if it does not come, what is there stays.
export async function load(element, path, query) {
  const html = await ask(path, query).catch(() => null);
  if (html !== null) fill(element, html);
  return html !== null;
}
