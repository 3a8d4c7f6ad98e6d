const axis = { automargin: true, fixedrange: true, gridcolor: "#e8ecf0", zeroline: false, ticks: "", ticklabelstandoff: 4, title: { standoff: 8 } };
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: "#1c2430" },
    colorway: {{ colours | tojson }},
    margin: { l: 8, r: 14, t: 8, b: 8 },
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: axis,
    yaxis: axis,
  },
};

for (const chart of document.querySelectorAll(".chart")) {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  Plotly.newPlot(chart, data, { template, ...layout }, { displayModeBar: false, responsive: true });
}
