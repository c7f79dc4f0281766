// Expands a diff's context in place. Without this, the same links load the whole page.

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-expand]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const shown = document.querySelector("#lines");
  const place = [...shown.querySelectorAll("a[data-expand]")].indexOf(link);
  const answer = await fetch(link.href).catch(() => null);
  const page = answer?.ok && new DOMParser().parseFromString(await answer.text(), "text/html");
  const lines = page && page.querySelector("#lines");
  if (!lines) return location.assign(link.href);
  shown.replaceWith(lines);
  history.replaceState(null, "", link.href);
  const links = lines.querySelectorAll("a[data-expand]");
  links[Math.min(place, links.length - 1)]?.focus({ preventScroll: true });
});
