// Runs before a page's own scripts, in a world that they cannot reach. It keeps the page where it
// is, says whether it is quiet, and scrolls it.
(channel) => {
  const MAX_NOTES = 1000;
  const refused = []; // [what, method, URL]
  const refuse = (what, method, url) =>
    refused.length < MAX_NOTES && refused.push([what, method, url.slice(0, 8193)]);
  globalThis.refused = refused;
  let isLeaving = false;
  let wantsReload = false;
  if (window === top) window.name = ""; // it would outlive the tab's last page

  // Once a navigation starts, the browser stops reading the page, so it is cancelled before that.
  window.navigation?.addEventListener("navigate", (event) => {
    if (event.destination.sameDocument || isLeaving) return;
    const url = event.destination.url;
    const source = event.sourceElement;
    if (event.formData || source instanceof HTMLFormElement || source?.form)
      refuse("form", event.formData ? "POST" : "GET", url);
    else if (window === top && url === location.href) wantsReload = true;
    else if (event.downloadRequest !== null || window === top) refuse("navigation", "GET", url);
    else return;
    event.preventDefault();
  });
  const formProperty = (form, name) => Reflect.get(HTMLFormElement.prototype, name, form);
  const stopForm = (event) => {
    const [form] = event.composedPath();
    if (!(form instanceof HTMLFormElement) || event.defaultPrevented) return;
    const method = event.submitter?.formMethod || formProperty(form, "method");
    const action = formProperty(form, "action");
    if (method === "dialog" || !/^https?:/.test(action)) return;
    refuse("form", method.toUpperCase(), action);
    event.preventDefault();
  };
  // The page's own handlers come first, since an app deals with its forms by itself.
  const ifLast = (event) => (event.cancelBubble || event.currentTarget === window) && stopForm(event);
  const follow = (event) => {
    for (const node of event.composedPath())
      EventTarget.prototype.addEventListener.call(node, "submit", ifLast, { once: true });
  };
  addEventListener("submit", follow, true);
  addEventListener(`${channel}-submit`, stopForm, true);
  // What a page would send as it is closed is nothing that a reader saw.
  for (const name of ["beforeunload", "pagehide", "unload", "visibilitychange"])
    addEventListener(name, (event) => event.stopImmediatePropagation(), true);

  globalThis.leave = () => {
    isLeaving = true;
    location.replace("about:blank");
  };

  /** Calls `visit` with the document and with each shadow root in it. */
  globalThis.eachRoot = (visit) => {
    const roots = [document];
    for (const root of roots) {
      visit(root);
      const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
      for (let element; (element = walker.nextNode()); )
        if (element.shadowRoot instanceof ShadowRoot) roots.push(element.shadowRoot);
    }
  };

  const askWatcher = (holding) => {
    let answer = null;
    const take = (event) => (answer = event.detail);
    addEventListener(`${channel}-answer`, take, { once: true });
    dispatchEvent(new CustomEvent(channel, { detail: holding }));
    removeEventListener(`${channel}-answer`, take);
    return typeof answer === "string" && answer.length < 20000 ? answer : null;
  };

  // A list that is scrolled may drop its first rows, so links are kept as they leave.
  globalThis.departed = [];
  let changes = 0;
  let observer = null;
  const noteChanges = (records) => {
    changes++;
    if (!scrollers) return;
    for (const record of records)
      for (const node of record.removedNodes)
        if (node instanceof Element && departed.length < 20000) departed.push(node);
  };
  const observe = (root) => observer.observe(root, { childList: true, subtree: true });

  const within = (milliseconds, start) =>
    new Promise((resolve) => {
      start(() => resolve(true));
      setTimeout(() => resolve(false), milliseconds);
    });
  // A background task runs only when the page has no other.
  const untilIdle = () =>
    within(250, (then) => scheduler.postTask(then, { priority: "background" }));

  // Parts with `content-visibility: auto` load their pictures only when they are near.
  let skipsParts = false;
  addEventListener("contentvisibilityautostatechange", () => (skipsParts = true), true);

  globalThis.probe = async (holding) => {
    if (!observer) {
      observer = new MutationObserver(noteChanges);
      observe(document);
    }
    // Only this tells of a frame that is still to open and needs no request, as with `srcdoc`.
    const isLoaded = document.readyState === "complete";
    const isIdle =
      window !== top || (isLoaded && (askWatcher(holding) === null || (await untilIdle())));
    return {
      watched: askWatcher(holding),
      changes,
      elements: document.getElementsByTagName("*").length,
      isIdle,
      wantsReload,
      isParsed: document.readyState !== "loading",
      watchesScroll: skipsParts || document.querySelector("[onscroll]") !== null,
    };
  };

  globalThis.hold = (holding) => void askWatcher(holding);

  let scrollers = null; // each box that can be scrolled, and how far we have taken it
  globalThis.findScrollers = () => {
    scrollers ??= new Map();
    const add = (box) => scrollers.has(box) || scrollers.set(box, { top: 0, left: 0 });
    if (document.scrollingElement) add(document.scrollingElement);
    const scrolls = (overflow) => overflow === "auto" || overflow === "scroll";
    eachRoot((root) => {
      if (observer && root !== document) observe(root);
      for (const box of root.querySelectorAll(":has(*):not(a,span,pre,code,p,td,tr,svg *)")) {
        if (box.clientHeight < 20 || scrollers.size > 200) continue;
        const isTall = box.scrollHeight > box.clientHeight + 4;
        const isWide = box.scrollWidth > box.clientWidth + 4;
        if (!isTall && !isWide) continue;
        const style = getComputedStyle(box);
        if ((isTall && scrolls(style.overflowY)) || (isWide && scrolls(style.overflowX))) add(box);
      }
    });
  };

  /** Moves each box on by most of its size, and says whether any moved. */
  globalThis.scrollOn = () => {
    let moved = false;
    for (const [box, reached] of scrollers ?? []) {
      const { clientHeight, clientWidth } = box;
      const height = Math.min(clientHeight, innerHeight) * 0.95;
      const width = Math.min(clientWidth, innerWidth) * 0.95;
      const top = Math.min(reached.top + height, box.scrollHeight - clientHeight);
      const left = Math.min(reached.left + width, box.scrollWidth - clientWidth);
      if (top < reached.top + 1 && left < reached.left + 1) continue;
      Object.assign(reached, { top, left });
      box.scrollTo({ top, left, behavior: "instant" });
      moved = true;
    }
    return moved;
  };

  /** Lets the page draw, which is when it hears of a scroll. */
  globalThis.draw = async (holding) => {
    if (askWatcher(holding) === null) return;
    await within(3000, requestAnimationFrame);
    await untilIdle();
  };

  /** Lets the page run the timers that are due. */
  globalThis.catchUp = async (holding) => {
    if (askWatcher(holding) !== null) await untilIdle();
  };

  globalThis.scrollBack = () => {
    for (const box of scrollers?.keys() ?? []) box.scrollTo({ top: 0, left: 0, behavior: "instant" });
  };
};
