// Filters and sorts the table, and opens the section that a link points to.
{
  const body = document.querySelector("#results tbody");
  const [filter, verdict, shown] = ["filter", "verdict", "shown"].map((id) => document.getElementById(id));
  const sectionOf = (name) => document.getElementById(`test-${name}`);

  function applyFilter() {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = row.dataset.words.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word)) || !row.dataset.verdict.startsWith(verdict.value);
      sectionOf(row.dataset.name)?.toggleAttribute("hidden", row.hidden);
    }
    shown.value = `${body.querySelectorAll("tr:not([hidden])").length} of ${body.rows.length}`;
  }

  // Names sort from A to Z first, and the other columns worst first.
  function sortBy(heading) {
    const column = heading.cellIndex;
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : column > 0;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    const order = (row) => Number(row.cells[column]?.dataset.order ?? -1e9);
    const compare = (a, b) =>
      column ? order(a) - order(b) : a.dataset.name.localeCompare(b.dataset.name, "en", { numeric: true });
    body.append(...[...body.rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
  }

  function reveal(section) {
    if (!section?.matches(".item")) return;
    if (section.hidden) {
      filter.value = verdict.value = "";
      applyFilter();
    }
    section.open = true;
    section.scrollIntoView();
  }

  const revealLinked = (hash) => reveal(document.getElementById(decodeURIComponent(hash.slice(1))));

  async function copy(button) {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Press Ctrl+C to copy";
    }
  }

  filter.oninput = verdict.oninput = applyFilter;
  document.addEventListener("click", ({ target }) => {
    if (target.matches("#results thead button")) sortBy(target.parentElement);
    if (target.matches("a[href^='#']")) revealLinked(target.hash);
    if (target.matches(".copy")) copy(target);
  });
  applyFilter();
  revealLinked(location.hash);
}
