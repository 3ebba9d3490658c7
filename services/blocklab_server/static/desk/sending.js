// Handing a file in, so that it counts once however often the connection drops.
import { ask } from "./page.js";

const PAUSES_MS = [500, 2000, 5000];
let unanswered; // the last request that the server may or may not have stored

// crypto.randomUUID is missing over plain HTTP, which a classroom may well use.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const same = (a, b) => a.length === b.length && a.every((byte, index) => byte === b[index]);
const inDoubt = (trouble) => !trouble.status || trouble.status >= 500;

// Returns the submission's id, or throws a Trouble. `retrying` is called before each further try.
export async function send(lab, file, retrying) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  if (!unanswered || !same(unanswered.bytes, bytes)) unanswered = { bytes, key: newKey() };
  const body = new FormData();
  body.append("file", new Blob([bytes]), file.name);
  const seconds = 15 + Math.ceil(bytes.length / 20_000); // time for a large notebook on a poor line
  const request = { method: "POST", body, seconds, headers: { "Idempotency-Key": unanswered.key } };
  for (let tries = 0; ; tries++) {
    try {
      const { id } = JSON.parse(await ask(`/api/labs/${lab}/submissions`, {}, request));
      unanswered = undefined;
      return id;
    } catch (trouble) {
      if (!inDoubt(trouble) || tries === PAUSES_MS.length) throw trouble;
      retrying();
      await new Promise((resume) => setTimeout(resume, PAUSES_MS[tries]));
    }
  }
}
