// Scrolls and clicks, a step at a time. It runs in the world of observer.js.
globalThis.actions = (() => {
  const STEP = 0.8; // of what is in view, so that a virtual list shows every row
  const NOT_TO_CLICK = ":disabled, [aria-disabled=true], [aria-expanded=true]";
  const clickedBefore = new WeakSet();
  const fruitful = new WeakSet(); // the page gained something by their last click
  let furthest = new WeakMap(); // for each scroller, since the page last gained something
  let mostContent = 0;
  let lastClicked = null;
  let fruitlessClicks = 0;
  let hasAnnouncedEnd = false;

  const matching = selector => observer.roots().flatMap(root => [...root.querySelectorAll(selector)]);

  function canScroll(element) {
    if (!element.clientHeight || /^(textarea|select)$/.test(element.localName)) return false;
    const { overflowY } = getComputedStyle(element);
    // Scrollbars that a script draws hide the browser's own. So does clipped text, but that is short.
    if (overflowY === "hidden") return element.clientHeight >= 100 && element.scrollHeight > 2 * element.clientHeight;
    return overflowY === "auto" || overflowY === "scroll";
  }

  // Whether it got further. A page may put the position back.
  function move(scroller) {
    const from = Math.max(scroller.scrollTop, furthest.get(scroller) ?? 0);
    scroller.scrollBy({ top: STEP * Math.min(scroller.clientHeight, innerHeight), behavior: "instant" });
    furthest.set(scroller, Math.max(from, scroller.scrollTop));
    return scroller.scrollTop > from;
  }

  function scroll() {
    const page = document.scrollingElement ?? document.documentElement;
    const overflowing = matching("*").filter(each => each !== page && each.scrollHeight > each.clientHeight + 1);
    const inner = overflowing.filter(canScroll);
    // A list may load only while its end is in view, so the page waits for it there.
    const reached = inner.filter(each => each.getBoundingClientRect().bottom <= innerHeight + 1);
    if ([reached, [page], inner].some(scrollers => scrollers.filter(move).length)) return true;
    if (hasAnnouncedEnd) return false;
    // A list that does not fill its window cannot be scrolled, but may wait for that event.
    hasAnnouncedEnd = true;
    document.dispatchEvent(new Event("scroll", { bubbles: true }));
    for (const each of matching("*").filter(canScroll)) each.dispatchEvent(new Event("scroll"));
    return true;
  }

  function click(selector) {
    const targets = matching(selector).filter(each => each.checkVisibility() && !each.matches(NOT_TO_CLICK));
    const target = targets.find(each => !clickedBefore.has(each)) ?? targets.find(each => fruitful.has(each));
    if (!target || fruitlessClicks >= targets.length) return false; // a button may be built anew after each click
    clickedBefore.add(target);
    fruitful.delete(target);
    fruitlessClicks++;
    lastClicked = target;
    // The page can tell these from a user's, and so may open no window and start no download for them.
    for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
      target.dispatchEvent(new PointerEvent(type, { bubbles: true, cancelable: true, composed: true, view: window }));
    }
    return true;
  }

  function takeStock() {
    const { content, size } = rows.sample(lastClicked);
    if (content > mostContent) {
      mostContent = content;
      furthest = new WeakMap();
      fruitlessClicks = 0;
      hasAnnouncedEnd = false;
      if (lastClicked) fruitful.add(lastClicked);
    }
    return size;
  }

  // Returns "acted", "idle" if there is nothing to do just now, "full", or "invalid" for the selector.
  function step({ scrolls, selector, maxSize }) {
    try {
      if (selector) document.querySelector(selector);
    } catch {
      return "invalid";
    }
    if (takeStock() > maxSize) return "full";
    dispatchEvent(new Event("crawlstream-step"));
    if (scrolls && scroll()) lastClicked = null;
    else if (!selector || !click(selector)) return "idle";
    return "acted";
  }

  const frame = () => new Promise(requestAnimationFrame);

  // A page hears of a scroll in the next frame, and often draws in the one after.
  async function hasTimers() {
    await frame();
    await frame();
    await new Promise(resolve => requestIdleCallback(resolve, { timeout: 50 }));
    return !dispatchEvent(new Event("crawlstream-step-timers", { cancelable: true }));
  }

  return { canScroll, step, hasTimers, takeStock };
})();
