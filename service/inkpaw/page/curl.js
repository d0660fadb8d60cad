// The same call as a command. An image that is in no file goes into the command itself.

import { $ } from "./dom.js";

const LONGEST_ARGUMENT = 100_000; // Linux allows 128 KiB
const LINE = /.{1,1000}/g; // terminals cut very long lines
const SAID_MS = 1500;

export async function curlCommand({ path, needsKey, fileName, blob }) {
  const start = needsKey ? 'curl -H "Authorization: Bearer $KEY"' : "curl";
  const address = quoted(new URL(path, location.href).href);
  if (fileName) return `${start} --data-binary ${quoted(`@${fileName === "-" ? "./-" : fileName}`)} ${address}`;
  const image = await dataUrl(blob);
  if (image.length < LONGEST_ARGUMENT) return `${start} ${address} --data-binary ${quoted(image)}`;
  return [`${start} ${address} --data-binary @- <<'END.'`, ...image.match(LINE), "END.", ""].join("\n");
}

export function showCommand(command) {
  $("curl").textContent = command;
  $("copy").disabled = !command;
}

function quoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

function dataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: reject });
    reader.readAsDataURL(blob);
  });
}

// navigator.clipboard exists only over HTTPS and on localhost, and a phone usually reaches this by neither.
$("copy").addEventListener("click", () => {
  getSelection().selectAllChildren($("curl"));
  $("copy").textContent = document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => ($("copy").textContent = "Copy"), SAID_MS);
});
