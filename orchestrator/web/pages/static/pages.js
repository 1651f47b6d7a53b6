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
    source.addEventListener(name, (event) => stayingAtEnd(() => handle(JSON.parse(event.data))));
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

function sendInPlace(form) {
  const { text, nonce } = form.elements;
  const problem = form.querySelector(".problem");
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const sent = text.value;
    try {
      const body = new URLSearchParams(new FormData(form));
      const answer = await fetch(form.action, { method: "POST", body, redirect: "manual" });
      if (answer.type !== "opaqueredirect") {
        const page = new DOMParser().parseFromString(await answer.text(), "text/html");
        problem.textContent = page.getElementById("cause")?.textContent ?? `Not sent (${answer.status}).`;
        return;
      }
    } catch {
      problem.textContent = "Not sent: the service cannot be reached. Try again.";
      return;
    }
    problem.textContent = "";
    nonce.value = crypto.getRandomValues(new Uint32Array(4)).join("");
    if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
    document.documentElement.scrollTop = document.documentElement.scrollHeight;
  });
}

showTimes();
setInterval(showTimes, 30_000);

const timeline = document.querySelector("[data-events]");
if (timeline) {
  follow(timeline);
  const composer = document.querySelector("form.composer");
  if (composer) sendInPlace(composer);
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
