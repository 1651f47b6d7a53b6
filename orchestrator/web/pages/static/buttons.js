// A button does what its user saw and meant, once.

function buttonPlaces() {
  return [...document.querySelectorAll("main form button:not([hidden])")].map((button) => {
    const waiting = button.getAnimations().length > 0;
    return { button, waiting, name: button.form.action + button.value, top: button.getBoundingClientRect().top };
  });
}

// The stylesheet has a new button ignore clicks for a moment. So must one that has moved, since it may now be
// where another was. One that was only redrawn need not, or a turn of quick steps could not be cancelled.
export function guardingButtons(change) {
  const before = new Map(buttonPlaces().map((place) => [place.name, place]));
  change();
  for (const { button, name, top } of buttonPlaces()) {
    const old = before.get(name);
    // A running turn's Cancel moves with each line of the reply, and asks before it undoes anything.
    const stayed = old && (Math.abs(old.top - top) < 8 || button.closest("footer")?.querySelector(".pulse"));
    if (stayed && old.button === button) continue;
    button.classList.add("in-place");
    if (stayed && !(old.waiting && button.name)) continue;
    button.getAnimations(); // Applies the class, so that its removal starts the animation anew.
    button.classList.remove("in-place");
  }
}

// The second click of a double click presses nothing, even on the page that the first one opened.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button, .button, a[download]")) event.preventDefault();
});
