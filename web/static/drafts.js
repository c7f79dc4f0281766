// When a form is refused, as after the session has ended, its comment is put back on the form's own page.

const refused = document.querySelector("#draft");
const pathOf = (address) => address.split(/[?#]/)[0];

if (refused) {
  const { back, form } = refused.dataset;
  sessionStorage.setItem("draft", JSON.stringify({ path: pathOf(back), form, comment: refused.value }));
} else {
  const draft = JSON.parse(sessionStorage.getItem("draft"));
  const field = draft?.path === location.pathname && document.getElementById(draft.form)?.elements?.comment;
  if (field) {
    field.value = draft.comment;
    field.focus();
    sessionStorage.removeItem("draft");
  }
}
