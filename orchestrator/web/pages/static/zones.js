// Offers the time zones that the browser knows, and starts with its own.

const zone = document.querySelector("[name=time_zone]");
if (zone) {
  zone.list.append(...Intl.supportedValuesOf("timeZone").map((name) => new Option(name)));
  zone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone ?? "";
}
