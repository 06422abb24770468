// Each way makes an image or a request, and gives what came. `u(name)` is a file on the other site.

const loaded = (image) => new Promise((done) => {
  image.onload = () => done(image.naturalWidth); image.onerror = () => done("error") });
const box = () => document.body.appendChild(document.createElement("div"));
const fetched = (name) => new Promise((done) => new PerformanceObserver((list) => {
  if (list.getEntries().some((e) => e.name.endsWith(name) && e.name.includes(".localhost"))) done(7)
}).observe({ type: "resource", buffered: true }));
const heard = (worker) => new Promise((done) => {
  (worker.port ?? worker).onmessage = (event) => done(event.data); worker.onerror = () => done("error") });
const ways = {
  fetch: () => fetch(u("7.json")).then((r) => r.json()),
  request: () => fetch(new Request(new URL(u("7.json")), { headers: { "X-Key": "1" } })).then((r) => r.json()),
  header: () => fetch(u("7.json")).then((r) => +r.headers.get("X-Total-Count")),
  redirect: () => fetch(u("moved")).then((r) => r.json()),
  xhr: () => new Promise((done) => { const x = new XMLHttpRequest(); x.open("GET", u("7.json"));
    x.onloadend = () => done(+x.responseText); x.send() }),
  src: () => loaded(Object.assign(new Image(), { src: u("i.svg") })),
  srcset: () => loaded(Object.assign(new Image(), { srcset: `${u("i.svg")} 1x` })),
  setAttribute: () => { const i = new Image(); i.setAttribute("SRC", u("i.svg")); return loaded(i) },
  innerHTML: () => { const b = box(); b.innerHTML = `<p><img alt=">" src='${u("i.svg")}'>`;
    return loaded(b.querySelector("img")) },
  adjacent: () => { const b = box(); b.insertAdjacentHTML("beforeend", `<img src=${u("i.svg")}>`);
    return loaded(b.firstChild) },
  shadow: () => { const r = box().attachShadow({ mode: "closed" }); r.innerHTML = `<img src="${u("i.svg")}">`;
    return loaded(r.firstChild) },
  parser: () => { const d = new DOMParser().parseFromString(`<img src="${u("parsed.svg")}">`, "text/html");
    box().append(d.body.firstChild); return fetched("parsed.svg") },
  emptyFrame: () => { const d = box().appendChild(document.createElement("iframe")).contentDocument;
    d.write(`<img src="${u("i.svg")}">`); d.close(); return d.images[0].decode().then(() => d.images[0].naturalWidth) },
  style: () => { const b = box(); b.textContent = "a"; b.style.backgroundImage = `url(${u("style.svg")})`;
    return fetched("style.svg") },
  styleText: () => { const s = document.createElement("style"); box().id = "t";
    s.append(`#t { height: 9px; background: url("${u("text.svg")}") }`); document.head.append(s);
    return fetched("text.svg") },
  rule: () => { box().id = "r"; document.styleSheets[1].insertRule(`#r { height: 9px; background: url(${u("rule.svg")}) }`);
    return fetched("rule.svg") },
  script: () => new Promise((done) => { window.done = done; const s = document.createElement("script");
    s.integrity = "sha256-AAAA"; s.src = u("classic.js"); document.head.append(s) }),
  dynamicImport: () => import(u("leaf.js")).then((m) => m.default),
  staticImport: () => import("/imports.js").then((m) => m.default),
  importMap: () => import("leaf").then((m) => m.default),
  worker: () => heard(new Worker("/worker.js")),
  moduleWorker: () => heard(new Worker("/module-worker.js", { type: "module" })),
  sharedWorker: () => heard(new SharedWorker("/shared.js")),
  blobWorker: () => { const url = URL.createObjectURL(new Blob([`self.done = postMessage; importScripts("${u("classic.js")}")`]));
    const worker = new Worker(url); URL.revokeObjectURL(url); return heard(worker) },
  markup: () => markup.decode().then(() => markup.naturalWidth),
  written: () => written.decode().then(() => written.naturalWidth),
  sheet: () => fetched("sheet.svg"),
};
window.found = {};
for (const [name, way] of Object.entries(ways)) {
  found[name] = "waiting";
  Promise.resolve().then(way).then((value) => (found[name] = value), (error) => (found[name] = `${error}`));
}
