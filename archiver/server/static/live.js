// Keeps a page up to date for as long as the server marks it with `data-live`. It asks for the page
// again and changes only what differs, so the focus, a selection and typed text all stay.
const main = document.querySelector("main");
const INTERVAL = 2000;

// A node is kept if the new page has one with the same key. A link or a form is known by where it
// leads, so that what has the focus never turns into something else.
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const names = ["id", "data-key", "href", "action", "formaction", "name"];
  return `${node.nodeName} ${names.map((name) => node.getAttribute(name)).find(Boolean) ?? node.classList[0]}`;
}

function update(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // the reader opens and closes
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const spare = new Map();
  for (const child of old.childNodes) {
    if (child.matches?.("[data-keep]")) continue;
    if (!spare.has(keyOf(child))) spare.set(keyOf(child), []);
    spare.get(keyOf(child)).push(child);
  }
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const child of [...spare.values()].flat()) child.remove();
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    while (next?.matches?.("[data-keep]")) next = next.nextSibling;
    if (kept) update(kept, child);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

// Another turn would cut off a page that is slow to come, and lose the message on it.
function leave() {
  main.removeAttribute("data-live");
  location.reload();
}

async function refresh() {
  // The server may be restarting, so a failure only waits for the next turn.
  const asking = { headers: { Accept: "text/html" } };
  const response = document.hidden ? null : await fetch(location.href, asking).catch(() => null);
  if (response?.redirected) return leave();
  if (response && response.status < 500) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.querySelector("main#main");
    if (!fresh) return leave(); // a missing page has been captured, and is replayed
    const focused = document.activeElement;
    update(main, fresh);
    document.title = page.title;
    if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  }
}

function keepRefreshing() {
  if (!main.hasAttribute("data-live")) return;
  setTimeout(() => refresh().finally(keepRefreshing), Number(main.dataset.live) || INTERVAL);
}

keepRefreshing();
