// Offers the browser's own time zone while the course still has the default.
const offer = document.getElementById("browser-zone");
const zones = offer?.form.elements.zone;
const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (zones?.value === "UTC" && ownZone !== "UTC" && [...zones.options].some((option) => option.value === ownZone)) {
  offer.querySelector("span").textContent = ownZone;
  offer.addEventListener("click", () => { zones.value = ownZone; });
  offer.hidden = false;
}

// Sending one form drops what was typed in the other, and a zone that is chosen but not saved would shift every deadline.
const differs = (field) => field.options
  ? [...field.options].some((option) => option.selected !== option.defaultSelected)
  : field.matches("input") && field.value !== field.defaultValue;
for (const form of document.querySelectorAll("form[data-unsaved]")) {
  document.addEventListener("submit", (event) => {
    if (event.target === form || event.defaultPrevented) return;
    const unsaved = form.querySelector(".refused") || [...form.elements].some(differs);
    if (unsaved && !confirm(form.dataset.unsaved)) event.preventDefault();
  });
}

// Follows a running regrade, and shows its preview when it has finished.
async function followRegrade(shown) {
  const response = await fetch(location.href).catch(() => null);
  if (response && response.status < 500) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const latest = page.getElementById(shown.id);
    if (!latest) return location.reload();
    shown.replaceChildren(...latest.childNodes);
  }
  setTimeout(followRegrade, 1000, shown);
}
const regradeProgress = document.getElementById("regrade-progress");
if (regradeProgress) setTimeout(followRegrade, 1000, regradeProgress);
