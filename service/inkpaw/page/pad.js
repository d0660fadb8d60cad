// The drawing pad: mouse, finger or keyboard.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 14;

export class Pad {
  constructor(canvas, onDraw) {
    this.canvas = canvas;
    // The ink is kept apart from what is shown, so that the keyboard's cursor is never sent.
    this.ink = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d", { alpha: false });
    Object.assign(this.ink, { lineWidth: 14, lineCap: "round", strokeStyle: "#1d1d27", fillStyle: "#fff" });
    this.onDraw = onDraw;
    this.at = [canvas.width / 2, canvas.height / 2];
    this.clear();

    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.at = this.place(event);
      this.down = true;
      this.moveTo(this.at);
    });
    canvas.addEventListener("pointermove", (event) => event.buttons && this.moveTo(this.place(event)));
    canvas.addEventListener("lostpointercapture", () => (this.down = false));
    canvas.addEventListener("keydown", (event) => this.press(event));
    canvas.addEventListener("blur", () => this.paint());
  }

  clear() {
    this.ink.fillRect(0, 0, this.canvas.width, this.canvas.height);
    this.down = this.hasPhoto = false;
    this.paint();
  }

  show(image) {
    this.clear();
    const side = this.canvas.width, scale = side / Math.max(image.width, image.height);
    const width = image.width * scale, height = image.height * scale;
    this.ink.drawImage(image, (side - width) / 2, (side - height) / 2, width, height);
    this.hasPhoto = true;
    this.paint();
  }

  png() {
    return this.ink.canvas.convertToBlob();
  }

  place(event) {
    const scale = this.canvas.width / this.canvas.clientWidth;
    return [event.offsetX * scale, event.offsetY * scale];
  }

  press(event) {
    const step = ARROWS[event.key] ?? (event.key === " " && [0, 0]);
    if (!step) return;
    event.preventDefault();
    if (event.key === " ") this.down = !this.down;
    this.moveTo(this.at.map((value, axis) => Math.min(this.canvas.width, Math.max(0, value + STEP * step[axis]))));
    const view = this.canvas.getContext("2d");
    Object.assign(view, { strokeStyle: "#c2410c", lineWidth: this.down ? 5 : 2 });
    view.strokeRect(this.at[0] - 9, this.at[1] - 9, 18, 18);
  }

  moveTo(next) {
    if (this.down) {
      if (this.hasPhoto) this.clear();
      this.down = true;
      this.ink.beginPath();
      this.ink.moveTo(...this.at);
      this.ink.lineTo(next[0] + 0.01, next[1]);
      this.ink.stroke();
      this.onDraw();
    }
    this.at = next;
    this.paint();
  }

  paint() {
    this.canvas.getContext("2d").drawImage(this.ink.canvas, 0, 0);
  }
}
