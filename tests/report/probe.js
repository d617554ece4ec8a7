// Runs inside the report, uses it as a reader would, and tells the enclosing page what it saw.
const problems = [];
addEventListener("error", (event) => problems.push(event.message));
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((each) => each.textContent);
  const shown = (selector) => all(selector).filter((each) => each.checkVisibility());
  const top = (selector) => all(selector)[0].getBoundingClientRect().top;
  const rowsAfter = (tag) => {
    document.querySelector(`[data-filter="${tag}"]`).click();
    return shown(".row").map((row) => row.id);
  };
  const seen = {
    problems,
    tops: [".headline", ".row", "#environment", "#results-table"].map(top),
    filtered: ["falsified", "also untrained", "error", ""].map(rowsAfter),
    cardsWhenClosed: shown("article").length,
  };
  all("summary").forEach((summary) => summary.click());
  Object.assign(seen, {
    cardsWhenOpen: shown("article").length,
    overflow: document.documentElement.scrollWidth - innerWidth,
    imageWidths: all(".claims img").map((image) => image.naturalWidth),
    injected: all("s, img[src=x]").length,
    links: all("[href], [src]").map((each) => each.getAttribute("href") ?? each.getAttribute("src")),
    texts: Object.fromEntries(
      ["h2", ".sentence", ".case-id", ".remark", "td", "pre", ".command p"].map((selector) => [
        selector,
        texts(`.claims ${selector}`),
      ]),
    ),
    environment: texts("#environment td"),
    tests: shown(".collapsible").map((row) => [...row.cells].slice(0, 3).map((td) => td.textContent)),
  });
  parent.postMessage([innerWidth, seen], "*");
});
