// The editor joined to its drafts: what it opens with, and how a text is replaced without being lost.
import { allSaved, Drafts } from "./drafts.js";
import { Editor } from "./editor.js";
import { $, showLocalTimes } from "./page.js";

export function openWork(lab, { owner, language, starter, latest }) {
  const drafts = new Drafts(owner, lab, starter);
  let typedHere = false;

  const editor = new Editor($("#desk-editor"), {
    text: drafts.open() ?? latest ?? starter,
    language,
    onChange(text) {
      const clash = drafts.outdated;
      drafts.save(text);
      typedHere = true;
      // Kept with this tab through signing in. It shows that the draft is this person's, on a computer that is shared.
      if (!owner && allSaved()) sessionStorage.setItem(`blocklab:typed:${lab}`, "1");
      $("#desk-replaced").hidden = true;
      $("#desk-saved").hidden = !allSaved();
      $("#desk-unsaved").hidden = allSaved();
      if (clash) showKept();
    },
  });

  function replace(text, why) {
    if (text === editor.text) return;
    const kept = drafts.keep(editor.text, why);
    editor.text = text;
    $("#desk-replaced").hidden = !kept;
    showKept();
  }

  function showKept() {
    const rows = drafts.kept.map(({ text, why, at }) => {
      const row = $("#desk-kept template").content.firstElementChild.cloneNode(true);
      $("time", row).dateTime = new Date(at).toISOString();
      $(`[data-why="${why}"]`, row).hidden = false;
      $("button", row).onclick = () => {
        replace(text, "restore");
        editor.view.focus();
      };
      return row;
    });
    $("#desk-kept tbody").replaceChildren(...rows);
    $("#desk-kept").hidden = !rows.length;
    showLocalTimes($("#desk-kept"));
  }

  function offerVisitorsDraft() {
    const visitor = new Drafts("", lab, starter);
    if (!visitor.hasWork) return;
    const take = () => {
      $("#desk-visitor").hidden = true;
      replace(visitor.handTo(drafts) ?? editor.text, "sign-in");
      showKept();
    };
    $("#desk-visitor").hidden = false;
    $("#desk-visitor button").onclick = take;
    if (sessionStorage.getItem(`blocklab:typed:${lab}`)) take();
    sessionStorage.removeItem(`blocklab:typed:${lab}`);
  }

  // Tabs show one draft. What was typed in this one is kept before another's typing replaces it.
  function catchUp() {
    const text = drafts.outdated ? drafts.open() : undefined;
    if (text !== undefined && text !== editor.text) {
      if (typedHere) drafts.keep(editor.text, "tab");
      typedHere = false;
      editor.follow(text);
    }
    showKept();
  }

  addEventListener("storage", catchUp);
  addEventListener("pageshow", catchUp);
  addEventListener("beforeunload", (event) => allSaved() || event.preventDefault());
  showKept();
  if (owner) offerVisitorsDraft();
  return { editor, replace };
}
