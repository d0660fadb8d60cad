// Wiring: inputs in, one request at a time, the reply out.

import { Pad } from "./pad.js";
import { percent, showBars, showNetwork, showPictures } from "./views.js";

const $ = (id) => document.getElementById(id);
const pad = new Pad($("pad"), () => ask({ drawn: true }));
let models = [], current = null, stale = false, busy = false;

function call(path, options) {
  const key = $("key").value.trim();
  return fetch(path, { ...options, headers: key ? { Authorization: `Bearer ${key}` } : {} }).then(async (response) => {
    const reply = await response.json();
    if (response.status === 401) $("key-row").hidden = false;
    if (!response.ok) throw new Error(response.status === 401 ? "Enter a valid API key." : reply.error);
    return reply;
  });
}

function query() {
  return $("model").value ? `?model=${encodeURIComponent($("model").value)}` : "";
}

// While a request is out, only the newest input is kept.
async function ask(input) {
  current = input;
  stale = true;
  if (busy) return;
  busy = true;
  while (stale) {
    stale = false;
    const sent = current;
    try {
      const body = sent && (sent.file ?? (await pad.png()));
      await show(body ? await call(`explain${query()}`, { method: "POST", body }) : {}, sent);
    } catch (error) {
      await show({ error: error.message }, sent);
    }
  }
  busy = false;
}

async function show(reply, input) {
  const seen = reply.seen && Object.assign(new Image(), { src: reply.seen });
  await seen?.decode();
  const two = Object.keys(reply.probabilities ?? {}).length === 2;
  const declined = { blank: "blank", unfamiliar: two ? "neither" : "not sure" }[reply.reason];
  $("verdict").textContent = reply.label ?? declined ?? "…";
  const why = reply.label ? `${percent(reply.confidence)} sure` : reply.reason === "blank" ? "Nothing to see" : "Unlike what it was trained on";
  $("detail").textContent = reply.model ? `${why} · ${reply.model}, version ${reply.version}` : "Waiting for an image.";
  $("error").hidden = !reply.error;
  $("error").textContent = reply.error ?? "";
  const idle = input ? [] : (models.find((model) => model.name === $("model").value) ?? models[0])?.labels ?? [];
  const shares = reply.reason === "unfamiliar" && !input.drawn ? {} : reply.probabilities;
  showBars($("bars"), shares ?? Object.fromEntries(idle.map((label) => [label, 0])));
  showPictures([$("seen"), $("heat")], seen, reply.heat);
  showNetwork($("network"), reply, !input?.drawn);
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = $("key-row").hidden ? "" : ' -H "Authorization: Bearer $KEY"';
  const address = new URL(`predict${query()}`, location.href).href;
  $("curl").textContent = `curl${key} --data-binary ${quoted(`@${input?.file?.name ?? "digit.png"}`)} ${quoted(address)}`;
}

async function open(file) {
  if (!file) return;
  pad.clear();
  ask({ file });
  // The server reads formats that a browser cannot show, such as HEIC.
  const image = await createImageBitmap(file).catch(() => null);
  if (image && current?.file === file) pad.show(image);
}

async function loadModels() {
  try {
    ({ models } = await call("models"));
    $("model").replaceChildren($("model").options[0], ...models.map(({ name }) => new Option(name, name)));
    ask(current);
  } catch (error) {
    show({ error: error.message }, null);
  }
}

$("choose").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", () => {
  open($("file").files[0]);
  $("file").value = "";
});
$("clear").addEventListener("click", () => {
  pad.clear();
  ask(null);
});
$("model").addEventListener("change", () => ask(current));
$("key").addEventListener("change", loadModels);
addEventListener("paste", (event) => open(event.clipboardData.files[0]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
});
loadModels();
