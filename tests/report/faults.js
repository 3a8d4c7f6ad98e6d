// Whatever on the page is clipped, covered or left undrawn, in words.
(() => {
  const faults = [], page = document.querySelector("main").getBoundingClientRect();
  const within = (a, b) => a.left >= b.left - 1 && a.right <= b.right + 1;
  const inside = (a, b) => within(a, b) && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;

  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  for (const range = new Range(); texts.nextNode(); ) {
    const { parentElement: parent, data } = texts.currentNode;
    if (!data.trim() || parent.closest("svg, script")) continue;
    range.selectNodeContents(texts.currentNode);
    const box = parent.closest("td, th, figure, main").getBoundingClientRect();
    const lines = [...range.getClientRects()].filter((line) => line.width);
    if (lines.some((line) => !within(line, box) || !within(line, page))) faults.push(`overflows: ${data}`);
    if (parent.closest(".matrix td") && lines.length > 1) faults.push(`a count is broken: ${data}`);
  }
  for (const chart of document.querySelectorAll(".chart")) {
    const title = chart.ariaLabel, drawing = chart.querySelector(".main-svg")?.getBoundingClientRect();
    if (!chart.querySelector(".trace path")) { faults.push(`not drawn: ${title}`); continue; }
    if (!within(drawing, chart.parentElement.getBoundingClientRect())) faults.push(`cut off: ${title}`);
    const legend = chart.parentElement.querySelector(".legend").getBoundingClientRect();
    if (overlap(drawing, legend)) faults.push(`the legend covers ${title}`);
    const labels = [...chart.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()])
      .filter(([, box]) => box.width);
    labels.forEach(([text, box], place) => {
      if (!inside(box, drawing)) faults.push(`clipped in ${title}: ${text}`);
      if (labels.slice(0, place).some(([, other]) => overlap(box, other))) faults.push(`covered in ${title}: ${text}`);
    });
  }
  return faults;
})()
