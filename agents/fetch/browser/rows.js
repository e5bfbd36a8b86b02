// Keeps the rows that leave a page while it is scrolled or clicked. It runs in the world of observer.js.
//
// `sample` copies the page into a tree of items, and compares that with the last one from the root down. An element
// whose content has gone either holds the list, and is looked into, or was a row, and is kept in its parent's `lost`.
// Rows are told by content and place, never by identity: a virtual list may build them anew, or refill the same ones.
globalThis.rows = (() => {
  const NOT_CONTENT = /^(head|script|style|noscript|template)$/;
  const DOMINANT_SHARE = 0.6; // of the height of all its siblings
  const RETAINED_SHARE = 0.8; // of its leaves, for an element that has only grown
  const inert = document.implementation.createHTMLDocument();
  const keys = new Map();
  const mutations = new MutationObserver(() => (isStale = true));
  let isStale = true;
  let tree = null;
  let clicked = null; // the element, if the last step was a click

  const sum = (items, count) => items.reduce((total, item) => total + count(item), 0);
  const withContent = item => item.children.filter(child => child.kind && (child.key || child.holdsLost));

  // A number that equal content shares. No content is 0.
  function keyOf(content) {
    if (content && !keys.has(content)) keys.set(content, keys.size + 1);
    return keys.get(content) ?? 0;
  }

  // Places are measured within what scrolls, so that scrolling does not change them.
  const scrolledBy = scrollers => sum(scrollers, scroller => scroller.scrollTop);

  // An item has a `key` for its content, and counts its `leaves` (texts, links and images) and those `shown`. That of an
  // element also has its place, and a `kind` that the rows of one list share.
  function copyOf(node, parent, scrollers, offset) {
    const item = { copy: inert.importNode(node, node instanceof HTMLTemplateElement), children: [], lost: [], key: 0 };
    if (!(node instanceof Element)) {
      if (node instanceof Text && parent.isContent) item.key = keyOf(node.data.trim());
      const leaves = item.key ? 1 : 0;
      return Object.assign(item, { leaves, shown: parent.isShown ? leaves : 0, size: node.length ?? 0 });
    }
    const box = node.getBoundingClientRect();
    Object.assign(item, {
      node,
      scrollers,
      isContent: parent.isContent && !NOT_CONTENT.test(node.localName),
      isShown: box.width + box.height > 0,
      kind: [node.localName, node.getAttribute("class")?.replace(/\d+/g, ""), node.firstElementChild?.localName].join(),
      top: box.top + offset,
      height: box.height,
    });
    if (node !== document.scrollingElement && node.scrollHeight > node.clientHeight + 1 && actions.canScroll(node)) {
      scrollers = [...scrollers, node];
      offset += node.scrollTop;
    }
    if (node.shadowRoot) watch(node.shadowRoot);
    item.children = observer.childrenOf(node).map(child => copyOf(child, item, scrollers, offset));

    const inner = withContent(item).filter(child => child.isShown);
    if (!item.height && inner.length) { // its children are positioned, or it has no box
      item.top = inner.reduce((top, child) => Math.min(top, child.top), Infinity);
      item.height = inner.reduce((bottom, child) => Math.max(bottom, child.top + child.height), item.top) - item.top;
      item.isShown = true;
    }
    // Not an image's URL, which lazy loading replaces.
    const own = item.isContent && (node.localName === "img" ? "img" : node.getAttribute("href"));
    const parts = [own || "", ...item.children.map(child => child.key || "")].filter(Boolean);
    item.key = keyOf(parts.length ? `<${parts}` : "");
    item.leaves = (own ? 1 : 0) + sum(item.children, child => child.leaves);
    item.shown = sum(item.children, child => child.shown);
    item.size = 2 * node.localName.length + 5 + sum(item.children, child => child.size);
    return item;
  }

  function watch(root) {
    mutations.observe(root, { childList: true, characterData: true, subtree: true });
  }

  function isAboveView(item) {
    const innermost = item.scrollers.at(-1);
    const edge = innermost === document.scrollingElement ? 0 : innermost.getBoundingClientRect().top;
    return item.isShown && item.top + item.height - scrolledBy(item.scrollers) <= edge + 1;
  }

  const isInPlace = (old, now) => Math.abs(old.top - now.top) <= Math.max(1, old.height / 2);
  const isPinned = item => /fixed|sticky/.test(getComputedStyle(item.node).position); // as a table's header may be
  const leavesOf = item => (item.kind ? item.children.flatMap(leavesOf) : [item.key].filter(Boolean));

  function hasGrown(old, now) {
    if (now.leaves <= old.leaves) return false;
    const present = new Set(leavesOf(now));
    const before = new Set(leavesOf(old));
    return sum([...before], key => present.has(key)) >= RETAINED_SHARE * before.size;
  }

  // Maps each old child to a new one with the same content. New rows come in below, so one there that equals a row
  // which has scrolled away is another row.
  function findUnchanged(before, after) {
    const free = Map.groupBy(after, child => child.key);
    const pairs = new Map();
    for (const fits of [isInPlace, (old, now) => !isAboveView(old) || isAboveView(now) || isPinned(now)]) {
      for (const old of before.filter(child => !pairs.has(child))) {
        const candidates = free.get(old.key) ?? [];
        const index = candidates.findIndex(now => fits(old, now));
        if (index >= 0) pairs.set(old, candidates.splice(index, 1)[0]);
      }
    }
    return pairs;
  }

  // The same element, or one that was built in its stead.
  function successorOf(child, old, free) {
    const same = free.find(now => now.node === child.node);
    const built = free.filter(now => now.node.localName === child.node.localName && !old.elements.has(now.node));
    return same ?? built.find(now => now.kind === child.kind) ?? built[0];
  }

  // Whether the element was changed within, as opposed to being a row that has left.
  function isUpdated(child, successor, siblings, gone) {
    const isDominant = child.height > DOMINANT_SHARE * sum(siblings, each => each.height);
    if (child.holdsLost || (isDominant && withContent(child).length)) return true;
    if (!successor.key) return false;
    const isAlone = sum(gone, each => each.kind === child.kind && !each.holdsLost) === 1;
    if (isInPlace(child, successor)) return isAlone || !clicked || hasGrown(child, successor);
    if (isAboveView(child)) return isAlone && isPinned(successor);
    return isAlone || hasGrown(child, successor);
  }

  // Not a spinner, a placeholder or the button.
  function isWorthKeeping(child, siblings, gone) {
    if (child.holdsLost || isAboveView(child)) return true;
    if (gone.length > 2 && gone.every(each => each.key === child.key)) return false;
    if (clicked) return child.leaves > 2 || !holds(child, clicked);
    return sum(siblings, each => each.kind === child.kind) > 2;
  }

  const holds = (item, element) => item.node === element || item.children.some(child => holds(child, element));

  function compare(old, now) {
    if (old.key === now.key && !old.holdsLost && (!hasMoved(old, now) || isPinned(now))) return;
    const before = withContent(old);
    const unchanged = findUnchanged(before, withContent(now));
    const taken = new Set(unchanged.values());
    const gone = before.filter(child => !unchanged.has(child));
    let free = now.children.filter(child => child.kind && !taken.has(child));
    const left = [];
    old.elements = new Set(old.children.map(child => child.node));
    unchanged.forEach((successor, child) => compare(child, successor));
    for (const child of gone) {
      const successor = successorOf(child, old, free);
      if (successor && isUpdated(child, successor, before, gone)) {
        free = free.filter(each => each !== successor);
        compare(child, successor);
      } else if (isWorthKeeping(child, before, gone)) {
        left.push(child);
      }
    }
    // A row that has come back, as when the last page leads to the first, is already there.
    const kept = Map.groupBy(old.lost, row => row.key);
    const repeats = new Set(free.filter(child => kept.get(child.key)?.some(row => isInPlace(row, child))));
    now.children = now.children.filter(child => !repeats.has(child));
    now.lost = [...old.lost, ...left.sort(byPlace)];
    now.holdsLost = now.lost.length > 0 || now.children.some(child => child.holdsLost);
  }

  // Rows that are all alike can be replaced with no change of content.
  function hasMoved(old, now) {
    const after = withContent(now);
    const stays = (child, index) => after[index] && isInPlace(child, after[index]) && !hasMoved(child, after[index]);
    return !withContent(old).every(stays);
  }

  const byPlace = (a, b) => a.top - b.top;

  function total(item, name) {
    return item.holdsLost ? sum([...item.children, ...item.lost], child => total(child, name)) : item[name];
  }

  // `lastClicked` is null unless the last step was a click. `content` grows when the page gains something.
  function sample(lastClicked) {
    clicked = lastClicked;
    if (mutations.takeRecords().length || isStale || clicked) {
      isStale = false;
      watch(document);
      const page = document.scrollingElement ?? document.documentElement;
      const now = copyOf(document.documentElement, { isContent: true }, [page], page.scrollTop);
      if (tree) compare(tree, now);
      tree = now;
    }
    return { content: total(tree, "leaves") + total(tree, "shown"), size: total(tree, "size") };
  }

  function build(item) {
    const element = item.copy.cloneNode(true);
    for (const child of item.lost.length ? withLost(item) : item.children) element.appendChild(build(child));
    return element;
  }

  // Refilled rows stand in any order, so those that are shown are sorted too.
  function withLost(item) {
    const isRow = child => child.kind && child.key && child.isShown && child.top >= item.lost[0].top - 1;
    const rest = item.children.filter(child => !isRow(child));
    const first = item.children.findIndex(isRow);
    const at = first < 0 ? rest.length : first;
    return [...rest.slice(0, at), ...item.lost, ...item.children.filter(isRow).sort(byPlace), ...rest.slice(at)];
  }

  // The page's root with its lost rows, or null if it has lost none.
  const whole = () => (tree?.holdsLost ? build(tree) : null);

  return { sample, whole };
})();
