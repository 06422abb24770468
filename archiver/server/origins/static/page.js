// What runs first in an archived page. It is there to make the page work, and guards nothing.

const ours = document.currentScript;
const given = { ...ours.dataset };
if (ours.previousElementSibling?.type === "importmap") ours.previousElementSibling.remove();
ours.remove();

if (top === window) {
  // Over plain HTTP the server cannot tell a tab from a frame.
  stop();
  location.replace(`${OWN}tab${location.pathname}${location.search}${location.hash}`);
  return;
}

const PREPARED = Symbol.for("archiver.shift");
if (window[PREPARED] !== undefined) return; // its parent has seen to it

function inheritedShift() {
  try {
    return parent[PREPARED] ?? 0;
  } catch {
    return 0;
  }
}
const shift = given.time ? Number(given.time) - Date.now() : inheritedShift();

function prepare(scope) {
  Object.defineProperty(scope, PREPARED, { value: shift });
  setClock(scope, shift);
  redirectRequests(scope, shift);
  redirectElements(scope);
  keepCookies(scope);
  // An empty frame that a script fills gets nothing from the server.
  const prepareEmpty = (inner, frame) => {
    try {
      const child = inner?.defaultView ?? inner;
      const loads = frame.hasAttribute("srcdoc") || /^(https?|blob):/.test(frame.src);
      if (child && !loads && child[PREPARED] === undefined) prepare(child);
    } catch {
      // It is of another origin.
    }
    return inner;
  };
  for (const name of ["contentWindow", "contentDocument"]) {
    changeProperty(scope.HTMLIFrameElement.prototype, name, { get: prepareEmpty });
  }
}

const route = /[?&]__archiver_page=([^&#]*)/;
const page = route.test(location.search)
  ? ownOrigin + decodeURIComponent(route.exec(location.search)[1])
  : location.href.split("#")[0];
if (route.test(location.search)) history.replaceState(history.state, "", location.href.replace(route, ""));

prepare(window);
keepNavigationInside();
placePdfs(given.pdf);
if (!isMain) return;
seemUnframed();
reportAddress(page, "refused" in given, given.form && `${given.form},${given.time ?? ""}`);
if (!hasStorage()) tell({ storageDenied: true });
