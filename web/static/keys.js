// Keyboard review. Each key does what a link or a button of the page does.

const help = document.querySelector("#keys");
const opener = document.querySelector("#show-keys");
const enabled = document.querySelector("#use-keys");
const items = [...document.querySelectorAll("[data-item]")].filter((item) => !item.closest("details"));

const current = () => document.activeElement.closest("[data-item]");

function step(by) {
  const at = items.indexOf(current());
  const item = items[at < 0 ? 0 : at + by];
  item?.focus({ preventScroll: true });
  item?.scrollIntoView({ block: "nearest" });
}

// A key only chooses the action and Enter takes it, so that a stray key decides nothing.
function arm(action) {
  const holder = current() ?? document.querySelector("[data-subject]") ?? items[0];
  const button = holder?.querySelector(`button[value="${action}"]:enabled`);
  if (!button) return;
  const comment = button.form.elements.comment;
  const listening = new AbortController();
  const { signal } = listening;
  comment.focus();
  button.classList.add("armed");
  comment.addEventListener("blur", () => {
    button.classList.remove("armed");
    listening.abort();
  }, { signal });
  comment.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      button.form.requestSubmit(button);
    }
  }, { signal });
}

const actions = {
  j: () => step(1),
  k: () => step(-1),
  o: () => current()?.querySelector("[data-open]")?.click(),
  a: () => arm("approve"),
  r: () => arm("reject"),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || help.open || !enabled.checked) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
    if (event.key === "Escape") current() ? current().focus() : event.target.blur();
    return;
  }
  const link = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  const action = link ? () => link.click() : actions[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
});

// Writing pins takes seconds, and a second click would decide twice.
document.addEventListener("submit", (event) => {
  if ((event.submitter?.formMethod || event.target.method) !== "post") return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});

enabled.checked = localStorage.getItem("keys") !== "off";
enabled.addEventListener("change", () => localStorage.setItem("keys", enabled.checked ? "on" : "off"));
if (opener) {
  opener.hidden = false;
  opener.addEventListener("click", () => help.showModal());
}
items.find((item) => item.id && `#${item.id}` === location.hash)?.focus({ preventScroll: true });
