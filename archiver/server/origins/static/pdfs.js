// Browsers show no PDF in a sandbox. The server sends a stand-in, and the page around the frame
// lays the file over it. For that, each frame on the way up tells its parent where the stand-in is.

function placePdfs(own) {
  const places = new Map(); // by the stand-in's id: its frame here, and its place in that frame

  function elementOf(frame, url) {
    const all = [...document.querySelectorAll("iframe, frame, object, embed")];
    const unused = (element) => ![...places.values()].some((other) => other.element === element);
    const embeds = all.filter((element) => element.localName === "embed" && unused(element));
    return (
      all.find((element) => element.contentWindow === frame) ??
      embeds.find((element) => element.src === url) ?? // an embed does not give its window
      embeds.find((element) => element.type === "text/html")
    );
  }

  // The box and its visible part, as this frame has them.
  function moved({ element, pdf }) {
    const outer = element.getBoundingClientRect();
    const [x, y] = [outer.left + element.clientLeft, outer.top + element.clientTop];
    const shifted = ([left, top, right, bottom]) => [left + x, top + y, right + x, bottom + y];
    const [left, top, right, bottom] = shifted(pdf.visible);
    const { clientWidth, clientHeight } = document.scrollingElement ?? document.documentElement;
    const visible = [
      Math.max(left, 0),
      Math.max(top, 0),
      Math.min(right, clientWidth),
      Math.min(bottom, clientHeight),
    ];
    const middle = [(visible[0] + visible[2]) / 2, (visible[1] + visible[3]) / 2];
    const covered = document.elementFromPoint(...middle) !== element;
    return { ...pdf, box: shifted(pdf.box), visible: covered ? [0, 0, 0, 0] : visible };
  }

  const pass = (pdf) => (isMain ? top : parent).postMessage({ archiverPdf: pdf }, "*");

  function follow(id) {
    const place = places.get(id);
    if (!place.element.isConnected || place.pdf.gone) {
      places.delete(id);
      return pass({ id, gone: true });
    }
    const pdf = moved(place);
    if (place.last !== (place.last = JSON.stringify(pdf))) pass(pdf);
    requestAnimationFrame(() => follow(id));
  }

  addEventListener("message", (event) => {
    const pdf = event.data?.archiverPdf;
    if (!pdf) return;
    event.stopImmediatePropagation();
    if (places.has(pdf.id)) return void (places.get(pdf.id).pdf = pdf);
    const element = !pdf.gone && elementOf(event.source, pdf.url);
    if (!element) return;
    places.set(pdf.id, { element, pdf });
    follow(pdf.id);
  });

  if (own === undefined) return;
  const id = Math.random();
  const announce = () => {
    const box = [0, 0, innerWidth, innerHeight];
    pass({ id, url: location.href, box, visible: box });
  };
  addEventListener("resize", announce);
  addEventListener("pageshow", announce);
  addEventListener("pagehide", () => tell({ pdfGone: id }));
}
