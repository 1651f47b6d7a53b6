// Keeps what has been typed and not sent: through a redraw, and in this tab through a reload or a detour.

const reader = document.querySelector(".me [title]")?.title;
const home = document.querySelector(".brand").pathname;
// A session id that no path can hold is in the query.
const here = location.pathname + (new URLSearchParams(location.search).get("id") ?? "");
// The nonce is kept too, so that a message whose answer was lost is not taken twice.
const KEPT = ["text", "nonce", "session_id"];

function stored(path, draft) {
  const key = JSON.stringify([reader, path]);
  try {
    if (draft === undefined) return JSON.parse(sessionStorage.getItem(key));
    if (draft.text) sessionStorage.setItem(key, JSON.stringify(draft));
    else sessionStorage.removeItem(key);
  } catch {
    // Storage is blocked or full. The text is still in its box.
  }
}

export function keepDraft(form) {
  const fields = KEPT.filter((name) => form.elements[name]).map((name) => [name, form.elements[name].value]);
  stored(here, Object.fromEntries(fields));
}

// Call it before a part of the page is replaced, and its result afterwards.
export function typedIn(stale) {
  const fields = (part) => [...part.querySelectorAll("input:not([type=hidden]), textarea, select")];
  const nameOf = (field) => [field.form?.getAttribute("action"), field.name, field.type].join(" ");
  const before = new Map(fields(stale).map((field) => [nameOf(field), field]));
  const focused = document.activeElement;
  return (fresh) => {
    for (const field of fields(fresh)) {
      const old = before.get(nameOf(field));
      if (!old || field.type === "radio") continue;
      Object.assign(field, { value: old.value, checked: old.checked });
      if (old !== focused) continue;
      field.focus({ preventScroll: true });
      if (old.selectionStart != null) field.setSelectionRange(old.selectionStart, old.selectionEnd);
    }
  };
}

const box = document.querySelector(".composer [name=text], [data-unsent] textarea");
const draft = box && !box.defaultValue && stored(here);
// On a slow network the user can type before this script arrives. The browser may have refilled the box, too.
if (draft) {
  box.value = draft.text = box.value.startsWith(draft.text) ? box.value : draft.text + box.value;
  for (const name of KEPT) if (box.form?.elements[name] && draft[name]) box.form.elements[name].value = draft[name];
  box.closest("[data-unsent]")?.removeAttribute("hidden");
}
if (box?.form && box.value) keepDraft(box.form);
box?.addEventListener("input", () => keepDraft(box.form));

document.addEventListener("click", (event) => {
  if (!event.target.closest("a[data-takes-draft]") || !box?.value) return;
  stored(here, {});
  stored(home, { text: box.value });
});

// The next person at this browser must not find them.
document.querySelector("form.me")?.addEventListener("submit", () => sessionStorage.clear());
