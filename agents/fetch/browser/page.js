// Runs among the page's own scripts, before them. Nothing here is relied on for safety.
(() => {
  const LONGEST_TIMER = 2000;
  const pending = new Map(); // for each timeout the step that led to it, and for an interval null
  let step = 0; // of scrolling and clicking
  let inherited = null; // the step of the timer that has just run: a clock's next tick is no effect of a later step
  const later = setTimeout.bind(window);

  for (const [set, clear] of [["setTimeout", "clearTimeout"], ["setInterval", "clearInterval"]]) {
    const start = window[set].bind(window), stop = window[clear].bind(window);
    window[set] = (action, delay, ...rest) => {
      if (delay > LONGEST_TIMER) return start(action, delay, ...rest);
      const run = typeof action === "function" ? action : () => (0, eval)(String(action));
      const cause = inherited ?? step;
      const id = start(function () {
        if (set === "setTimeout") pending.delete(id);
        if (step) {
          inherited = cause;
          later(() => (inherited = null)); // after the promises that it resolves
        }
        run.apply(this, rest);
      }, delay);
      pending.set(id, set === "setTimeout" ? cause : null);
      return id;
    };
    window[clear] = id => {
      pending.delete(id);
      stop(id);
    };
  }
  // How observer.js asks, from its own world, whether a timer is pending.
  addEventListener("crawlstream-timers", event => pending.size && event.preventDefault());
  // And how actions.js asks about the timers of its last step.
  addEventListener("crawlstream-step", () => step++);
  addEventListener("crawlstream-step-timers", event => [...pending.values()].includes(step) && event.preventDefault());
  for (const type of ["scroll", "pointerdown"]) addEventListener(type, () => (inherited = null), true);

  const nothing = () => {};
  Object.assign(window, { alert: nothing, confirm: () => false, prompt: () => null, print: nothing, close: nothing });
  Object.assign(History.prototype, { back: nothing, forward: nothing, go: nothing });
  // Every message would travel to the driver, which all tabs share.
  for (const name of ["log", "debug", "info", "warn", "error", "trace", "dir", "table"]) console[name] = nothing;
  if (window.ServiceWorkerContainer) {
    ServiceWorkerContainer.prototype.register = () => Promise.reject(new DOMException("Blocked", "SecurityError"));
  }
})();
