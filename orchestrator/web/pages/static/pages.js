// Everything works without this file. It adds live updates, local times and a few conveniences.

import "./forms.js";
import { follow } from "./timeline.js";
import { showTimes } from "./times.js";

showTimes();
setInterval(showTimes, 30_000);

const timeline = document.querySelector("[data-events]");
if (timeline) {
  follow(timeline);
  // Its owner and an operator come for what is new. Someone with a share link reads from the top.
  if (document.querySelector(".signed-in") && ["", "#end"].includes(location.hash)) document.documentElement.scrollTop = document.documentElement.scrollHeight;
}

// The server never sees the #id in a link, and it has to outlast the visit to the provider.
for (const link of document.querySelectorAll("a[data-keeps-fragment]")) {
  link.href += encodeURIComponent(location.hash);
}

for (const button of document.querySelectorAll("button[data-copies]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copies);
    await navigator.clipboard.writeText(source.value ?? source.textContent);
    button.textContent = "Copied";
  });
}

// A device code is entered in another tab, and this one is looked at again afterwards.
if (document.querySelector("[data-awaits-link]")) {
  const statesIn = (page) => [...page.querySelectorAll("[data-state]")].map((each) => each.dataset.state).join();
  const here = document.querySelector("nav [aria-current]").href;
  setInterval(async () => {
    if (document.hidden || document.activeElement.matches("input")) return;
    const answer = await fetch(here).catch(() => null);
    if (!answer?.ok) return;
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (statesIn(page) !== statesIn(document)) location.replace(here);
  }, 2000);
}
