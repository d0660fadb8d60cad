// The answer in words, and the bars of its probabilities.

import { $, element, percent } from "./dom.js";

const MOST_BARS = 10;
const LONG_VERDICT = 8; // characters
const WHY_DECLINED = {
  blank: "Nothing to see",
  unfamiliar: "Unlike what it was trained on",
  unsure: "No answer is likely enough",
};

export function showVerdict(reply) {
  const answer = reply.label ?? reply.text;
  const why = answer ? `${percent(reply.confidence)} sure` : WHY_DECLINED[reply.reason];
  showHeadline(answer ?? declined(reply), `${why} · ${reply.model}, version ${reply.version}`);
}

export function showHeadline(verdict, detail) {
  $("verdict").textContent = verdict;
  $("verdict").classList.toggle("long", verdict.length > LONG_VERDICT);
  $("detail").textContent = detail;
}

export function showError(message) {
  $("error").hidden = !message;
  $("error").textContent = message;
}

export function showBars(probabilities) {
  const all = Object.entries(probabilities);
  if (all.length > MOST_BARS) all.sort(([, one], [, other]) => other - one);
  const shown = all.slice(0, MOST_BARS);
  const rest = all.slice(MOST_BARS);
  const list = $("bars");
  // Rows are used again, so that the bars glide.
  while (list.children.length > shown.length) list.lastChild.remove();
  while (list.children.length < shown.length) list.append(emptyRow());
  list.classList.toggle("short-names", shown.length > 4 && shown.every(([label]) => label.length < 3));
  shown.forEach(([label, share], index) => {
    const [name, track, value] = list.children[index].children;
    name.textContent = label;
    track.firstChild.style.width = percent(share);
    value.textContent = percent(share);
  });
  const together = rest.reduce((sum, [, share]) => sum + share, 0);
  $("more").textContent = rest.length ? `${rest.length} more classes, together ${percent(together)}` : "";
}

function declined({ reason, probabilities = {} }) {
  if (reason === "blank") return "blank";
  return reason === "unfamiliar" && Object.keys(probabilities).length === 2 ? "neither" : "not sure";
}

function emptyRow() {
  const track = element("div");
  track.append(element("i"));
  const row = element("li");
  row.append(element("span"), track, element("span"));
  return row;
}
