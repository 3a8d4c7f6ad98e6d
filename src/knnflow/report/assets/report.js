const axis = {
  automargin: true, fixedrange: true, gridcolor: "#e8ecf0", zeroline: false, ticks: "", tickangle: 0,
  ticklabelstandoff: 4, title: { standoff: 8 },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1c2430" },
    margin: { l: 4, r: 18, t: 10, b: 4 },
    showlegend: false,
    hoverlabel: { bgcolor: "#fff", align: "left" },
    xaxis: axis,
    yaxis: axis,
  },
};

const ON_PAPER = { large: 400, small: 260 }; // The widths at which a chart's text prints well.

function draw(chart, width) {
  if (!width || chart.drawnWidth === width) return;
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  const height = parseInt(chart.style.height);
  chart.drawnWidth = width;
  Plotly.react(chart, data, { template, width, height, ...layout }, { displayModeBar: false });
  // With a view box, a chart shrinks to fit the paper instead of being cut off.
  for (const svg of chart.querySelectorAll(".main-svg")) svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
}

let unfolded = null; // While the page is printed, the parts that were folded away.

function drawAll() {
  for (const chart of document.querySelectorAll(".chart:not(details:not([open]) *)")) {
    draw(chart, unfolded ? ON_PAPER[chart.closest(".multiples") ? "small" : "large"] : chart.clientWidth);
  }
}

drawAll();
addEventListener("resize", drawAll);
addEventListener("toggle", drawAll, true);
addEventListener("beforeprint", () => {
  unfolded ??= [...document.querySelectorAll("details:not([open])")];
  for (const details of unfolded) details.open = true;
  drawAll();
});
addEventListener("afterprint", () => {
  for (const details of unfolded ?? []) details.open = false;
  unfolded = null;
  drawAll();
});
