// The API key, and the list of models, which is kept up to date.

import { call } from "./api.js";
import { $ } from "./dom.js";

const REFRESH_MS = 3000;

export class Models {
  // `onChange` is called when what a question would get has changed.
  constructor(onChange) {
    this.onChange = onChange;
    this.all = [];
    this.isLockedOut = false;
    $("model").addEventListener("change", onChange);
    $("key").addEventListener("change", () => this.refresh());
    $("key").addEventListener("keydown", (event) => event.key === "Enter" && this.refresh());
    addEventListener("pageshow", () => this.refresh()); // also after Back, which may have filled in the key
    setInterval(() => document.hidden || this.isLockedOut || this.refresh(), REFRESH_MS);
  }

  get key() {
    return $("key").value.trim();
  }

  get needsKey() {
    return !$("key-row").hidden;
  }

  get query() {
    return $("model").value ? `?model=${encodeURIComponent($("model").value)}` : "";
  }

  // Of the model that a drawing would go to.
  get labels() {
    const name = $("model").value;
    return this.all.find((model) => (name ? model.name === name : model.default_for.includes("ink")))?.labels ?? [];
  }

  lockOut() {
    this.isLockedOut = true;
    this.showKey(this.key ? "That key was not accepted." : "This server needs a key.");
  }

  async refresh() {
    const { key } = this;
    const reply = await call("models", { key }).catch((failure) => ({ failure }));
    if (key !== this.key) return;
    if (reply.failure?.needsKey) this.lockOut();
    if (reply.failure) return; // any other failure is told when there is an image to send
    const isNews = this.isLockedOut || !this.all.length;
    this.isLockedOut = false;
    this.all = reply.models;
    this.showKey("");
    this.showNames();
    if (isNews) this.onChange();
  }

  showKey(message) {
    if (message || this.key) $("key-row").hidden = false;
    $("key-message").textContent = message;
    $("key").setAttribute("aria-invalid", Boolean(message && this.key));
  }

  // The chosen model stays in the list if it goes, so that no other answers in its place.
  showNames() {
    const select = $("model");
    const chosen = select.value;
    const names = [...new Set([...this.all.map(({ name }) => name), chosen])].filter(Boolean);
    const [automatic, ...listed] = select.options;
    if (String(names) === String(listed.map(({ value }) => value))) return; // an open list would close
    select.replaceChildren(automatic, ...names.map((name) => new Option(name, name)));
    select.value = chosen;
  }
}
