// Keeps a part of a page fresh: `data-live` is the address of its HTML, and a checkbox named by `data-switch` pauses it.
(() => {
  const SECONDS = 3;

  async function refresh(part) {
    const paused = !document.getElementById(part.dataset.switch).checked;
    // A link must not be replaced while someone is about to follow it.
    if (!document.hidden && !paused && !part.matches(":focus-within") && !part.querySelector("a:hover")) {
      try {
        const response = await fetch(part.dataset.live);
        if (response.redirected) return; // signed out
        if (response.ok) part.innerHTML = await response.text();
      } catch {
        // The server is restarting, and the next round will find it.
      }
    }
    setTimeout(refresh, SECONDS * 1000, part);
  }

  for (const part of document.querySelectorAll("[data-live]")) setTimeout(refresh, SECONDS * 1000, part);
})();
