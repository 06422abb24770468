// The page around an archived one. It keeps the address bar and the banner with the frame, and does
// for the frame what its sandbox forbids. Whatever the frame says may be a lie: all that it can ask
// for is another archived address.

const frame = document.getElementById("page");
const { suffix, start, plain, probe } = frame.dataset;
const pdfs = new Map();
const routes = new Map(); // for each address that a router made, the page that it was in
let shown = { at: new URL(start, location.href).href };
let leaving = null;

function archivedUrl(text) {
  const url = URL.parse(text);
  return url?.protocol === location.protocol && url.host.endsWith(`.${suffix}`) ? url : null;
}

const withoutHash = (url) => url.split("#")[0];
const setAddress = (address) => history.replaceState({ followed: true }, "", address);

async function follow(url, page, form = "") {
  const at = withoutHash(url.href);
  const known = at === shown.at && page === (shown.page ?? page) && form === (shown.form ?? "");
  shown = { at, page, form, hash: url.hash };
  if (known) return setAddress(location.pathname + location.search + url.hash);
  const answer = await fetch(`/frame/banner?${new URLSearchParams({ url: at, page, form })}`);
  const { address, banner } = await answer.json();
  if (at !== shown.at || page !== shown.page || form !== shown.form || !answer.ok) return;
  setAddress(address + shown.hash);
  showBanner(banner);
}

// A banner that the reader has closed stays so, unless it has something to warn of.
function showBanner(html) {
  const header = document.getElementById("banner");
  const part = (selector) => header.firstElementChild.shadowRoot.querySelector(selector);
  const closed = part(".close input").checked;
  header.setHTMLUnsafe(html);
  part(".close input").checked = closed && !part(".note");
}

function arrived(message, origin) {
  const url = archivedUrl(message.at);
  if (url?.origin !== origin) return;
  leaving = null;
  const at = withoutHash(url.href);
  if (message.refused && routes.has(at)) {
    // The frame was reloaded at a route that only its page's script knows.
    const page = new URL(routes.get(at));
    routes.delete(at);
    url.search += `${url.search ? "&" : "?"}__archiver_page=${encodeURIComponent(page.pathname + page.search)}`;
    return frame.contentWindow.location.replace(url);
  }
  if (message.page !== at && archivedUrl(message.page)?.origin === origin) routes.set(at, message.page);
  if (message.title) document.title = message.title;
  follow(url, message.page, message.form);
}

// Some browsers give a frame no storage unless the tab is at the same site, as the suffix is.
async function becomeSameSite() {
  if (location.host === suffix) return;
  if (!/\.localhost(:|$)/.test(suffix)) await fetch(`//${suffix}/static/icon.svg`, { mode: "no-cors" });
  location.replace(`//${suffix}${location.pathname}${location.search}${location.hash}`);
}

function removePdf(id) {
  pdfs.get(id)?.remove();
  pdfs.delete(id);
}

function showPdf({ id, url: text, box, visible, gone }) {
  if (gone) return removePdf(id);
  const url = archivedUrl(text);
  const [left, top, right, bottom] = box.map(Number);
  const [fromLeft, fromTop, toRight, toBottom] = visible.map(Number);
  const hidden = toRight <= fromLeft || toBottom <= fromTop;
  if (!pdfs.has(id)) {
    if (!url || hidden || pdfs.size >= 50) return;
    const viewer = Object.assign(document.createElement("iframe"), { title: "PDF file" });
    viewer.src = `${url.origin}/__archiver__/pdf${url.pathname}${url.search}${url.hash}`;
    pdfs.set(id, frame.parentNode.appendChild(viewer));
  }
  Object.assign(pdfs.get(id).style, {
    left: `${left}px`,
    top: `${top}px`,
    width: `${right - left}px`,
    height: `${bottom - top}px`,
    visibility: hidden ? "hidden" : "",
    clipPath: `inset(${fromTop - top}px ${right - toRight}px ${bottom - toBottom}px ${fromLeft - left}px)`,
  });
}

addEventListener("message", ({ data, origin, source }) => {
  if (!archivedUrl(origin)) return;
  const message = data?.archiver ?? {};
  if (source === frame.contentWindow) {
    if (data?.archiverPdf) showPdf(data.archiverPdf);
    if (message.at) arrived(message, origin);
    if (message.storageDenied) becomeSameSite();
    if (message.leaving) leaving = archivedUrl(message.leaving);
  }
  if (message.unloaded) [...pdfs.keys()].forEach(removePdf);
  if (message.pdfGone) removePdf(message.pdfGone);
  if (message.go && archivedUrl(message.go)) {
    const target = [0, ...message.path.slice(1)].reduce((above, index) => above[Number(index)], window);
    target.location.href = archivedUrl(message.go).href;
  }
  if (message.open && archivedUrl(message.open)) {
    const url = archivedUrl(message.open);
    open(`/frame/open?${new URLSearchParams({ url: withoutHash(url.href) })}${url.hash}`, "_blank", "noopener");
  }
});

// An image or a text file has no script of ours, so the page before it said where it was going.
frame.addEventListener("load", () => {
  if (leaving) follow(leaving, withoutHash(leaving.href));
  if (document.activeElement === document.body) frame.focus();
});

// The reader has typed another fragment.
addEventListener("hashchange", () => {
  if (!history.state) frame.contentWindow.location.replace(shown.at + (location.hash || "#"));
});

frame.contentWindow.location.replace(frame.dataset.load + location.hash);

// A frame that says nothing may be in a browser that cannot find the origins' names. The reader
// then gets the page without its scripts.
let closing = false; // which also ends a request
addEventListener("beforeunload", () => (closing = true));
function checkOrigin() {
  if (shown.page) return;
  fetch(probe, { mode: "no-cors" }).catch(() => closing || location.replace(plain + location.hash));
}
frame.addEventListener("load", checkOrigin);
setTimeout(checkOrigin, 2000);
