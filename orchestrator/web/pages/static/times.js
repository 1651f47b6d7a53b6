// Shows each <time> in the reader's own zone, or as how long ago it was.

const UNITS = [[86400, "day"], [3600, "hour"], [60, "minute"]];
const relative = new Intl.RelativeTimeFormat("en");

export function showTimes() {
  for (const element of document.querySelectorAll("time")) {
    const moment = new Date(element.dateTime);
    const ahead = (moment - Date.now()) / 1000;
    const [size, unit] = UNITS.find(([size]) => Math.abs(ahead) >= size * 0.99) ?? [];
    element.title = moment.toLocaleString(undefined, { timeZoneName: "short" });
    if (element.dataset.style === "full") element.textContent = element.title;
    else if (unit) element.textContent = relative.format(Math.round(ahead / size), unit);
    else element.textContent = ahead > 5 ? "in under a minute" : "just now";
  }
}
