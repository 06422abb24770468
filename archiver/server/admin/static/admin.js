// Two comforts. Every form works without them.

// A file that the server would refuse is refused here, before the rest of the form is lost.
for (const input of document.querySelectorAll("input[data-most]")) {
  input.addEventListener("change", () => {
    const most = Number(input.dataset.most);
    const isTooLarge = input.files[0]?.size > most;
    input.setCustomValidity(isTooLarge ? `A list may have at most ${most / 1e6} MB.` : "");
    input.reportValidity();
  });
}

// The browser's own way back keeps what was typed.
for (const link of document.querySelectorAll("a[data-back]")) {
  link.addEventListener("click", (event) => {
    if (history.length < 2) return;
    event.preventDefault();
    history.back();
  });
}
