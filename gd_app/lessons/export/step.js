// One step of an exported lesson: it takes a guess, and then replaces the plots with those that show the results.

import { StandalonePlayer, darkSchemeQuery, readPayload, renderLegend } from "../../exports/html/standalone.js";

const main = document.querySelector("main");
const form = main.querySelector("form");
const input = form?.querySelector("input"); // only in a step that asks for a number
// By the id of each player's container. Its payload for a state is in the element "<id>-<state>".
const players = new Map(
  [...main.querySelectorAll(".descent-lab")].map((root) => [root.parentElement.id, new StandalonePlayer(root, main.dataset.plotly)]),
);

/** Load every player with its payload for the page's state, "question" or "results". */
function loadPlayers() {
  const { state } = main.dataset;
  players.forEach(async (player, id) => {
    const payload = await readPayload(`${id}-${state}`);
    if (state !== main.dataset.state) return; // the student answered during decompression
    if (id === "player") renderLegend(payload.spec);
    await player.load(payload);
  });
}

/** Return the number in `input`, read in the first of its decimal formats that matches, or NaN. */
function parseGuess() {
  const text = input.value.trim().replaceAll("−", "-");
  for (const [mark, pattern] of JSON.parse(input.dataset.formats)) {
    const match = text.match(new RegExp(`^([-+]?)(${pattern})(e[-+]?\\d+)?$`, "i"));
    if (!match) continue;
    const [, sign, digits, exponent = ""] = match;
    const parts = digits.split(mark).map((part) => part.replace(/\D/g, ""));
    return Number(sign + parts.join(".") + exponent);
  }
  return NaN;
}

/** Return whether the guess that `button` submitted is correct. */
function isGuessCorrect(button) {
  if (button.matches(".skip")) return false;
  if (!input) return "correct" in button.dataset;
  const guess = parseGuess();
  return Number(input.dataset.low) <= guess && guess <= Number(input.dataset.high);
}

/** Show the verdict and the explanation for a submitted answer, and then the plots with the results. */
function handleGuess(event) {
  event.preventDefault();
  const isCorrect = isGuessCorrect(event.submitter);
  for (const button of form.querySelectorAll("[aria-pressed]")) button.ariaPressed = button === event.submitter;
  form.querySelector(".skip").disabled = true;
  const feedback = main.querySelector(".feedback");
  const verdict = feedback.firstElementChild;
  verdict.textContent = isCorrect ? verdict.dataset.correct : verdict.dataset.incorrect;
  feedback.classList.toggle("correct", isCorrect);
  feedback.hidden = false;
  if (main.dataset.state === "results") return;
  main.dataset.state = "results";
  loadPlayers();
}

form?.addEventListener("submit", handleGuess);
input?.addEventListener("input", () => input.setCustomValidity(Number.isNaN(parseGuess()) ? "Enter a number, with no unit." : ""));
darkSchemeQuery.onchange = () => {
  players.forEach((player) => player.render());
  renderLegend(players.get("player").spec);
};
loadPlayers();
