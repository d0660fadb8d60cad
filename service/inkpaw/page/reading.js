// A reply of /read: a box round each character, and how sure each is.

import { $, addShape, element, percent } from "./dom.js";

const DOUBTFUL = 0.9;
const LONGEST_SIDE = 1200; // of the canvas
const MARGIN = 1.05; // round the boxes, where there is no picture to go by

export function showReading(numbers, picture) {
  $("numbers").replaceChildren(...numbers.map(listItem));
  $("boxes").replaceChildren();
  const characters = numbers.filter(({ page }) => page === 1).flatMap((number) => number.characters);
  $("sheet").hidden = !picture && !characters.length;
  if ($("sheet").hidden) return;
  const { width, height } = picture ?? extent(characters);
  const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
  const canvas = Object.assign($("page"), { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
  if (picture) canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  $("boxes").setAttribute("viewBox", `0 0 ${width} ${height}`);
  for (const character of characters) drawBox(character, Boolean(picture));
}

// A browser cannot show every format that the server reads. Each character then stands in its own box.
function drawBox({ label, confidence, box: [x, y, width, height] }, hasPicture) {
  const group = addShape($("boxes"), "g", { class: confidence < DOUBTFUL ? "doubtful" : "" });
  addShape(group, "rect", { x, y, width, height });
  if (!hasPicture) addShape(group, "text", { x: x + width / 2, y: y + height / 2, "font-size": height }, label);
}

function extent(characters) {
  const width = MARGIN * Math.max(...characters.map(({ box }) => box[0] + box[2]));
  const height = MARGIN * Math.max(...characters.map(({ box }) => box[1] + box[3]));
  return { width, height };
}

function listItem({ characters, confidence, page }) {
  const item = element("li");
  for (const character of characters) {
    const tile = element("span", character.label, character.confidence < DOUBTFUL ? "doubtful" : "");
    tile.append(element("small", `${Math.floor(100 * character.confidence)}%`));
    item.append(tile);
  }
  item.append(element("em", `${percent(confidence)} in all${page > 1 ? `, on page ${page}` : ""}`, "note"));
  return item;
}
