// One person's work on one lab, in this browser's storage: the draft, and the texts that something has replaced.
// It is written at every keystroke and never waits for the server, so it outlasts a session and a connection.
const KEPT = 30;
const unsaved = new Map(); // what full or blocked storage would not take, for as long as the page is open

function read(key) {
  if (unsaved.has(key)) return unsaved.get(key);
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function write(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    unsaved.delete(key);
  } catch {
    unsaved.set(key, value);
  }
}

export const allSaved = () => unsaved.size === 0;

export class Drafts {
  #key;
  #starter;
  #seen; // the draft as this tab last read or wrote it

  constructor(owner, lab, starter) {
    this.#key = `blocklab:${owner || "visitor"}:${lab}`;
    this.#starter = starter;
  }

  open() {
    return (this.#seen = read(this.#key)?.text);
  }

  // Whether another tab has written since.
  get outdated() {
    return read(this.#key)?.text !== this.#seen;
  }

  save(text) {
    if (this.outdated) this.keep(read(this.#key)?.text, "tab");
    write(this.#key, { text: (this.#seen = text) });
  }

  // Newest first, each as {text, why, at}.
  get kept() {
    return read(`${this.#key}:kept`) ?? [];
  }

  // False if there was nothing worth keeping.
  keep(text, why, at = Date.now()) {
    if (!text?.trim() || text === this.#starter) return false;
    const others = this.kept.filter((draft) => draft.text !== text);
    write(`${this.#key}:kept`, [{ text, why, at }, ...others].slice(0, KEPT));
    return true;
  }

  get hasWork() {
    return Boolean(this.open()?.trim()) && this.#seen !== this.#starter;
  }

  // Returns the draft, which `heir` is to put in the editor. Nothing is removed until its copy is safe.
  handTo(heir) {
    const text = this.open();
    for (const draft of this.kept.reverse()) heir.keep(draft.text, draft.why, draft.at);
    heir.keep(text, "visitor");
    if (allSaved()) for (const key of [this.#key, `${this.#key}:kept`]) localStorage.removeItem(key);
    return text;
  }
}
