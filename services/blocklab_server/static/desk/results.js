// A submission's results, as they arrive. Every connection starts from the first event, so none can be missed.
import { $, url } from "./page.js";

const RETRY_MS = 2000;
const SILENCE_MS = 30_000; // a connection that dies without closing says nothing at all
let stream, timer;

export function follow(id, listener) {
  const results = $("#results");
  const again = (delay) => {
    clearTimeout(timer);
    timer = setTimeout(() => follow(id, listener), delay);
  };
  const on = (name, show) =>
    stream.addEventListener(name, ({ data }) => {
      again(SILENCE_MS);
      show(data);
    });

  stream?.close();
  stream = new EventSource(url(`/desk/submissions/${id}/events`));
  on("open", () => listener.connected?.(true));
  on("error", () => {
    stream.close(); // the browser would not try again by itself after a proxy's error page
    again(RETRY_MS);
    listener.connected?.(false);
  });
  on("pending", (html) => {
    if ($(".bl-results[aria-busy]", results)?.dataset.submission === id) return;
    results.innerHTML = html;
    listener.changed?.();
  });
  on("progress", (html) => {
    $(".bl-state", results).outerHTML = html;
    listener.changed?.();
  });
  on("check", (html) => {
    const check = document.createRange().createContextualFragment(html).firstElementChild;
    $(`[data-check="${CSS.escape(check.dataset.check)}"]`, results)?.replaceWith(check);
  });
  on("report", (html) => {
    stream.close();
    clearTimeout(timer);
    results.innerHTML = html;
    listener.changed?.();
    listener.finished();
  });
  again(SILENCE_MS);
}

export function followUnfinished(listener) {
  const unfinished = $(".bl-results[aria-busy]");
  if (unfinished) follow(unfinished.dataset.submission, listener);
}
