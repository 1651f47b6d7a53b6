// Everything works without this file. It adds live updates, local times and a few conveniences.

const UNITS = [[86400, "day"], [3600, "hour"], [60, "minute"]];
const relative = new Intl.RelativeTimeFormat("en");

function showTimes() {
  for (const element of document.querySelectorAll("time")) {
    const moment = new Date(element.dateTime);
    const ahead = (moment - Date.now()) / 1000;
    const [size, unit] = UNITS.find(([size]) => Math.abs(ahead) >= size * 0.99) ?? [];
    element.title = moment.toLocaleString();
    if (element.dataset.style === "full") element.textContent = element.title;
    else if (unit) element.textContent = relative.format(Math.round(ahead / size), unit);
    else element.textContent = ahead > 5 ? "in under a minute" : "just now";
  }
}

function stayingAtEnd(change) {
  const page = document.documentElement;
  const atEnd = page.scrollHeight - page.scrollTop - page.clientHeight < 80;
  change();
  if (atEnd) page.scrollTop = page.scrollHeight;
}

function buttonPlaces() {
  return [...document.querySelectorAll("main form button:not([hidden])")].map((button) => {
    const waiting = button.getAnimations().length > 0;
    return { button, waiting, name: button.form.action + button.value, top: button.getBoundingClientRect().top };
  });
}

// The stylesheet has a new button ignore clicks for a moment. So must one that has moved, since it may now be
// where another was. One that was only redrawn need not, or a turn of quick steps could not be cancelled.
function guardingButtons(change) {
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

// `html` was rendered, and escaped, by the server.
function place(timeline, html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").body.firstElementChild;
  const stale = document.getElementById(fresh.id);
  if (!stale) return timeline.append(fresh);
  if (stale.dataset.mark === fresh.dataset.mark) return;
  const opened = [...stale.querySelectorAll("details[open][id]")].map((each) => each.id);
  const focused = stale.contains(document.activeElement) && document.activeElement.closest("[id]").id;
  stale.replaceWith(fresh);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused) {
    const home = document.getElementById(focused) ?? fresh;
    (home.querySelector(":scope > summary") ?? fresh).focus({ preventScroll: true });
  }
}

function follow(timeline) {
  const notice = document.getElementById("connection");
  let source, retry;
  let draft = { turn: "", text: "", status: "" };

  function showDraft() {
    const turn = document.getElementById(draft.turn);
    if (!turn?.querySelector(".draft")) return;
    turn.querySelector(".draft").textContent = draft.text;
    turn.querySelector(".doing").textContent = draft.status || "Working";
  }

  function on(name, handle) {
    source.addEventListener(name, (event) => {
      guardingButtons(() => stayingAtEnd(() => handle(JSON.parse(event.data))));
    });
  }

  function open() {
    source = new EventSource(`${timeline.dataset.events}&seen=${timeline.dataset.seen}`);
    source.onopen = () => (notice.textContent = "");
    source.onerror = () => {
      // The browser itself gives up on any answer but a stream, such as a proxy's 502 during a deploy.
      close();
      notice.textContent = "Reconnecting…";
      retry = setTimeout(open, 2000);
    };
    on("parts", ({ parts, seen }) => {
      for (const html of parts) place(timeline, html);
      timeline.dataset.seen = seen;
      showDraft();
      showTimes();
    });
    on("draft", ({ turn, text, more, status }) => {
      draft = { turn, status, text: more ? draft.text + text : text };
      showDraft();
    });
    on("over", ({ reason }) => {
      close();
      document.removeEventListener("visibilitychange", onVisibility);
      notice.textContent = reason;
    });
  }

  function close() {
    clearTimeout(retry);
    source?.close();
  }

  // A browser allows a host six connections, so tabs in the background give theirs up.
  function onVisibility() {
    close();
    if (!document.hidden) open();
  }

  document.addEventListener("visibilitychange", onVisibility);
  onVisibility();
}

// Posts a form without leaving the page. Gives the answer, or shows in the form why there is none.
async function post(form, submitter, redirect, failure) {
  const show = (text) => guardingButtons(() => (form.querySelector(".problem").textContent = text));
  form.dataset.sending = "";
  try {
    const body = new URLSearchParams(new FormData(form));
    if (submitter?.name) body.set(submitter.name, submitter.value);
    const answer = await fetch(form.action, { method: "POST", body, redirect, signal: AbortSignal.timeout(30_000) });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const worked = answer.ok || answer.type === "opaqueredirect";
    show(worked ? "" : (page.getElementById("cause")?.textContent ?? `${failure} (${answer.status}).`));
    return worked && page;
  } catch {
    show("The service did not answer. Try again: it will not be done twice.");
  } finally {
    delete form.dataset.sending;
  }
}

async function sendInPlace(form) {
  const { text, nonce } = form.elements;
  const sent = text.value;
  if (!(await post(form, null, "manual", "Not sent"))) return;
  nonce.value = crypto.getRandomValues(new Uint32Array(4)).join("");
  if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
  guardingButtons(() => (document.documentElement.scrollTop = document.documentElement.scrollHeight));
}

async function decideInPlace(form, submitter) {
  const { id } = form.closest(".card");
  // The card's own page is the answer, and costs less than the inbox.
  form.elements.from.value = "alone";
  const page = await post(form, submitter, "follow", "Not decided");
  const outcome = page && page.getElementById(id)?.querySelector(".decided");
  if (!outcome) return;
  guardingButtons(() => {
    // In a conversation, the stream may have redrawn the card by now.
    form.replaceWith(outcome);
    document.querySelector("nav [href$='/approvals']").replaceChildren(
      ...page.querySelector("nav [href$='/approvals']").childNodes,
    );
  });
  outcome.querySelector("[role=status]").focus({ preventScroll: true });
}

// The second click of a double click presses nothing, even on the page that the first one opened.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form button, .button")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const inPlace = form.matches(".decision") || (timeline && form.matches(".composer"));
  if ("sending" in form.dataset) return event.preventDefault();
  if (inPlace) {
    event.preventDefault();
    return form.matches(".decision") ? decideInPlace(form, submitter) : sendInPlace(form);
  }
  // Not for good: the user may stop the page from loading, or come back to it.
  form.dataset.sending = "";
  setTimeout(() => delete form.dataset.sending, 3000);
});

showTimes();
setInterval(showTimes, 30_000);

const timeline = document.querySelector("[data-events]");
if (timeline) {
  follow(timeline);
  const composer = document.querySelector("form.composer");
  if (composer && !location.hash) document.documentElement.scrollTop = document.documentElement.scrollHeight;
}

for (const box of document.querySelectorAll(".composer textarea")) {
  box.addEventListener("keydown", (event) => {
    const plainEnter = event.key === "Enter" && !event.shiftKey && !event.isComposing;
    // A phone's keyboard has no Shift+Enter, so there Enter stays a new line.
    if (!plainEnter || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    box.form.requestSubmit();
  });
}

// The server never sees the #id in a link, and it has to outlast the visit to the provider.
for (const link of document.querySelectorAll("a[data-keeps-fragment]")) {
  link.href += encodeURIComponent(location.hash);
}

for (const button of document.querySelectorAll("button[data-copies]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copies).value);
    button.textContent = "Copied";
  });
}

// A device code is entered in another tab, and this one is looked at again afterwards.
if (document.querySelector("[data-awaits-link]")) {
  setInterval(async () => {
    if (document.hidden || document.activeElement.matches("input")) return;
    const here = document.querySelector("nav [aria-current]").href;
    if (!(await (await fetch(here)).text()).includes("data-awaits-link")) location.replace(here);
  }, 2000);
}
