// Keeps the page up to date, and wires its controls.

import { READ_ONLY, runCommand } from "./actions.js";
import { call, setToken } from "./api.js";
import { makeChart } from "./chart.js";
import { byId, el, show } from "./dom.js";
import * as format from "./format.js";
import { explanation, showCluster, showFigures, showPages } from "./panels.js";
import { empty } from "./parts.js";

const STATE_LABELS = { loading: "Connecting", live: "Live", frozen: "Frozen", down: "No data", locked: "Locked" };
const view = { mayChange: false, busy: new Set(), expanded: new Set() };
const drawChart = makeChart(byId("chart"));
let access = null;
let cluster = null;
let pages = null;
let frozen = false;
let pagesVisible = true;
let latestExplain = 0;

const state = () => document.body.dataset.state;

function setState(name, problem = "") {
  document.body.dataset.state = name;
  show(byId("link"), STATE_LABELS[name]);
  show(byId("problem"), problem);
  byId("problem").hidden = !problem;
  byId("sign-in").hidden = name !== "locked";
}

function redraw() {
  if (cluster) showCluster(cluster, view);
  if (pages) showPages(pages, view);
}

async function readAccess() {
  access = await call("access");
  view.mayChange = access.change;
  byId("read-only").hidden = access.change || !access.read;
  if (!access.read) {
    setState("locked");
    byId("sign-in").elements.token.focus();
  } else if (state() === "locked") setState("loading");
}

async function readCluster() {
  try {
    if (!access) await readAccess();
    if (!access.read) return;
    const answer = await call("cluster");
    if (frozen) return;
    cluster = answer;
    document.title = `${cluster.prefix} · crawlstream`;
    setState("live");
    showCluster(cluster, view);
    drawChart(cluster.rate);
  } catch (error) {
    access = null; // the worker may come back with other settings
    if (error.status === 401 || frozen) return;
    const cause = error.status === 503 ? `The cluster cannot be read. ${error.message}` : error.message;
    setState(
      "down",
      `${cause}. ${cluster ? `This is how things stood at ${format.clock(cluster.at)}. ` : ""}Trying again.`,
    );
  }
}

// The latest pages cost the worker most, so they are read only while their panel is visible.
// The list is not updated while the pointer or the focus is on one of its links.
async function readPages() {
  const panel = byId("pages");
  const held = () => frozen || (pages && panel.querySelector("a:hover, a:focus-visible"));
  if (!access?.read || state() === "down" || held() || (pages && !pagesVisible)) return;
  try {
    const answer = await call("pages");
    if (held()) return;
    pages = answer.pages;
    showPages(pages, view);
  } catch (error) {
    pages = null;
    show(panel, empty(`${error.message}.`));
  }
}

async function repeat(read, seconds) {
  for (;;) {
    if (!document.hidden && !frozen) await read();
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  }
}

function onSubmit(id, act) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act(event.target.elements);
  });
}

onSubmit("sign-in", async ({ token }) => {
  setToken(token.value);
  token.value = "";
  try {
    await readAccess();
    show(byId("sign-in-error"), access.read ? "" : "That is not this worker's token.");
  } catch (error) {
    show(byId("sign-in-error"), `${error.message}.`);
  }
});

onSubmit("explain", async ({ url, job }) => {
  const box = byId("explanation");
  const requestNumber = ++latestExplain;
  show(box, el("p", { class: "muted" }, "Asking the worker that owns it…"));
  const answer = await call("explain", { job: job.value, url: url.value }).then(explanation, (error) =>
    el("p", { class: "bad" }, `${error.message}.`),
  );
  if (requestNumber === latestExplain) show(box, answer);
});

onSubmit("block", async ({ domain }) => {
  if (await runCommand("block", domain.value.trim(), view, redraw)) domain.value = "";
});

document.addEventListener("click", (event) => {
  const { command, subject, expand } = event.target.closest("button")?.dataset ?? {};
  if (command) runCommand(command, subject, view, redraw);
  if (expand) {
    if (!view.expanded.delete(expand)) view.expanded.add(expand);
    redraw();
  }
});

byId("freeze").addEventListener("click", () => {
  frozen = !frozen;
  show(byId("freeze"), frozen ? "Go live" : "Freeze view");
  setState(frozen ? "frozen" : "loading");
});

byId("read-only").title = READ_ONLY;
new IntersectionObserver((entries) => (pagesVisible = entries.at(-1).isIntersecting)).observe(byId("latest"));
showFigures(null);
repeat(readCluster, 1);
repeat(readPages, 1);
