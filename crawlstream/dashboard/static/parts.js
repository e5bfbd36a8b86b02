// The pieces that several panels share.

import { el } from "./dom.js";

export const empty = (...text) => el("p", { class: "empty" }, ...text);
export const pill = (text, tone = "") => el("span", { class: `pill ${tone}` }, text);
export const clip = (text, style = "") => el("span", { class: `clip ${style}`, title: text }, text);
export const toneOf = (status) => ({ 2: "good", 3: "info", 4: "warn", 5: "bad" })[Math.floor(status / 100)] ?? "";

export function bar(share, tone = "") {
  const style = `width: ${(share * 100).toFixed(1)}%; min-width: ${share ? 3 : 0}px`;
  return el("span", { class: `bar ${tone}`, "aria-hidden": "true" }, el("span", { style }));
}

export function link(url, style = "") {
  if (!/^https?:\/\//i.test(url)) return clip(url, style);
  return el("a", { class: `clip ${style}`, href: url, title: url, target: "_blank", rel: "noreferrer noopener" }, url);
}

// A button for a command on a job or a domain. It is disabled while `view.busy` holds that command.
export function action(view, command, subject, key = command) {
  const text = command[0].toUpperCase() + command.slice(1);
  const attributes = {
    type: "button",
    class: "small",
    "data-key": key,
    "data-command": command,
    "data-subject": subject,
    "aria-label": `${text} ${subject}`,
    "aria-disabled": !view.mayChange || view.busy.has(`${command} ${subject}`) ? "true" : null,
  };
  return el("button", attributes, text);
}

// The first `fewest` items, or all if the reader has asked for them, and the button with which to ask.
export function shortened(view, name, items, fewest) {
  const open = view.expanded.has(name);
  const more = { type: "button", class: "small more", "data-expand": name, "aria-expanded": String(open) };
  return [
    open ? items : items.slice(0, fewest),
    items.length > fewest && el("button", more, open ? "Show fewer" : `Show ${items.length - fewest} more`),
  ];
}

// A column is [heading, classes, the cell's content for a row].
export function table(columns, [rows, more], keyOf) {
  const heading = ([text, style]) =>
    el("th", { class: style, scope: "col" }, text || el("span", { class: "unseen" }, "Actions"));
  const cells = (row) =>
    columns.map(([text, style, cell]) => el("td", { class: style, "data-label": text }, cell(row)));
  const body = rows.map((row) => el("tr", { "data-key": keyOf(row) }, cells(row)));
  return [el("table", {}, el("thead", {}, el("tr", {}, columns.map(heading))), el("tbody", {}, body)), more];
}
