"use strict";
// Follows the address, and copies commands.

(() => {
  const COPIED_MILLISECONDS = 2000;
  const bar = document.querySelector(".tools");
  const makeRoom = () => { document.documentElement.style.scrollPaddingTop = `${bar.offsetHeight + 8}px`; };

  function followAddress(event) {
    const address = location.hash.slice(1), isPlain = address && !address.includes("=");
    const state = new URLSearchParams(isPlain ? { at: address } : address);
    // A link to a section keeps the filter, and one to an alarm must not end at something hidden.
    if (!isPlain || !event) filter.take(state);
    const target = state.has("at") ? byId(state.get("at")) : byId("opened") ?? (byId("missing").hidden ? null : byId("missing"));
    if (target?.closest("[hidden]")) filter.clear();
    if (isPlain && filter.address() !== "#") history.replaceState(null, "", filter.address({ at: address }));
    // After a reload the browser may put back its old offset, later than the scroll below and in another layout.
    history.scrollRestoration = target ? "manual" : "auto";
    if (!target) return;
    if (target.tagName === "DETAILS") {
      target.open = true;
      const above = target.getBoundingClientRect().top - target.parentElement.getBoundingClientRect().top;
      // Its card's heading names the commit, so that stays in view too where there is room.
      target.style.scrollMarginTop = above < innerHeight / 2 ? `${above}px` : "";
    }
    target.scrollIntoView({ block: "start" });
    target.querySelector("summary, a")?.focus({ preventScroll: true });
  }

  for (const button of document.querySelectorAll(".copy")) {
    let timer;
    button.addEventListener("click", async () => {
      const command = button.previousElementSibling;
      getSelection().selectAllChildren(command);
      const written = navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
      byId("said").textContent = button.textContent = await written ? "Copied" : "Selected";
      clearTimeout(timer);
      timer = setTimeout(() => { button.textContent = "Copy"; }, COPIED_MILLISECONDS);
    });
  }
  for (const table of document.querySelectorAll("table.list")) {
    const headings = [...table.tHead.rows[0].cells].map((heading) => heading.dataset.label ?? heading.textContent);
    for (const box of table.querySelectorAll("td")) box.dataset.label = headings[box.cellIndex];
  }
  makeRoom();
  new ResizeObserver(makeRoom).observe(bar);
  addEventListener("hashchange", followAddress);
  followAddress();
})();
