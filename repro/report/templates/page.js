// Only copies of the page's own templates enter the dialog, so no text is ever parsed as markup here.
const dialog = document.querySelector("dialog");

document.addEventListener("click", ({ target }) => {
  if (target === dialog || target.matches(".close")) return dialog.close();
  const button = target.closest("button[data-samples]");
  if (!button) return;
  const samples = button.dataset.samples.split(" ").map((id) => document.getElementById(`sample-${id}`));
  const templates = [button.nextElementSibling, ...samples].filter(Boolean);
  dialog.lastElementChild.replaceChildren(...templates.map((template) => template.content.cloneNode(true)));
  dialog.querySelector(".transcript")?.setAttribute("open", "");
  dialog.showModal();
  dialog.lastElementChild.scrollTop = 0;
});
