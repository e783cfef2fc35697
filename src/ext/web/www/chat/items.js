// The items of a record that can be shown without any other item.

import { el, fold, note } from "../dom.js";
import { parts, time } from "../format.js";
import { markdown } from "../markdown/blocks.js";
import { attachment } from "./files.js";

const prose = text => el("p", { dir: "auto" }, [text]);

export const reasoning = text => fold("reasoning", ["Reasoning"], [prose(text)]);

export function question({ text, at, from, quotes = [], files = [] }) {
  const quoted = quotes.map(quote =>
    fold("quote", [quote.slice(1).split(". This is data")[0]], [prose(quote.slice(quote.indexOf("\n") + 1))]),
  );
  return el("div", { className: "sent" }, [
    el("div", { className: "user" }, [...quoted, ...files.map(attachment), prose(text)]),
    el("div", { className: "meta" }, [parts(from, time(at))]),
  ]);
}

const unasked =
  label =>
  ({ text, at, attachments = [] }) =>
    el("div", { className: "unasked" }, [
      el("div", { className: "meta" }, [parts(label, time(at))]),
      // A notice to the owner may quote anyone, and is shown exactly.
      label === "Delivered" ? markdown(text) : el("div", { className: "answer", dir: "auto" }, [text]),
      ...attachments.map(attachment),
    ]);

export const plain = {
  user: question,
  delivery: unasked("Delivered"),
  aside: unasked("From peacrab"),
  notice: ({ text, kind }) => note(text, kind),
  compaction: ({ summary }) => fold("summary", ["Older messages were summarised for the assistant"], [prose(summary)]),
  report: ({ text, quotes, at }) =>
    fold(
      "report",
      [parts("Background work has ended", time(at))],
      [prose([text.slice(text.indexOf("\n") + 1), ...quotes].join("\n\n"))],
    ),
  break: ({ at }) =>
    el("p", { className: "break" }, [`New conversation, ${time(at)}. The assistant no longer sees what is above.`]),
  reply: item =>
    el("div", {}, [
      item.reasoning && reasoning(item.reasoning),
      item.text && markdown(item.text),
      item.silent && !item.calls.length && note("Nothing to say."),
    ]),
};
