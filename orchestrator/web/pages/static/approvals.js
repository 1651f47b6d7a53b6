// Tells an approver how the call that they approved has ended. In the inbox only that line changes, so no button moves.

const LONGEST_PAUSE = 15_000;

async function follow(status) {
  const { follows } = status.dataset;
  delete status.dataset.follows;
  for (let pause = 500; status.isConnected; pause = Math.min(pause * 1.5, LONGEST_PAUSE)) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const answer = document.hidden ? null : await fetch(follows).catch(() => null);
    if (!answer || answer.status >= 500) continue;
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const fresh = page.querySelector(".decided [role=status]");
    if (fresh?.dataset.follows) continue;
    if (fresh) Object.assign(status, { className: fresh.className, textContent: fresh.textContent });
    document.getElementById("failure")?.replaceChildren(...(page.getElementById("failure")?.childNodes ?? []));
    return;
  }
}

const followAll = () => document.querySelectorAll("[data-follows]").forEach(follow);
new MutationObserver(followAll).observe(document.querySelector("main"), { childList: true, subtree: true });
followAll();
