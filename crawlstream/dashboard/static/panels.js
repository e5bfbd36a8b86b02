// Turns the API's answers into the page.

import { byId, el, show } from "./dom.js";
import * as format from "./format.js";
import { action, bar, clip, empty, link, pill, shortened, table, toneOf } from "./parts.js";

const MOST_BARS = 6;
const STATE_TONES = { running: "info", paused: "warn", finished: "good", revisiting: "good" };
const TROUBLE_TONES = { down: "bad", refusing: "warn", failing: "warn" };
const URL_TONES = { fetched: "good", queued: "info", unfetched: "warn" };
const STATUS_NAMES = {
  200: "OK",
  204: "No content",
  206: "Partial",
  301: "Moved",
  302: "Found",
  303: "See other",
  304: "Not modified",
  307: "Redirect",
  308: "Moved",
  400: "Bad request",
  401: "Unauthorized",
  403: "Forbidden",
  404: "Not found",
  408: "Timeout",
  410: "Gone",
  429: "Too many",
  500: "Server error",
  502: "Bad gateway",
  503: "Unavailable",
  504: "Gateway timeout",
};

const exact = (number) => el("span", { title: format.whole(number) }, format.count(number));
const firstOf = (shown, all) => (shown < all ? `${shown} of ${format.whole(all)}` : "");

export function showFigures(cluster) {
  const figure = (label, value, note) =>
    el(
      "div",
      {},
      el("dt", {}, label),
      el("dd", {}, el("b", {}, cluster ? value() : "–"), el("small", {}, cluster ? note() : "\u00a0")),
    );
  const { totals, rate, jobs } = cluster ?? {};
  const running = () => jobs.filter((job) => job.state === "running").length;
  const latest = rate?.values.at(-1);
  show(
    byId("figures"),
    figure(
      "Pages a second",
      () => (latest === null ? "–" : format.rate(latest)),
      () => `${format.counted(running(), "job")} running`,
    ),
    figure(
      "Pages",
      () => exact(totals.pages),
      () => `${format.part(totals.error_pages, totals.pages)} errors`,
    ),
    figure(
      "Pending",
      () => exact(totals.pending),
      () => "queued or in flight",
    ),
    figure(
      "Unfetched",
      () => exact(totals.unfetched),
      () => `${format.part(totals.unfetched, totals.pages + totals.unfetched)} of outcomes`,
    ),
  );
}

export function showCluster(cluster, view) {
  const { totals, jobs, blocks } = cluster;
  showFigures(cluster);
  show(byId("prefix"), "prefix ", el("code", {}, cluster.prefix));
  show(byId("statuses"), statusBars(cluster.statuses, totals.pages, view));
  show(byId("reasons"), bars("reasons", cluster.reasons, clip, () => "", view) ?? empty("No URL has gone unfetched."));
  show(
    byId("jobs"),
    jobs.length
      ? jobTable(jobs, view)
      : empty("No jobs yet. Start one with ", el("code", {}, "crawlstream submit URL"), "."),
  );
  show(byId("jobs-note"), firstOf(jobs.length, totals.jobs));
  show(byId("busiest"), cluster.busiest.length ? busiest(cluster.busiest, view) : empty("No URL is queued."));
  show(byId("sickest"), cluster.sickest.length ? sickest(cluster.sickest, view) : empty("No host is in trouble."));
  show(byId("workers"), workers(cluster));
  show(byId("workers-note"), format.counted(cluster.partitions, "partition"));
  show(byId("blocks"), blocks.length ? blockList(blocks, view) : empty("No domain is blocked."));
  show(byId("blocks-note"), firstOf(blocks.length, totals.blocks));
  jobChoices(byId("explain").elements.job, jobs);
}

function bars(name, counts, label, tone, view) {
  const all = Object.entries(counts).sort((a, b) => b[1] - a[1]);
  if (!all.length) return null;
  const row = ([key, count]) =>
    el("li", { "data-key": key }, label(key), bar(count / all[0][1], tone(key)), exact(count));
  const [shown, more] = shortened(view, name, all, MOST_BARS);
  return [el("ul", { class: "bars" }, shown.map(row)), more];
}

function statusBars(statuses, pages, view) {
  const uncounted = pages - Object.values(statuses).reduce((sum, count) => sum + count, 0); // by an older release
  const label = (code) => el("span", { class: "clip" }, code, " ", el("span", { class: "muted" }, STATUS_NAMES[code]));
  const counts = uncounted > 0 ? { ...statuses, "Not counted": uncounted } : statuses;
  return bars("statuses", counts, label, toneOf, view) ?? empty("No page yet.");
}

function stateOf(job) {
  if (job.state !== "finished") return job.state;
  if (job.scheduled) return "revisiting";
  return job.run ? "finished" : "no seeds";
}

