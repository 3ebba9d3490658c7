// What the theme leaves out for keyboards and screen readers.
addEventListener("load", () => {
  const search = document.querySelector(".md-search");
  search.ariaLabel = search.querySelector("input").ariaLabel;
  // A wide table or formula scrolls sideways, and only what has the focus can be scrolled by keys.
  const watcher = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      if (target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight) target.tabIndex = 0;
      else target.removeAttribute("tabindex");
    }
  });
  for (const wide of document.querySelectorAll(".md-typeset__scrollwrap, div.arithmatex, .course-figure")) watcher.observe(wide);
});
