// What every page gets from the server: the account links, the marks in the course's navigation, and local times.
// In all the desk's scripts, every word and all markup come from the server's templates.
import { $, $$, load, showLocalTimes } from "./desk/page.js";

async function showAccount(links) {
  await load(links, "/desk/links", { next: location.pathname });
  if (!$("[data-signed-in]", links)) return;
  showMarks();
  addEventListener("blocklab:graded", showMarks);
}

async function showMarks() {
  const marks = document.createElement("div");
  if (!(await load(marks, "/desk/marks"))) return;
  for (const old of $$(".bl-nav-mark")) old.remove();
  const byPath = new Map([...marks.children].map((mark) => [mark.dataset.path, mark]));
  for (const link of $$(".md-nav--primary a.md-nav__link, .md-typeset td a")) {
    if (!link.hash && byPath.has(link.pathname)) link.append(byPath.get(link.pathname).cloneNode(true));
  }
}

const links = $(".md-header #account-links");
if (links) showAccount(links);
showLocalTimes(document);

// A submission's own page marks lines in the code too, so it is loaded again when grading ends.
if ($("main.bl .bl-results[aria-busy]")) {
  const { followUnfinished } = await import("./desk/results.js");
  followUnfinished({ finished: () => location.reload() });
}
