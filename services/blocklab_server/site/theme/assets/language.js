// The link already leads to this page in the other language. The anchor is known only in the browser.
// A course in one language has no such link.
for (const link of document.querySelectorAll("#language-switch")) {
  const keepAnchor = () => (link.hash = location.hash);
  addEventListener("hashchange", keepAnchor);
  keepAnchor();
}
