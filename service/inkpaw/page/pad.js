// The drawing pad: mouse, finger or keyboard. While it shows a photo it is a picture like any other.

import { element } from "./dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 14; // pixels for each press of an arrow key
const CURSOR = 18;
export const SHAPES = {
  digit: { width: 280, height: 280, pen: 14 },
  number: { width: 640, height: 280, pen: 9 },
};

export class Pad {
  constructor(canvas, onDraw) {
    this.canvas = canvas;
    this.view = canvas.getContext("2d");
    this.onDraw = onDraw;
    this.reshape(SHAPES.digit);

    canvas.addEventListener("pointerdown", (event) => this.lower(event));
    canvas.addEventListener("pointermove", (event) => {
      if (event.pointerId === this.pointer) this.moveTo(this.place(event));
    });
    canvas.addEventListener("lostpointercapture", (event) => {
      if (event.pointerId === this.pointer) this.lift();
    });
    // Otherwise Chromium takes a quick stroke for a fling, and spends the next tap on stopping it.
    canvas.addEventListener("touchstart", (event) => this.hasPhoto || event.preventDefault(), { passive: false });
    canvas.addEventListener("keydown", (event) => this.press(event));
    canvas.addEventListener("blur", () => this.hasPhoto || this.paint());
  }

  reshape({ width, height, pen }) {
    Object.assign(this.canvas, { width, height });
    // The ink is kept apart from what is shown, so that the keyboard's cursor is never sent.
    const sheet = Object.assign(element("canvas"), { width, height });
    this.ink = sheet.getContext("2d", { alpha: false });
    Object.assign(this.ink, { lineWidth: pen, lineCap: "round", strokeStyle: "#1d1d27", fillStyle: "#fff" });
    this.at = [width / 2, height / 2];
    this.clear();
  }

  clear() {
    this.ink.fillRect(0, 0, this.canvas.width, this.canvas.height);
    this.canvas.classList.remove("photo");
    this.lift();
    this.paint();
  }

  // Without an image, until there is one to show.
  showPhoto(image) {
    this.clear();
    this.canvas.classList.add("photo");
    if (!image) return;
    const scale = Math.min(this.canvas.width / image.width, this.canvas.height / image.height);
    const width = image.width * scale;
    const height = image.height * scale;
    this.view.drawImage(image, (this.canvas.width - width) / 2, (this.canvas.height - height) / 2, width, height);
  }

  get hasPhoto() {
    return this.canvas.classList.contains("photo");
  }

  // Not by toBlob: Chromium runs that when it is idle, and after a stroke may wait seconds for that.
  png() {
    const [, base64] = this.ink.canvas.toDataURL().split(",");
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    return new Blob([bytes], { type: "image/png" });
  }

  lower(event) {
    const isSecondFinger = this.pointer !== null;
    if (this.hasPhoto || isSecondFinger || event.button !== 0) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.pointer = event.pointerId;
    this.isDown = true;
    this.at = this.place(event);
    this.moveTo(this.at);
  }

  lift() {
    this.pointer = null;
    this.isDown = false;
  }

  place(event) {
    const scale = this.canvas.width / this.canvas.clientWidth;
    return [event.offsetX * scale, event.offsetY * scale];
  }

  press(event) {
    const step = event.key === " " ? [0, 0] : ARROWS[event.key];
    if (!step || this.hasPhoto) return;
    event.preventDefault();
    if (event.key === " ") this.isDown = !this.isDown;
    const ends = [this.canvas.width, this.canvas.height];
    this.moveTo(this.at.map((value, axis) => Math.min(ends[axis], Math.max(0, value + STEP * step[axis]))));
    Object.assign(this.view, { strokeStyle: "#c2410c", lineWidth: this.isDown ? 5 : 2 });
    this.view.strokeRect(this.at[0] - CURSOR / 2, this.at[1] - CURSOR / 2, CURSOR, CURSOR);
  }

  moveTo(next) {
    if (this.isDown) {
      this.ink.beginPath();
      this.ink.moveTo(...this.at);
      this.ink.lineTo(next[0] + 0.01, next[1]); // a line of no length would leave no dot
      this.ink.stroke();
      this.onDraw();
    }
    this.at = next;
    this.paint();
  }

  paint() {
    this.view.drawImage(this.ink.canvas, 0, 0);
  }
}
