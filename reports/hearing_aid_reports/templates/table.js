// Filter, sort order and open sections live in the address, so that reload, Back and a pasted link keep them.
const goTo = (() => {
  const table = document.getElementById("results");
  const rows = [...table.tBodies[0].rows];
  const headings = [...table.tHead.rows[0].cells];
  const controls = [...document.querySelectorAll(".filters [name]")];
  const sections = [...document.querySelectorAll(".item")];
  const names = (items) => items.map((item) => item.dataset.name);
  const openAtFirst = names(sections.filter((section) => section.open));
  const requirementsOf = (row) => JSON.parse(row.dataset.requirements.toLowerCase());
  const requirements = new Set(rows.flatMap(requirementsOf));
  const state = () => new URLSearchParams(location.search);

  function store(changes, method = "replaceState", hash = location.hash) {
    const query = state();
    for (const [key, values] of Object.entries(changes)) {
      query.delete(key);
      for (const value of values) query.append(key, value);
    }
    history[method]({ seen: true }, "", Object.assign(new URL(location), { search: query, hash }));
  }

  // A word that is a whole requirement id selects that requirement alone: FB-1 does not select FB-12.
  function matches(row, query) {
    const words = (query.get("filter") ?? "").toLowerCase().split(/\s+/);
    const has = (word) => (requirements.has(word) ? requirementsOf(row).includes(word) : row.dataset.words.toLowerCase().includes(word));
    return words.every(has) && ["verdict", "fitting"].every((key) => !query.get(key) || row.dataset[key] === query.get(key));
  }

  function sort(query) {
    const heading = headings.find((one) => one.dataset.sort === query.get("sort"));
    const sign = query.has("descending") ? -1 : 1;
    for (const one of headings) one.ariaSort = one !== heading ? null : sign < 0 ? "descending" : "ascending";
    const order = (row) => Number(row.cells[heading.cellIndex]?.dataset.order ?? -1e9);
    const byName = (a, b) => a.dataset.name.localeCompare(b.dataset.name, "en", { numeric: true });
    const compare = (a, b) => sign * (heading.cellIndex ? order(a) - order(b) : byName(a, b));
    const sorted = heading ? rows.toSorted(compare) : rows;
    if (sorted.some((row, index) => row.sectionRowIndex !== index)) table.tBodies[0].append(...sorted);
  }

  function unpack(section) {
    const packed = section.open && section.querySelector("noscript");
    if (packed) packed.outerHTML = packed.textContent;
  }

  function show() {
    const query = state();
    for (const control of controls) control.value = query.get(control.name) ?? "";
    for (const row of rows) row.hidden = !matches(row, query);
    const shown = new Set(names(rows.filter((row) => !row.hidden)));
    const open = query.has("open") ? query.getAll("open") : openAtFirst;
    for (const section of sections) {
      section.hidden = !shown.has(section.dataset.name);
      section.open = open.includes(section.dataset.name);
      unpack(section);
    }
    document.getElementById("shown").value = `${shown.size} of ${rows.length}`;
    sort(query);
  }

  // An empty name says that no section is open. With no name at all, the worst one is.
  function openNames() {
    const open = names(sections.filter((section) => section.open));
    return open.length ? open : [""];
  }

  function goTo(section, method = "pushState") {
    const unfiltered = section.hidden ? Object.fromEntries(controls.map(({ name }) => [name, []])) : {};
    store({ ...unfiltered, open: new Set([...openNames().filter(Boolean), section.dataset.name]) }, method, encodeURIComponent(section.id));
    show();
    section.scrollIntoView();
  }

  const linked = (hash) => document.getElementById(decodeURIComponent(hash.slice(1)));

  // The browser restores the scroll position of an address that the reader has been at before.
  function arrive() {
    show();
    if (!history.state?.seen && linked(location.hash)?.matches(".item")) goTo(linked(location.hash), "replaceState");
  }

  // Names sort from A to Z first, and the other columns worst first.
  function sortBy(heading) {
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : heading.cellIndex > 0;
    store({ sort: [heading.dataset.sort], descending: descending ? ["yes"] : [] });
    show();
  }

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

  for (const control of controls) {
    control.oninput = () => {
      store({ [control.name]: control.value ? [control.value] : [] });
      show();
    };
  }
  document.addEventListener("click", (event) => {
    const { target } = event;
    const link = target.closest("a[href^='#test-']");
    if (target.matches("#results thead button")) sortBy(target.parentElement);
    else if (target.matches(".copy")) copy(target);
    else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      goTo(linked(link.hash));
    }
  });
  for (const section of sections) {
    section.ontoggle = () => {
      unpack(section);
      const untouched = !state().has("open") && String(openNames()) === String(openAtFirst);
      if (!untouched) store({ open: openNames() });
    };
  }
  addEventListener("popstate", arrive);
  arrive();
  return goTo;
})();
