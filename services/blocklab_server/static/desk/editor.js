// CodeMirror, set up for a lab. Its colours are in lab.css, where they follow the palette.
import * as cm from "../vendor/editor/codemirror.js";

const UNTIL_ANOTHER_KEY = 2 ** 40; // in milliseconds

export class Editor {
  constructor(parent, { text, language, onChange }) {
    const letTabLeave = (view) => view.setTabFocusMode(UNTIL_ANOTHER_KEY);
    this.view = new cm.EditorView({
      parent,
      doc: text,
      extensions: [
        language === "c" ? cm.cpp() : cm.python(),
        cm.syntaxHighlighting(cm.classHighlighter),
        cm.indentUnit.of("    "),
        cm.indentOnInput(),
        cm.bracketMatching(),
        cm.history(),
        cm.lineNumbers(),
        cm.highlightActiveLineGutter(),
        cm.highlightSpecialChars({ addSpecialChars: /[\u00a0\u3000]/ }), // spaces that look like the ordinary one
        cm.EditorView.lineWrapping,
        cm.keymap.of([
          { key: "Escape", run: letTabLeave },
          { key: "Mod-Enter", run: () => true }, // the page submits
          { key: "Mod-s", run: () => true }, // it is saved already, and the browser would offer to save the page
          cm.indentWithTab,
          ...cm.defaultKeymap,
          ...cm.historyKeymap,
        ]),
        cm.EditorView.domEventHandlers({
          mousedown: (_, view) => view.setTabFocusMode(false),
          drop: (event) => event.dataTransfer.types.includes("Files"), // the server reads a file, in any encoding
        }),
        cm.EditorView.contentAttributes.of({ "aria-label": parent.dataset.label, "aria-describedby": "desk-keys", tabindex: 0 }),
        cm.EditorView.updateListener.of((update) => update.docChanged && !this.following && onChange(this.text)),
      ],
    });
    // Someone who is tabbing through the page passes the editor without indenting a line.
    addEventListener("keydown", ({ key }) => key === "Tab" && !this.view.hasFocus && letTabLeave(this.view));
  }

  get text() {
    return this.view.state.doc.toString();
  }

  // Only the part that differs is replaced, so the cursor stays put. It is one step to undo.
  set text(text) {
    const old = this.text;
    const shorter = Math.min(old.length, text.length);
    let from = 0;
    let tail = 0;
    while (from < shorter && old[from] === text[from]) from++;
    while (from + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
    const changes = { from, to: old.length - tail, insert: text.slice(from, text.length - tail) };
    this.view.dispatch({ changes, annotations: cm.isolateHistory.of("full") });
  }

  // Take a text that is saved already.
  follow(text) {
    this.following = true;
    this.text = text;
    this.following = false;
  }

  // The line that was number `line` and read `code` when it was submitted, wherever editing has moved it.
  #find({ line, code }) {
    const { doc } = this.view.state;
    const alike = Array.from({ length: doc.lines }, (_, index) => doc.line(index + 1)).filter(({ text }) => text === code);
    return alike.sort((a, b) => Math.abs(a.number - line) - Math.abs(b.number - line))[0];
  }

  mark(faults) {
    const marks = new Map();
    for (const fault of faults) {
      const line = this.#find(fault);
      if (!line || marks.has(line.number)) continue;
      const from = line.from + Math.max(line.text.search(/\S/), 0);
      marks.set(line.number, { from, to: line.to, severity: "error", message: fault.message });
    }
    this.view.dispatch(cm.setDiagnostics(this.view.state, [...marks.values()]));
  }

  // False if the line is no longer there.
  show(fault) {
    const line = this.#find(fault);
    if (!line) return false;
    this.view.dispatch({ selection: { anchor: line.to }, scrollIntoView: true });
    this.view.focus();
    return true;
  }

  // Bring the first mark into the editor's own window, and leave the page and the cursor where they are.
  reveal() {
    const places = [];
    cm.forEachDiagnostic(this.view.state, (_, from) => places.push(from));
    if (!places.length) return;
    const scroller = this.view.scrollDOM;
    const { top, bottom } = this.view.lineBlockAt(places[0]);
    if (top < scroller.scrollTop || bottom > scroller.scrollTop + scroller.clientHeight) {
      scroller.scrollTop = top - scroller.clientHeight / 3;
    }
  }
}
