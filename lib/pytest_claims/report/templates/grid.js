(() => {
  const root = document.querySelector(".claims");
  const all = (selector, parent = root) => [...parent.querySelectorAll(selector)];

  const filter = (tag) => {
    for (const button of all("[data-filter]")) {
      button.setAttribute("aria-pressed", button.dataset.filter === tag);
    }
    for (const cell of all(".cell")) {
      cell.classList.toggle("faded", tag !== "" && !cell.dataset.tags.split(",").includes(tag));
    }
    for (const part of all(".case, .row, section")) {
      part.hidden = !part.querySelector(".cell:not(.faded)");
    }
  };

  // Where the clipboard is refused, the text is left selected.
  const copy = async (button) => {
    const text = button.closest(".copyable").querySelector("p");
    getSelection().selectAllChildren(text);
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "copied";
    setTimeout(() => (button.textContent = "copy"), 1500);
  };

  root.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button?.matches("[data-filter]")) filter(button.dataset.filter);
    if (button?.matches("[data-copy]")) copy(button);
  });

  const openLinkedRow = () => root.querySelector(".row:target")?.setAttribute("open", "");
  addEventListener("hashchange", openLinkedRow);
  addEventListener("load", openLinkedRow);
})();
