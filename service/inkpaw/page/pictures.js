// What the model saw, and the heat map over it. The legend in style.css has the same colours.

import { $ } from "./dom.js";

const CRISP_SIDE = 64; // a picture this small is shown as its pixels

export function showPictures(image, heat) {
  const [plain, heated] = [$("seen"), $("heat")].map((canvas) => canvas.getContext("2d"));
  const side = plain.canvas.width;
  for (const view of [plain, heated]) {
    view.reset();
    view.imageSmoothingEnabled = image?.width > CRISP_SIDE;
    if (image) view.drawImage(image, 0, 0, side, side);
  }
  if (!image) return;
  const colours = Uint8ClampedArray.from(heat.flat().flatMap(colour));
  const cells = new OffscreenCanvas(heat.length, heat.length);
  cells.getContext("2d").putImageData(new ImageData(colours, heat.length), 0, 0);
  heated.imageSmoothingEnabled = true;
  heated.drawImage(cells, 0, 0, side, side);
}

// From a dark veil at 0, through red, to orange at 1.
function colour(value) {
  return [255 * Math.min(1, 2 * value), 90 * value, 30, 150 + 40 * value];
}
