// Keeps navigation in the archive, and tells the page around the frame (frame.js) about it.

const isMain = window === top[0]; // the frame under the banner, and no frame inside that
const tell = (message) => top.postMessage({ archiver: message }, "*");

// The numbers that lead from the tab down to a frame.
function pathTo(frame) {
  if (frame === top[0]) return [0];
  const above = frame.parent;
  let index = 0;
  while (index < above.length && above[index] !== frame) index += 1;
  return [...pathTo(above), index];
}

function frameNamed(name, within = top[0]) {
  try {
    if (within[name]?.window === within[name] && within[name]) return within[name];
  } catch {
    // A frame of another origin has no child of that name.
  }
  for (let index = 0; index < within.length; index += 1) {
    const found = frameNamed(name, within[index]);
    if (found) return found;
  }
  return null;
}

// The frame that a link's target means, or null for a new tab.
function frameFor(target) {
  const keyword = target.toLowerCase();
  if (!target || keyword === "_self" || target === window.name) return window;
  if (keyword === "_top") return top[0];
  if (keyword === "_parent") return isMain ? window : parent;
  return keyword === "_blank" ? null : frameNamed(target);
}

// A sandbox lets a frame navigate only itself and what it holds, so the tab does the rest.
function send(frame, value) {
  const url = new NativeURL(served(value), document.baseURI).href;
  if (frame === window) location.assign(url);
  else tell(frame ? { go: url, path: pathTo(frame) } : { open: url });
}

// Calls back after the page's own listeners, unless one of them has cancelled the event.
function byDefault(type, act) {
  addEventListener(type, (event) => {
    const done = new AbortController();
    const last = (seen) => {
      if (seen !== event || !(event.cancelBubble || event.currentTarget === window)) return;
      done.abort();
      if (!event.defaultPrevented) act(event);
    };
    for (const node of event.composedPath()) node.addEventListener(type, last, { signal: done.signal });
    setTimeout(() => done.abort());
  }, true);
}

const meansTheTab = (target) => /^_(top|parent)$/i.test(target);
const baseTarget = () => document.querySelector("base[target]")?.target ?? "";

function followLink(event) {
  const link = event.composedPath().find((node) => node.matches?.("a[href], area[href]"));
  if (!link || event.button > 1 || link.hasAttribute("download")) return;
  const url = NativeURL.parse(served(link.getAttribute("href")), document.baseURI);
  if (!url || !isServed(url)) return;
  const inNewTab = event.button === 1 || event.ctrlKey || event.metaKey || event.shiftKey;
  const target = link.getAttribute("target") ?? baseTarget();
  const frame = inNewTab ? null : frameFor(target);
  if (frame === window && !meansTheTab(target)) return;
  event.preventDefault();
  send(frame, url);
}

// True if it has sent the form to another frame or tab.
function sendForm(form, button) {
  const given = (name) => button?.getAttribute(`form${name}`) ?? form.getAttribute(name);
  const target = given("target") ?? baseTarget();
  const frame = frameFor(target);
  if (frame === window ? !meansTheTab(target) : frame !== top[0] && frame?.parent === window) return false;
  if (frame === window || /post|dialog/i.test(given("method"))) {
    form.setAttribute("target", "_self"); // a body cannot be handed on, so the answer shows here
    button?.removeAttribute("formtarget");
    return false;
  }
  const url = new NativeURL(served(given("action") ?? ""), document.baseURI);
  url.search = new URLSearchParams(new FormData(form, button));
  send(frame, url);
  return true;
}

function keepNavigationInside() {
  byDefault("click", followLink);
  byDefault("auxclick", followLink);
  byDefault("submit", (event) => sendForm(event.target, event.submitter) && event.preventDefault());
  changeMethod(HTMLFormElement.prototype, "submit", (call, _, form) => {
    if (!sendForm(form, null)) call();
  });
  changeMethod(window, "open", (call, [url, target]) => {
    const frame = frameFor(target || "_blank");
    if (url) send(frame, url);
    return frame;
  });
  for (const name of ["pushState", "replaceState"]) changeArgument(History.prototype, name, 2, served);

  // `location` cannot be changed, but a navigation that it starts can be called off.
  window.navigation?.addEventListener("navigate", (event) => {
    const asked = event.destination.url;
    const url = served(asked);
    if (url === asked) {
      const leaves = !event.destination.sameDocument && event.downloadRequest === null;
      if (isMain && leaves) tell({ leaving: url });
    } else if (event.cancelable) {
      event.preventDefault();
      // A page that insists on HTTPS would otherwise reload for ever.
      if (url === location.href && asked.startsWith(`https://${ownName}`)) return;
      setTimeout(() => location[event.navigationType === "replace" ? "replace" : "assign"](url));
    }
  });
}

// The page was not in a frame then. No script can change `top`, but `parent` can be hidden.
function seemUnframed() {
  window.parent = window;
  // OWASP's widely copied guard against framing hides the page with this style, unless it is `top`.
  addEventListener("DOMContentLoaded", () => document.querySelector("style#antiClickjack")?.remove());
}

// `page` is the address at which the document was captured, whatever a router makes of it.
// `form` is given if it answers one, and names its capture, which the address does not.
function reportAddress(page, refused, form) {
  let last;
  const report = () => {
    const message = { at: location.href, title: document.title, page, refused, form };
    if (last !== (last = JSON.stringify(message))) tell(message);
  };
  for (const name of ["pushState", "replaceState"]) {
    changeMethod(History.prototype, name, (call, values) => {
      call(...values);
      report();
    });
  }
  for (const type of ["popstate", "hashchange"]) addEventListener(type, report);
  addEventListener("pagehide", () => tell({ unloaded: true }));
  addEventListener("pageshow", () => {
    last = null;
    report();
  });
  addEventListener("DOMContentLoaded", () => {
    const changes = { subtree: true, childList: true, characterData: true };
    if (document.head) new MutationObserver(report).observe(document.head, changes);
    report();
  });
  report();
}
