// Usage: node pi-context.mjs PI_PACKAGE_FOLDER TRANSCRIPT
// Prints the conversation that pi would send to a model. pi's SessionManager could rewrite the file, so it is not used.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [folder, transcript] = process.argv.slice(2);
const pi = await import(pathToFileURL(`${folder}/dist/index.js`));
const entries = pi.parseSessionEntries(readFileSync(transcript, "utf8"));
const { messages } = pi.buildSessionContext(entries.filter((entry) => entry.type !== "session"));
console.log(JSON.stringify({ entries: entries.length, version: pi.CURRENT_SESSION_VERSION, messages }));
