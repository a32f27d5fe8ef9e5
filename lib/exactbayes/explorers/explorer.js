// Replace an explorer's still with sliders. Every number is looked up in `data`, none computed.
function explore(root, data) {
  const maker = (space) => (tag, attributes, ...children) => {
    const element = document.createElementNS(`http://www.w3.org/${space}`, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  };
  const html = maker("1999/xhtml");
  const svg = maker("2000/svg");
  const stroke = (line) => ({ stroke: line.colour, "stroke-dasharray": line.dashes });

  // Text is placed in percentages and only the curves are stretched, so it reads at any width.
  const across = (step) => `${(100 * step) / data.steps}%`;
  const up = (step) => across(data.steps - step);
  const upright = (x, y1, y2) => svg("line", { x1: x, x2: x, y1, y2, stroke: data.grey });
  const level = (y, x1, x2) => svg("line", { y1: y, y2: y, x1, x2, stroke: data.grey });

  // A panel cites its axes and its positions by their numbers in `data.lists`.
  function plot(panel) {
    const axis = ([label, ticks, ...texts]) => ({ label, ticks: data.lists[ticks], texts });
    const [xAxis, yAxis, places, vertical, horizontal, ...heights] = panel.map((i) => data.lists[i]);
    const [x, y] = [axis(xAxis), axis(yAxis)];
    const curves = heights.map((curve, i) => {
      const points = places.map((at, j) => [at, -curve[j]]);
      return svg("polyline", { points: points.join(" "), ...stroke(data.lines[i]) });
    });
    const viewBox = `0 ${-data.steps} ${data.steps} ${data.steps}`;
    const marks = [
      upright(0, 0, "100%"),
      level("100%", 0, "100%"),
      ...vertical.map((at) => upright(across(at), 0, "100%")),
      ...horizontal.map((at) => level(up(at), 0, "100%")),
      ...x.ticks.flatMap((at, i) => [
        upright(across(at), "100%", "102%"),
        svg("text", { x: across(at), y: "100%", dy: 18, "text-anchor": "middle" }, x.texts[i]),
      ]),
      ...y.ticks.flatMap((at, i) => [
        level(up(at), -4, 0),
        svg("text", { x: -7, y: up(at), dy: 4, "text-anchor": "end" }, y.texts[i]),
      ]),
      svg("svg", { viewBox, preserveAspectRatio: "none" }, ...curves),
    ];
    const label = (name, axis) => html("span", { class: `explorer-${name}` }, axis.label);
    return html("div", {}, label("y", y), svg("svg", {}, ...marks), label("x", x));
  }

  const legend = data.lines.map((line) => {
    const swatch = svg("polyline", { points: "0,5 32,5", ...stroke(line) });
    return html("span", {}, svg("svg", { width: 32, height: 10 }, swatch), line.name);
  });
  const plots = html("div", { class: "explorer-plots" });
  const picture = html("div", { role: "img" }, html("div", { class: "explorer-legend" }, ...legend));
  picture.append(plots);

  const sliders = data.sliders.map(({ label, texts, start }) => {
    const range = { type: "range", min: 0, max: texts.length - 1, value: start };
    const input = html("input", { ...range, "aria-label": label, autocomplete: "off" });
    // JupyterLab would otherwise take the arrow keys, to move between cells.
    input.setAttribute("data-lm-suppress-shortcuts", "true");
    const shown = html("b", {});
    return { label, texts, input, shown, row: html("label", {}, label, input, shown) };
  });
  const controls = html("div", { class: "explorer-sliders" }, ...sliders.map(({ row }) => row));

  const headings = data.columns.map((text) => html("th", { scope: "col" }, text));
  const readout = html("tbody", { "aria-live": "polite" });
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...headings)), readout);

  function show() {
    let index = 0;
    for (const { texts, input, shown } of sliders) {
      index = index * texts.length + input.valueAsNumber;
      shown.textContent = texts[input.value];
      input.setAttribute("aria-valuetext", shown.textContent);
    }
    const settings = sliders.map(({ label, shown }) => `${label} = ${shown.textContent}`);
    picture.setAttribute("aria-label", `${data.description} Here, ${settings.join(", ")}.`);
    plots.replaceChildren(...data.frames[index].panels.map(plot));
    readout.replaceChildren(
      ...data.frames[index].rows.map((row, i) => {
        const name = html("th", { scope: "row" }, data.lines[i].name);
        return html("tr", {}, name, ...row.map((text) => html("td", {}, text)));
      }),
    );
  }

  controls.addEventListener("input", show);
  show();
  root.replaceChildren(html("style", {}, data.style), picture, controls, table);
}