function jobTable(jobs, view) {
  const progress = (job) =>
    el(
      "div",
      { class: "progress" },
      bar(job.progress, STATE_TONES[stateOf(job)]),
      el("span", { class: "number" }, format.percent(job.progress)),
    );
  const actions = (job) =>
    ["running", "paused", "revisiting"].includes(stateOf(job)) && [
      action(view, job.state === "paused" ? "resume" : "pause", job.job, "switch"),
      action(view, "cancel", job.job),
    ];
  const columns = [
    ["Job", "", (job) => clip(job.job, "name")],
    ["State", "w-l", (job) => pill(stateOf(job), STATE_TONES[stateOf(job)])],
    ["Progress", "w-bar", progress],
    ["Pages/s", "number w-m extra", (job) => (job.rate ? format.rate(job.rate) : el("span", { class: "muted" }, "–"))],
    ["Pages", "number w-m", (job) => exact(job.pages)],
    ["Pending", "number w-m", (job) => exact(job.pending)],
    ["Errors", "number w-m extra", (job) => exact(job.error_pages)],
    ["Unfetched", "number w-m", (job) => exact(job.unfetched)],
    ["", "actions", actions],
  ];
  return table(columns, shortened(view, "jobs", jobs, 10), (job) => job.job);
}

function hostTable(name, hosts, view, middle) {
  const columns = [
    ["Domain", "", (host) => [clip(host.domain, "name"), clip(host.job, "below")]],
    ...middle,
    ["To drain", "number w-s", (host) => format.duration(host.drain_seconds)],
    ["", "actions", (host) => action(view, "block", host.domain)],
  ];
  return table(columns, shortened(view, name, hosts, 5), (host) => `${host.domain} ${host.job}`);
}

const busiest = (hosts, view) =>
  hostTable("busiest", hosts, view, [
    ["Queued", "number w-m", (host) => exact(host.queued)],
    ["Delay", "number w-s wide-only", (host) => format.duration(host.delay)],
  ]);

const sickest = (hosts, view) =>
  hostTable("sickest", hosts, view, [
    ["Trouble", "w-m", (host) => pill(host.trouble, TROUBLE_TONES[host.trouble])],
    ["Success", "number w-s wide-only", (host) => format.percent(host.success)],
    ["Latency", "number w-s wide-only", (host) => (host.latency ? format.duration(host.latency) : "–")],
  ]);

function workers({ workers: all, partitions, rebalancing }) {
  const owned = (worker) =>
    el(
      "span",
      { class: "partitions" },
      el("i", { class: "unseen" }, "Partitions"),
      worker.partitions.map((number) => el("span", {}, String(number))),
    );
  const row = (worker) =>
    el(
      "li",
      { "data-key": worker.name },
      el("div", { class: "pair" }, clip(worker.name, "name"), clip(worker.address, "muted")),
      worker.spare ? pill("spare") : owned(worker),
    );
  const unowned = partitions - all.reduce((sum, worker) => sum + worker.partitions.length, 0);
  return [
    all.length ? el("ul", { class: "rows" }, all.map(row)) : empty("No worker has joined the group."),
    rebalancing && el("p", { class: "muted" }, "Partitions are being handed out anew."),
    !rebalancing &&
      unowned > 0 &&
      el("p", { class: "bad" }, `${format.counted(unowned, "partition")} without a worker.`),
  ];
}

function blockList(blocks, view) {
  const row = ({ domain, since }) =>
    el(
      "li",
      { "data-key": domain, title: `Since ${format.date(since)}` },
      el("span", { class: "clip name" }, domain),
      action(view, "unblock", domain),
    );
  return el("ul", { class: "rows" }, blocks.map(row));
}

function jobChoices(select, jobs) {
  if (document.activeElement === select) return; // its list may be open
  const chosen = select.value;
  show(
    select,
    jobs.length
      ? jobs.map(({ job }) => el("option", { value: job, "data-key": job }, job))
      : el("option", { value: "" }, "No job"),
  );
  if (jobs.some(({ job }) => job === chosen)) select.value = chosen;
}

export function showPages(pages, view) {
  const columns = [
    ["Status", "", (page) => pill(String(page.status), toneOf(page.status))],
    ["Page", "", (page) => [page.title && clip(page.title, "name"), link(page.url, "below")]],
    ["Job", "job extra", (page) => clip(page.job, "muted")],
    ["Size", "number w-s wide-only", (page) => format.size(page.body_bytes)],
    ["Took", "number w-s wide-only", (page) => format.duration(page.elapsed_ms / 1000)],
    [
      "At",
      "number w-s",
      (page) => el("span", { class: "muted", title: format.date(page.fetched_at) }, format.clock(page.fetched_at)),
    ],
  ];
  show(
    byId("pages"),
    pages.length ? table(columns, shortened(view, "pages", pages, 10), (page) => page.id) : empty("No page yet."),
  );
}

export function explanation(answer) {
  const rows = [
    ["URL", link(answer.url)],
    ["State", [pill(answer.state.replaceAll("_", " "), URL_TONES[answer.state]), " ", answer.reason]],
    ["Status", answer.status],
    ["Why", answer.detail],
    ["When", answer.at && format.date(answer.at)],
    [answer.state === "queued" ? "Not before" : "Next visit", answer.next_at && format.date(answer.next_at)],
    ["Depth", answer.depth === 0 && !answer.parent ? "0, a seed" : answer.depth],
    ...answer.path.map((url, index) => [index ? "Came from" : "Found on", link(url)]),
  ];
  return el(
    "dl",
    {},
    rows.filter(([, value]) => value !== null).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );
}
