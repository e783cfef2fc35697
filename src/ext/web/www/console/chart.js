// Tokens or cost for each day as stacked bars, and the same as a table.

import { el } from "../dom.js";
import { money, short } from "../format.js";

// The smaller groups share the last colour.
const COLOURS = 6;
const UNNAMED = { model: "Not recorded", job: "Conversations", person: "Owner" };

const tokensOf = sum => sum.input + sum.output;
const dateOf = day => new Date(`${day}T12:00`).toLocaleDateString([], { month: "short", day: "numeric" });

function everyDay(from, to) {
  const days = [];
  for (let at = Date.parse(from); at <= Date.parse(to); at += 86_400_000)
    days.push(new Date(at).toISOString().slice(0, 10));
  return days;
}

function table(groups, total, nameOf) {
  const line = (tag, cells) =>
    el(
      "tr",
      {},
      cells.map((cell, at) => el(tag, { className: at ? "right" : "" }, [cell].flat())),
    );
  const figures = sum => [
    short(sum.input),
    short(sum.output),
    sum.cost === null ? "–" : money(sum.cost) + (sum.unpricedTokens ? "+" : ""),
  ];
  const label = (group, at) => [el("i", { className: `swatch c${Math.min(at, COLOURS - 1)}` }), nameOf(group.name)];
  return el("table", { className: "legend" }, [
    line("th", ["", "In", "Out", "Cost"]),
    ...groups.map((group, at) => line("td", [label(group, at), ...figures(group)])),
    groups.length > 1 && line("th", ["Total", ...figures(total)]),
  ]);
}

export function chart({ usage, measure, by, names }) {
  if (!usage.items.length) return el("p", { className: "empty" }, ["No model was asked in this time."]);
  const [amountOf, format] = measure === "cost" ? [sum => sum.cost ?? 0, money] : [tokensOf, short];
  const groups = [...usage[`by${by[0].toUpperCase()}${by.slice(1)}`]].sort((a, b) => amountOf(b) - amountOf(a));
  const nameOf = name => (Object.hasOwn(names, name) ? names[name] : (name ?? UNNAMED[by]));
  const highest = Math.max(...usage.byDay.map(amountOf));

  const bar = day => {
    const own = usage.items.filter(item => item.day === day);
    const amounts = groups.map(({ name }) =>
      own.filter(item => item[by] === name).reduce((sum, item) => sum + amountOf(item), 0),
    );
    const title = `${dateOf(day)}: ${format(amounts.reduce((a, b) => a + b))}`;
    return el(
      "div",
      { className: "bar", title, role: "img", ariaLabel: title },
      amounts.map((amount, at) => {
        const part = amount > 0 && el("i", { className: `c${Math.min(at, COLOURS - 1)}` });
        if (part) part.style.height = `${(100 * amount) / highest}%`;
        return part;
      }),
    );
  };
  return el("div", { className: "card chart" }, [
    el("small", {}, [`${format(highest)} ${measure === "cost" ? "" : "tokens "}on the busiest day`]),
    el("div", { className: "bars" }, everyDay(usage.from, usage.to).map(bar)),
    el(
      "div",
      { className: "row axis" },
      [usage.from, usage.to].map(day => el("small", {}, [dateOf(day)])),
    ),
    table(groups, usage.total, nameOf),
    usage.total.unpricedTokens > 0 &&
      el("small", {}, ["A cost is shown only for models that have a price in the config."]),
  ]);
}
