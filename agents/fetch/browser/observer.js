// Runs in a world of its own: it shares the page's DOM, but the page's scripts cannot reach or change it.
globalThis.observer = (() => {
  const served = location.href.split("#")[0];
  let redirectUrl = null;

  // Stopping it here, and not at its request, lets the rest of the page load.
  globalThis.navigation?.addEventListener("navigate", event => {
    if (event.destination.sameDocument) return;
    event.preventDefault();
    const { url } = event.destination;
    if (!event.formData && event.downloadRequest === null && /^https?:/.test(url)) redirectUrl = url.slice(0, 65536);
  });

  function roots() {
    const found = [document];
    for (const root of found) {
      for (const element of root.querySelectorAll("*")) if (element.shadowRoot) found.push(element.shadowRoot);
    }
    return found;
  }

  function textLength(root) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    let length = 0;
    for (let node; (node = walker.nextNode()); ) {
      if (!/^(script|style|noscript)$/.test(node.parentNode.localName)) length += node.data.trim().length;
    }
    return length;
  }

  function pageState(selector) {
    const all = roots(), sum = count => all.reduce((total, root) => total + count(root), 0);
    let matched;
    try {
      matched = !selector || all.some(root => root.querySelector(selector));
    } catch {
      matched = null;
    }
    return {
      loaded: document.readyState === "complete",
      matched,
      elements: sum(root => root.querySelectorAll("*").length),
      text: sum(textLength),
      redirectUrl,
      timers: !dispatchEvent(new Event("crawlstream-timers", { cancelable: true })),
    };
  }

  // As it is shown: a shadow tree stands in its host, and what is slotted stands in its slot.
  function childrenOf(node) {
    const unslotted = child => {
      if (!(child instanceof HTMLSlotElement) || child.getRootNode() === document) return [child];
      const assigned = child.assignedNodes();
      return (assigned.length ? assigned : [...child.childNodes]).flatMap(unslotted);
    };
    return [...(node.shadowRoot ?? node).childNodes].flatMap(unslotted);
  }

  function flatten(node, parent, inert) {
    const copy = parent.appendChild(inert.importNode(node, node instanceof HTMLTemplateElement));
    for (const child of childrenOf(node)) flatten(child, copy, inert);
  }

  function snapshot(limit) {
    if (!/^https?:/.test(served) || !document.documentElement) return null;
    if (document.contentType !== "text/html" && document.querySelector("parsererror")) return null;
    // Nothing runs or loads in a document that has no window.
    const inert = document.implementation.createHTMLDocument();
    const holder = inert.createDocumentFragment();
    globalThis.actions?.takeStock();
    const withLostRows = globalThis.rows?.whole();
    if (withLostRows) holder.append(withLostRows);
    else if (roots().length > 1) flatten(document.documentElement, holder, inert);
    else holder.append(inert.importNode(document.documentElement, true));
    const root = holder.firstChild;

    for (const each of root.querySelectorAll("noscript")) each.remove();
    for (const each of root.querySelectorAll("meta[charset]")) each.setAttribute("charset", "utf-8");
    for (const each of root.querySelectorAll("meta[http-equiv=content-type i]")) {
      each.setAttribute("content", "text/html; charset=utf-8");
    }
    if (location.href.split("#")[0] !== served) {  // links are relative to where the page has moved itself
      const base = root.querySelector("base[href]") ?? inert.createElement("base");
      base.setAttribute("href", document.baseURI);
      (root.querySelector("head") ?? root).prepend(base);
    }
    const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
    return {
      html: (doctype + root.outerHTML).slice(0, limit + 1).toWellFormed(),
      redirectUrl,
      refresh: root.querySelector("meta[http-equiv=refresh i]")?.getAttribute("content")?.slice(0, 65536) ?? null,
      base: document.baseURI.slice(0, 65536),
    };
  }

  return {
    // Work that is queued for the next frame, or in small tasks, goes first.
    pageState: selector =>
      new Promise(resolve => requestIdleCallback(resolve, { timeout: 250 })).then(() => pageState(selector)),
    snapshot,
    roots,
    childrenOf,
  };
})();
