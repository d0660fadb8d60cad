// The hidden neurons, and the strongest paths to the answer.

import { $, addShape } from "./dom.js";

const CAPTION_HEIGHT = 22;
const ANSWER_WIDTH = 70;
const FILLED = 0.8; // of a layer's column
const LONGEST_NAME = 4; // characters, as a person counts them
const LAYER_SECONDS = 0.2;

let shown = {};

export function showNetwork(reply, isAnimated) {
  shown = reply;
  const svg = $("network");
  const { layers, paths, label } = reply;
  svg.replaceChildren();
  if (!layers || !svg.clientWidth) return;
  const height = svg.clientHeight - CAPTION_HEIGHT;
  const end = svg.clientWidth - ANSWER_WIDTH;
  const width = end / (layers.length || 1);
  const group = (order) => {
    const shape = addShape(svg, "g", { class: isAnimated ? "fresh" : "" });
    shape.style.animationDelay = `${LAYER_SECONDS * order}s`;
    return shape;
  };
  if (!layers.length) addShape(svg, "text", { x: width / 2, y: height / 2 }, "No hidden layer to show");
  const places = layers.map((values, layer) => {
    return drawLayer(group(layer), values, { middle: (layer + 0.5) * width, width: FILLED * width, height });
  });
  const ending = group(layers.length);
  for (const { neurons, strength } of paths) {
    const points = [...neurons.map((neuron, layer) => places[layer][neuron]), `${end},${height / 2}`];
    const thickness = (2.5 * strength) / (paths[0].strength || 1);
    addShape(ending, "path", { d: `M${points.join(" ")}`, "stroke-width": thickness });
  }
  const place = { x: end + ANSWER_WIDTH / 2, y: height / 2, class: "answer" };
  addShape(ending, "text", place, shortened(label ?? "?"));
}

// Returns the place of each neuron.
function drawLayer(group, values, { middle, width, height }) {
  const across = Math.ceil(Math.sqrt((values.length * width) / height));
  const down = Math.ceil(values.length / across);
  const step = Math.min(width / across, height / down);
  const left = middle - (step * across) / 2;
  const top = (height - step * down) / 2;
  const strongest = Math.max(...values.map(Math.abs)) || 1;
  addShape(group, "text", { x: middle, y: height + CAPTION_HEIGHT / 2 }, `${values.length} neurons`);
  return values.map((value, index) => {
    const cx = left + step * ((index % across) + 0.5);
    const cy = top + step * (Math.floor(index / across) + 0.5);
    const opacity = 0.1 + 0.9 * Math.sqrt(Math.abs(value) / strongest);
    addShape(group, "circle", { cx, cy, r: 0.38 * step, opacity, class: value < 0 ? "negative" : "" });
    return `${cx},${cy}`;
  });
}

function shortened(name) {
  const characters = [...new Intl.Segmenter().segment(name)].map(({ segment }) => segment);
  return characters.length > LONGEST_NAME ? `${characters.slice(0, LONGEST_NAME - 2).join("")}…` : name;
}

// As when a phone is turned. An observer also reports the size that it starts with.
let drawnWidth = $("network").clientWidth;
new ResizeObserver(() => {
  if (drawnWidth === $("network").clientWidth) return;
  drawnWidth = $("network").clientWidth;
  showNetwork(shown, false);
}).observe($("network").parentElement);
