// Keeps the running crawls up to date, without disturbing what the reader is typing.
const live = document.getElementById("live");

async function refresh() {
  try {
    if (!document.hidden && !live.contains(document.activeElement)) {
      const response = await fetch("/live");
      if (response.ok) live.innerHTML = await response.text();
    }
    if (document.querySelector("[data-counting]") && document.activeElement === document.body) {
      location.reload();
    }
  } catch {
    // The server has stopped, and may come back.
  }
  setTimeout(refresh, 3000);
}

setTimeout(refresh, 3000);
