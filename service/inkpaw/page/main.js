// Wiring: an image in, a question to the server, the reply out.

import { showBars, showError, showHeadline, showVerdict } from "./answer.js";
import { call, Failure } from "./api.js";
import { Asker } from "./asker.js";
import { curlCommand, showCommand } from "./curl.js";
import { $ } from "./dom.js";
import { watchForFiles } from "./files.js";
import { Models } from "./models.js";
import { showNetwork } from "./network.js";
import { Pad, SHAPES } from "./pad.js";
import { showPictures } from "./pictures.js";
import { showReading } from "./reading.js";

const DRAWING = { isDrawn: true };

const wait = (isWaiting) => document.body.classList.toggle("waiting", isWaiting);
const asker = new Asker({ ask, show, fail, wait });
const pad = new Pad($("pad"), () => asker.renew(DRAWING));
const models = new Models(() => start(asker.input));
const readsNumbers = () => $("number").checked;

// An input is DRAWING, or a file with its name and, once it is ready, its picture.
function start(input) {
  showError("");
  showNothing(input ? "Looking…" : "Waiting for an image.");
  if (!input && !readsNumbers()) showBars(Object.fromEntries(models.labels.map((label) => [label, 0])));
  asker.replace(input);
}

function open(file, name) {
  // The server reads formats that a browser cannot show, such as HEIC.
  const input = { file, name, picture: createImageBitmap(file).catch(() => null) };
  pad.showPhoto(null);
  start(input);
  input.picture.then((picture) => picture && asker.input === input && pad.showPhoto(picture));
}

async function ask(input, signal) {
  const blob = input.file ?? pad.png();
  await blob.slice(0, 1).arrayBuffer().catch(() => {
    throw new Failure("That file cannot be read. If it is a folder, choose one image in it.");
  });
  const { key, query, needsKey } = models;
  const reply = await call(`${readsNumbers() ? "read" : "explain"}${query}`, { key, body: blob, signal });
  const path = `${readsNumbers() ? "read" : "predict"}${query}`;
  return {
    input,
    reply,
    picture: await (input.picture ?? (readsNumbers() ? createImageBitmap(blob) : null)),
    seen: reply.seen && (await decoded(reply.seen)),
    command: await curlCommand({ path, needsKey, fileName: input.name, blob }),
  };
}

async function decoded(url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  return image;
}

function show({ input, reply, picture, seen, command }) {
  showError("");
  showVerdict(reply);
  showCommand(command);
  if (reply.numbers) return showReading(reply.numbers, picture);
  // A stranger's probabilities mean nothing. Under a pen they stay, or they would flicker.
  const isStranger = reply.reason === "unfamiliar" && !input.isDrawn;
  showBars(isStranger ? {} : (reply.probabilities ?? {}));
  showPictures(seen, reply.heat);
  showNetwork(reply, !input.isDrawn);
  if (input.file && !picture) pad.showPhoto(seen);
}

function fail(failure) {
  showNothing("");
  showError(failure instanceof Failure ? failure.message : "Something went wrong. Try again.");
  if (failure.needsKey) models.lockOut();
}

function advise(words) {
  clear();
  fail(new Failure(words));
}

function showNothing(detail) {
  showHeadline(detail && "…", detail);
  showBars({});
  showPictures(null);
  showNetwork({});
  showReading([], null);
  showCommand("");
}

function clear() {
  pad.clear();
  start(null);
}

function changeMode() {
  const { input } = asker;
  document.body.classList.toggle("numbers", readsNumbers());
  pad.reshape(readsNumbers() ? SHAPES.number : SHAPES.digit);
  if (input?.file) open(input.file, input.name);
  else start(null);
}

watchForFiles(open, advise);
$("clear").addEventListener("click", clear);
$("number").addEventListener("change", changeMode);
addEventListener("pageshow", () => {
  const wasRestored = readsNumbers() !== document.body.classList.contains("numbers");
  if (wasRestored) changeMode();
});
start(null);
