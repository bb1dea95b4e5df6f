// Tells our other scripts when asv has shown a page, and lets long names wrap.
"use strict";

$(() => {
  const pages = {};
  const register = $.asv.register_page;
  const notice = $("<div id='notice' role='alert'>").hide().insertAfter("#nav");

  // Shows these elements in the place of a page.
  $.asv.show_notice = (title, ...elements) => {
    $("#title").text(title);
    notice.empty().append(elements).show();
  };

  // Shows a benchmark's graph, for a page whose address is also that benchmark's name.
  $.asv.show_benchmark = (name, params) => pages.graphdisplay({ ...params, benchmark: name });

  $.asv.register_page = (name, show) => {
    pages[name] = (params) => {
      notice.hide();
      if (name === "graphdisplay" && !Object.hasOwn($.asv.main_json.benchmarks, params.benchmark)) {
        return $.asv.show_notice("No such benchmark", $("<p>").text(`This site has no benchmark ${params.benchmark}.`));
      }
      show(params);
      $(document).trigger(`shown-${name || "grid"}`, [params]);
    };
    register(name, pages[name]);
  };

  // asv would give the buttons equal widths, which cuts their names off. site.css wraps them instead.
  $.asv.ui.reflow_value_selector_panels = () => {};

  // A link may choose a case far down a long list.
  $(document).on("shown-graphdisplay", () => {
    for (const list of $(".asv-navigation .btn-group")) list.scrollTop = list.querySelector(".active")?.offsetTop ?? 0;
  });

  // The graph comes before its many buttons, for a phone and for the Tab key.
  $("#graphdisplay-navigation").appendTo("#graph-display");

  // Gives the element this text, which may break after its dots and underscores.
  $.asv.set_name = (element, name) => {
    const parts = name.split(/(?<=[._])(?![._\d])/);
    $(element)[0].replaceChildren(...parts.flatMap((part) => [part, document.createElement("wbr")]));
    return element;
  };

  $(document).one("shown-grid", () => {
    for (const group of $(".benchmark-group")) {
      // asv takes a group's name from before the first dot, and cuts a letter off a name that has none.
      const first = $(group).find(".benchmark-container").attr("href").slice(1);
      $.asv.set_name($(group).children("h1"), first.split(".")[0]);
    }
    for (const label of $(".benchmark-text")) $.asv.set_name(label, label.textContent);
  });
});
