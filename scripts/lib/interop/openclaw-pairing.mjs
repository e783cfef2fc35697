// Has OpenClaw note that a stranger wrote on Telegram, as its channel would, and prints the code.
const [module, id] = process.argv.slice(2);
// The older version exports it only under a shortened name.
const request = Object.values(await import(module)).find((own) => own?.name === "upsertChannelPairingRequest");
console.log((await request({ channel: "telegram", accountId: "default", id })).code);
process.exit(0);
