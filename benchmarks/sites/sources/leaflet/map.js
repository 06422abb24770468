const map = L.map("map").setView([10, 10], 3);

async function draw() {
  const { tiles } = await (await fetch("/api/config")).json();
  L.tileLayer(`${tiles}/tiles/{z}/{x}/{y}.png`, { maxZoom: 4 }).addTo(map);
  const trees = await (await fetch("api/trees.json")).json();
  const markers = trees.map((tree, number) =>
    L.marker([(number % 3) * 15 - 5, number * 8 - 35], { alt: tree.name }).bindPopup(
      `<b>${tree.name}</b><p>${tree.summary}</p>`,
    ),
  );
  L.control.layers({}, { "Planted trees": L.layerGroup(markers).addTo(map) }).addTo(map);
}
draw();
