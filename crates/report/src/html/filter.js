const bar = document.querySelector("search");
const [text, outcome, found] = bar.children;
const suites = [...document.querySelectorAll(".suite")].map((element) => ({
  element,
  startsOpen: element.open,
  cases: [...element.querySelectorAll(".case")].map((row) => ({ row, words: row.textContent.toLowerCase() })),
}));

function filter() {
  const wanted = text.value.trim().toLowerCase();
  const isFiltered = Boolean(wanted || outcome.value);
  let total = 0;
  for (const { element, startsOpen, cases } of suites) {
    for (const { row, words } of cases) {
      row.hidden = !words.includes(wanted) || Boolean(outcome.value && !row.classList.contains(`has-${outcome.value}`));
    }
    const shown = cases.filter(({ row }) => !row.hidden).length;
    element.hidden = shown === 0;
    element.open = isFiltered || startsOpen;
    total += shown;
  }
  found.value = isFiltered ? `${total} shown` : "";
}

bar.hidden = false;
bar.addEventListener("input", filter);
for (const link of document.querySelectorAll(".overview a")) {
  link.addEventListener("click", () => {
    const suite = document.querySelector(link.hash);
    if (suite.hidden) {
      text.value = outcome.value = "";
      filter();
    }
    suite.open = true;
  });
}
// In a long report, one suite's passes would push the next one's failures out of sight.
if (document.querySelector(".has-failed") && document.querySelectorAll(".case").length > 50) {
  outcome.value = "failed";
  filter();
}
