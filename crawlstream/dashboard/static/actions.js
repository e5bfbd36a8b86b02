// Sends a command such as pause to the API, and shows the result. One that cannot be undone is confirmed first.

import { call } from "./api.js";
import { byId, el, show } from "./dom.js";

const NOTICE_SECONDS = 7;
const CONFIRMATIONS = {
  cancel: ["Cancel job", "Its queued URLs become unfetched, and it cannot be resumed."],
  block: ["Block domain", "Every job stops requesting it and its subdomains, and their queued URLs become unfetched."],
};
const OUTCOMES = {
  pause: ({ job, changed }) => (changed ? `Paused ${job}.` : `${job} is already paused.`),
  resume: ({ job, changed }) => (changed ? `Resumed ${job}.` : `${job} is not paused.`),
  cancel: ({ job, changed }) => (changed ? `Cancelled ${job}.` : `${job} is already cancelled.`),
  block: ({ domain, changed }) => (changed ? `Blocked ${domain}.` : `${domain} is already blocked.`),
  unblock: ({ domain, blocked_parent: parent }) =>
    parent
      ? `${domain} has no block of its own now, but ${parent} still blocks it.`
      : `Unblocked ${domain}. “crawlstream retry JOB --reason blocked” queues the URLs that were turned away.`,
};
export const READ_ONLY =
  "This worker listens beyond loopback and has no token, so it takes no changes. Set CRAWLSTREAM_HTTP_TOKEN.";

let noticeTimer;

function notify(text, tone = "") {
  byId("notice").replaceChildren(el("div", { class: tone }, text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => show(byId("notice")), NOTICE_SECONDS * 1000);
}

function confirmed(command, subject) {
  const dialog = byId("confirm");
  const [verb, text] = CONFIRMATIONS[command];
  show(byId("confirm-title"), `${verb} `, el("bdi", {}, subject), "?");
  show(byId("confirm-text"), text);
  show(byId("confirm-yes"), verb);
  byId("confirm-yes").onclick = () => dialog.close("yes");
  byId("confirm-no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

// Returns whether the worker accepted the command.
export async function runCommand(command, subject, view, redraw) {
  const key = `${command} ${subject}`;
  if (!view.mayChange) {
    notify(READ_ONLY, "bad");
    return false;
  }
  if (view.busy.has(key)) return false;
  if (command in CONFIRMATIONS && !(await confirmed(command, subject))) return false;
  view.busy.add(key);
  redraw();
  try {
    const body = command.endsWith("block") ? { domain: subject } : { job: subject };
    const answer = await call(command, body);
    notify(OUTCOMES[command](answer));
    return true;
  } catch (error) {
    notify(`${error.message}.`, "bad");
    return false;
  } finally {
    view.busy.delete(key);
    redraw();
  }
}
