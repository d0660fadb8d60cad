// The ways to bring a file: the button, a drop and a paste.

import { $ } from "./dom.js";

// `open` gets the file, and its name if it has one on disk. `advise` gets words for anything else.
export function watchForFiles(open, advise) {
  $("choose").addEventListener("click", () => $("file").click());
  $("file").addEventListener("change", () => {
    const [file] = $("file").files;
    if (file) open(file, file.name);
    $("file").value = ""; // so that the same file can be chosen again
  });

  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    const { files, items } = event.dataTransfer;
    if (event.target === $("key") && !files.length) return;
    event.preventDefault();
    const entry = [...items].find((item) => item.kind === "file")?.webkitGetAsEntry();
    if (entry?.isDirectory) advise("That is a folder. Open it, and drop one image.");
    else if (files.length) open(files[0]); // it may have come from another page, and be on no disk
    else advise("That is a link or some text. Save the image first, and then drop its file.");
  });

  addEventListener("paste", (event) => {
    const [file] = event.clipboardData.files;
    if (file) open(file);
    else if (event.target !== $("key")) advise("What you pasted is no image. Copy the image itself.");
  });
}
