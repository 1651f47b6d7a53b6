// Posts each form once, and messages and decisions without leaving the page.

import { guardingButtons } from "./buttons.js";
import { keepDraft } from "./typed.js";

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
    return worked && { page, url: answer.url };
  } catch {
    show("The service did not answer. Try again: it will not be done twice.");
  } finally {
    delete form.dataset.sending;
  }
}

// A page that is live shows the message by itself. Any other goes where the answer leads.
async function send(form, submitter) {
  const { text, nonce } = form.elements;
  const [sent, isLive] = [text.value, document.querySelector("[data-events]")];
  keepDraft(form);
  const answer = await post(form, submitter, isLive ? "manual" : "follow", "Not sent");
  if (!answer) return;
  nonce.value = crypto.getRandomValues(new Uint32Array(4)).join("");
  if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
  keepDraft(form);
  if (!isLive) return location.assign(answer.url);
  guardingButtons(() => (document.documentElement.scrollTop = document.documentElement.scrollHeight));
}

async function decideInPlace(form, submitter) {
  const { id } = form.closest(".card");
  // The card's own page is the answer, and costs less than the inbox.
  form.elements.from.value = "alone";
  const { page } = (await post(form, submitter, "follow", "Not decided")) || {};
  const outcome = page?.getElementById(id)?.querySelector(".decided");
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

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if ("sending" in form.dataset) return event.preventDefault();
  if (form.matches(".decision, .composer")) {
    event.preventDefault();
    return form.matches(".decision") ? decideInPlace(form, submitter) : send(form, submitter);
  }
  // Not for good: the user may stop the page from loading, or come back to it.
  form.dataset.sending = "";
  setTimeout(() => delete form.dataset.sending, 3000);
});

document.addEventListener("keydown", (event) => {
  const plainEnter = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  // A phone's keyboard has no Shift+Enter, so there Enter stays a new line.
  if (!plainEnter || !event.target.matches(".composer textarea") || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  if (event.target.form.querySelector("button:enabled")) event.target.form.requestSubmit();
});
