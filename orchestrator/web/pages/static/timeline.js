// Keeps a conversation's page current, from its stream of changed parts.

import { guardingButtons } from "./buttons.js";
import { showTimes } from "./times.js";
import { typedIn } from "./typed.js";

function stayingAtEnd(change) {
  const page = document.documentElement;
  const atEnd = page.scrollHeight - page.scrollTop - page.clientHeight < 80;
  change();
  if (atEnd) page.scrollTop = page.scrollHeight;
}

// `html` was rendered, and escaped, by the server.
function place(timeline, html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").body.firstElementChild;
  const stale = document.getElementById(fresh.id);
  if (!stale) return timeline.append(fresh);
  if (stale.dataset.mark === fresh.dataset.mark) return;
  const opened = [...stale.querySelectorAll("details[open][id]")].map((each) => each.id);
  const focused = stale.contains(document.activeElement) && document.activeElement.closest("[id]").id;
  const retype = typedIn(stale);
  stale.replaceWith(fresh);
  // A turn that has waited out a takeover gets a new number, after all the others.
  if (stale.matches(".turn") && stale.ariaLabel !== fresh.ariaLabel) timeline.append(fresh);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused) {
    const home = document.getElementById(focused) ?? fresh;
    (home.querySelector(":scope > summary") ?? fresh).focus({ preventScroll: true });
  }
  retype(fresh);
}

// What was typed stays in its box. Everything else of the conversation goes from the page, too.
function showErased(timeline, notice, words) {
  notice.replaceChildren(words.content);
  timeline.replaceChildren();
  document.title = document.querySelector("h1").textContent = "Erased conversation";
  for (const each of document.querySelectorAll("#about, [popovertarget=about]")) each.remove();
  for (const button of document.querySelectorAll("main button")) button.disabled = true;
}

export function follow(timeline) {
  const notice = document.getElementById("connection");
  let source, retry;
  let draft = { turn: "", html: "", status: "" };

  function showDraft() {
    const turn = document.getElementById(draft.turn);
    if (!turn?.querySelector(".draft")) return;
    turn.querySelector(".draft").innerHTML = draft.html;
    const doing = turn.querySelector(".doing");
    doing.dataset.stored ??= doing.textContent;
    doing.textContent = draft.status || doing.dataset.stored;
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
    on("draft", (latest) => {
      draft = latest;
      showDraft();
    });
    on("over", ({ reason, gone }) => {
      close();
      document.removeEventListener("visibilitychange", onVisibility);
      notice.textContent = reason;
      const erased = document.getElementById("erased");
      if (gone && erased) showErased(timeline, notice, erased);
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
