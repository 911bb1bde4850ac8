
// A kernel's code is drawn when it is first opened.
for (const fold of document.querySelectorAll("details[data-code]")) {
  fold.addEventListener("toggle", () => fold.append(drawSides(fold.dataset.code)), { once: true });
}
