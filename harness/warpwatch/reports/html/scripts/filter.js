"use strict";
// The filters, and the address that holds them with all else that was chosen: #cell=...&q=...&at=ID, or plain #ID.

const filter = (() => {
  const [search, cell] = ["search", "cell"].map(byId), listeners = [];
  let chosen = {};

  function address(more = {}) {
    const state = Object.entries({ cell: cell.value, q: search.value, ...chosen, ...more });
    return `#${new URLSearchParams(state.filter(([, value]) => value))}`;
  }

  function apply() {
    for (const element of document.querySelectorAll("[data-cell], [data-name]")) {
      element.hidden = !matches(element.dataset.cell, element.dataset.name);
    }
    for (const card of document.querySelectorAll(".incident")) card.hidden = !card.querySelector(".alarm:not([hidden])");
    listeners.forEach((listener) => listener());
    const isOn = Boolean(search.value.trim() || cell.value), sections = [...document.querySelectorAll("section.filtered")];
    for (const section of sections) {
      const items = [...section.querySelectorAll("[data-name], .item")];
      section.classList.toggle("empty", isOn && !items.some((item) => !item.closest("[hidden]")));
    }
    const isNothing = sections.every((section) => section.classList.contains("empty"));
    document.body.classList.toggle("nothing", isNothing);
    byId("nothing").hidden = !isNothing;
    byId("wanted").textContent = [search.value.trim() && `“${search.value.trim()}”`, cell.value].filter(Boolean).join(" in ");
    byId("clear").hidden = !isOn;
  }

  function matches(itsCell, name) {
    const wanted = search.value.toLowerCase().split(/\s+/);
    const named = name === undefined || wanted.every((word) => name.toLowerCase().includes(word));
    return named && (!cell.value || itsCell === undefined || itsCell === cell.value);
  }

  function change() {
    history.replaceState(null, "", address());
    apply();
  }

  function clear() {
    cell.value = search.value = "";
    change();
  }

  search.addEventListener("input", change);
  cell.addEventListener("input", change);
  for (const button of document.querySelectorAll(".clear")) {
    button.addEventListener("click", () => {
      clear();
      search.focus({ preventScroll: true });
    });
  }

  return {
    address, matches, clear,
    chosen: (name) => chosen[name] ?? "",
    onChange: (listener) => listeners.push(listener),
    choose(more) {
      Object.assign(chosen, more);
      history.replaceState(null, "", address());
    },
    take(state) {
      const { cell: wanted = "", q = "", at: _, ...others } = Object.fromEntries(state);
      // Beside a case, the cell only says which of its lines is meant.
      const isOfACase = "benchmark" in others && !("row" in others);
      [cell.value, search.value] = [isOfACase ? "" : wanted, q];
      cell.selectedIndex = Math.max(0, cell.selectedIndex);
      chosen = isOfACase ? { ...others, row: wanted || "*" } : others;
      apply();
    },
  };
})();
