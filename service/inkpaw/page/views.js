// Drawing a reply of /explain. Labels are users' text, so they only ever go into textContent.

const MOST_BARS = 12;

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function showBars(list, probabilities) {
  let rows = Object.entries(probabilities);
  if (rows.length > MOST_BARS) rows = rows.sort((a, b) => b[1] - a[1]).slice(0, MOST_BARS);
  // Rows are reused, so that the bars glide.
  while (list.children.length > rows.length) list.lastChild.remove();
  while (list.children.length < rows.length) {
    const [row, name, track, bar, value] = ["li", "span", "div", "i", "span"].map((tag) => document.createElement(tag));
    track.append(bar);
    row.append(name, track, value);
    list.append(row);
  }
  rows.forEach(([label, share], index) => {
    const [name, track, value] = list.children[index].children;
    name.textContent = label;
    track.firstChild.style.width = percent(share);
    value.textContent = percent(share);
  });
}

export function showPictures(canvases, image, heat) {
  const [plain, heated] = canvases.map((canvas) => canvas.getContext("2d"));
  const side = plain.canvas.width;
  for (const view of [plain, heated]) {
    view.reset();
    view.imageSmoothingEnabled = image?.width > 64;
    if (image) view.drawImage(image, 0, 0, side, side);
  }
  if (!image) return;
  const colours = heat.flat().flatMap((value) => [255 * Math.min(1, 2 * value), 90 * value, 30, 150 + 40 * value]);
  const cells = new OffscreenCanvas(heat.length, heat.length);
  cells.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(colours), heat.length), 0, 0);
  heated.imageSmoothingEnabled = true;
  heated.drawImage(cells, 0, 0, side, side);
}

export function showNetwork(svg, { layers, paths, label }, animate) {
  const width = svg.clientWidth, height = svg.clientHeight - 22, column = (width - 70) / (layers?.length || 1);
  const add = (parent, tag, attributes, text = "") => {
    const node = parent.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
    return node;
  };
  const group = (order) => {
    const node = add(svg, "g", { class: animate ? "fresh" : "" });
    node.style.animationDelay = `${0.2 * order}s`;
    return node;
  };
  svg.replaceChildren();
  if (!layers) return;
  if (!layers.length) add(svg, "text", { x: column / 2, y: height / 2 }, "No hidden layer");
  const places = layers.map((values, layer) => {
    const across = Math.ceil(Math.sqrt((values.length * 0.8 * column) / height)), down = Math.ceil(values.length / across);
    const step = Math.min((0.8 * column) / across, height / down);
    const left = (layer + 0.5) * column - (step * across) / 2, top = (height - step * down) / 2;
    const strongest = Math.max(...values.map(Math.abs)) || 1, dots = group(layer);
    add(dots, "text", { x: (layer + 0.5) * column, y: height + 17 }, `${values.length} neurons`);
    return values.map((value, index) => {
      const cx = left + step * ((index % across) + 0.5), cy = top + step * (Math.floor(index / across) + 0.5);
      const opacity = 0.1 + 0.9 * Math.sqrt(Math.abs(value) / strongest);
      add(dots, "circle", { cx, cy, r: 0.38 * step, opacity, class: value < 0 ? "negative" : "" });
      return `${cx},${cy}`;
    });
  });
  const ending = group(layers.length);
  for (const { neurons, strength } of paths) {
    const d = `M${neurons.map((neuron, layer) => places[layer][neuron]).join(" ")} ${width - 62},${height / 2}`;
    add(ending, "path", { d, opacity: 0.7, "stroke-width": (2.5 * strength) / paths[0].strength });
  }
  const name = label ?? "?";
  add(ending, "text", { x: width - 30, y: height / 2 + 7, class: "answer" }, name.length > 4 ? `${name.slice(0, 3)}…` : name);
}
