// A lab's page: the desk beside the task.
import { allSaved } from "./drafts.js";
import { $, $$, ask, fill, load } from "./page.js";
import { follow, followUnfinished } from "./results.js";
import { send } from "./sending.js";
import { openWork } from "./work.js";

const frame = $("#lab-desk");
const { lab } = frame.dataset;
while (!(await load(frame, `/desk/labs/${lab}`))) await new Promise((resume) => setTimeout(resume, 2000));
const desk = $(".bl-desk");
const words = $("#desk-words").dataset;
const { owner, starter, filename } = desk.dataset;
const { editor, replace } = openWork(lab, desk.dataset);
const pane = $(".bl-pane");
let sentText, sentAt;

function tell(text, { signIn = false } = {}) {
  const problem = $("#desk-problem");
  problem.hidden = !text;
  $("span", problem).textContent = text;
  $("a", problem).hidden = !signIn;
  if (text) problem.scrollIntoView({ block: "nearest" });
}

function tellTrouble({ status, message }) {
  if (status === 401) tell(owner ? words.expired : words.signIn, { signIn: true });
  else tell(status ? message : words.offline);
}

const faultOf = (link) => ({ ...link.dataset, line: Number(link.dataset.line) });

function showFaults({ movePage = false } = {}) {
  editor.mark($$("#results [data-line]").map(faultOf));
  editor.reveal();
  // Beside the task, the results scroll by themselves, and a failure may lie below several passes.
  const first = $("#results :is(.bl-note.bl-failed, .bl-check.bl-failed)");
  if (!first) return;
  if (movePage) first.scrollIntoView({ block: "nearest" });
  const covered = $("#results .bl-state").offsetHeight;
  pane.scrollTop += first.getBoundingClientRect().top - pane.getBoundingClientRect().top - covered;
}

async function showStanding(query) {
  const fresh = document.createElement("div");
  fresh.className = "bl"; // only times under this class are made local
  if (!(await load(fresh, `/desk/labs/${lab}/history`, query))) return;
  for (const part of [...fresh.children]) $(`#${part.id}`).replaceWith(part);
}

const grading = {
  changed: () => ($("#desk-status").textContent = $("#results .bl-state").textContent),
  connected(connected) {
    $("#desk-reconnecting").hidden = connected;
    if (!connected) checkOwner();
  },
  finished() {
    showFaults({ movePage: Date.now() - sentAt < 5000 }); // after a long wait, they may be reading something else
    showStanding();
    dispatchEvent(new Event("blocklab:graded"));
  },
};

// Resolves to the submission's id, if it was taken.
async function submit(file) {
  if (!owner) return tellTrouble({ status: 401 });
  if (desk.classList.contains("bl-sending")) return;
  desk.classList.add("bl-sending");
  tell("");
  try {
    // Another tab may have signed someone else in, whose attempt this would be.
    if (await checkOwner({ signedOutToo: false })) return;
    const id = await send(lab, file, () => ($("#desk-reconnecting").hidden = false));
    sentAt = Date.now();
    editor.mark([]);
    pane.scrollTop = 0;
    // On a narrow page the results lie below the editor, so room is made for them to appear in sight.
    pane.classList.add("bl-room");
    $("#results").scrollIntoView({ block: "nearest" });
    follow(id, grading);
    return id;
  } catch (trouble) {
    tellTrouble(trouble);
  } finally {
    desk.classList.remove("bl-sending");
    $("#desk-reconnecting").hidden = true;
  }
}

async function submitDraft() {
  const { text } = editor;
  if (text === sentText && $("#results [aria-busy]")) return; // a second press would only use up an attempt
  if (await submit(new File([text], filename))) sentText = text;
}

// The file goes as it is, as from the terminal, and the editor gets the code that the server read from it.
async function submitFile(file) {
  const id = await submit(file);
  if (id) await restore(id, "file");
}

async function restore(id, why) {
  try {
    replace(await ask(`/desk/submissions/${id}/code`), why);
    editor.mark($$("#results [data-line]").map(faultOf));
    return true;
  } catch (trouble) {
    tellTrouble(trouble);
  }
}

async function compare(id, other) {
  const dialog = $("#desk-compare");
  try {
    fill($("div", dialog), await ask(`/desk/submissions/${id}/changes`, other ? { other } : {}));
  } catch (trouble) {
    dialog.close();
    return tellTrouble(trouble);
  }
  if (!dialog.open) dialog.showModal();
  const choice = $("select", dialog);
  choice.onchange = () => compare(id, choice.value);
  choice.focus();
}

// A page left open must not show one person's draft to the next, nor submit it for them. True if it is being reloaded.
async function checkOwner({ signedOutToo = true } = {}) {
  const now = await ask("/desk/owner").catch(() => owner);
  // Reloading a signed-out page would lose a draft that storage would not take.
  if (now === owner || (!now && !(signedOutToo && allSaved()))) return false;
  location.reload();
  return true;
}

const actions = {
  submit: submitDraft,
  choose: () => $("#desk-file").click(),
  reset: () => replace(starter, "reset"),
  async restore({ id }) {
    if (!(await restore(id, "restore"))) return;
    editor.view.focus();
    $("#desk-editor").scrollIntoView({ block: "nearest" });
  },
  compare: ({ id }) => compare(id),
  async page({ page }) {
    await showStanding({ page });
    $("#desk-history a").focus();
  },
};

desk.addEventListener("click", (event) => {
  const button = event.target.closest("[data-action]");
  if (button) actions[button.dataset.action](button.dataset);
  // A line that has been edited away is shown by the link itself, in the file as it was submitted.
  const link = event.target.closest("a[data-line]");
  if (link && editor.show(faultOf(link))) event.preventDefault();
});

addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat || event.isComposing) return;
  if (event.target.closest("a, input, dialog")) return; // on a link, these keys open a new tab
  event.preventDefault();
  submitDraft();
});

$("#desk-file").addEventListener("change", async ({ target }) => {
  if (target.files.length) await submitFile(target.files[0]);
  target.value = ""; // so that choosing the same file again, once mended, is a change
});

// The whole page takes a drop: the browser would otherwise leave it to show a file that just missed the editor.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    desk.classList.toggle("bl-over", type === "dragover");
    if (type !== "drop") return;
    const { files } = event.dataTransfer;
    if (files.length !== 1) tell(words.oneFile);
    else if (!$("#desk-terms [data-limited]") || confirm(words.useAttempt)) submitFile(files[0]);
  });
}

for (const link of $$('a[href$="#submit"]')) link.addEventListener("click", () => setTimeout(() => editor.view.focus()));
addEventListener("focus", () => checkOwner());
addEventListener("pageshow", ({ persisted }) => persisted && checkOwner());
for (const origin of $$("[data-origin]")) origin.textContent = location.origin;
if (location.hash === "#lab-desk") $("#submit").scrollIntoView();
showFaults();
followUnfinished(grading);
