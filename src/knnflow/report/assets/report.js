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

function draw(chart) {
  if (!chart.clientWidth || chart.drawnWidth === chart.clientWidth) return;
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  const [width, height] = [chart.clientWidth, parseInt(chart.style.height)];
  chart.drawnWidth = width;
  Plotly.react(chart, data, { template, width, height, ...layout }, { displayModeBar: false });
  // With a view box, a chart shrinks to fit the paper instead of being cut off.
  for (const svg of chart.querySelectorAll(".main-svg")) svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
}

const drawAll = () => document.querySelectorAll(".chart:not(details:not([open]) *)").forEach(draw);
drawAll();
addEventListener("resize", () => matchMedia("print").matches || drawAll());
addEventListener("toggle", drawAll, true);

let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
  drawAll();
});
addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
