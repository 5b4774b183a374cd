// Playback controls. Progress is proportional to log(1 + step), so that the early steps are visible in a long run.

import { appendElement } from "./loading.js";

const CONTROLS_HTML = `
  <button class="play" type="button"></button>
  <button class="back" type="button" aria-label="One step back" title="One step back (←)">‹</button>
  <button class="forward" type="button" aria-label="One step forward" title="One step forward (→)">›</button>
  <input class="scrub" type="range" min="0" max="1" step="any" aria-label="Step">
  <output></output>
  <select aria-label="Speed">
    <option value="0.25">¼×</option><option value="0.5">½×</option><option value="1" selected>1×</option>
    <option value="2">2×</option><option value="4">4×</option>
  </select>`;

export class PlaybackControls {
  /** `onStepChange` is called when the step changes, and `onStop` with the step at which the user stops. */
  constructor(root, parent, onStepChange, onStop) {
    this.element = appendElement("fieldset", "controls", parent, { innerHTML: CONTROLS_HTML });
    const [playButton, backButton, forwardButton, seekBar, readout, speedSelect] = this.element.children;
    Object.assign(this, { playButton, seekBar, readout, speedSelect, onStepChange, onStop, isPlaying: false });
    const seekBy = (offset) => this.stopAtStep(Math.floor(this.step) + offset);
    playButton.onclick = () => this.togglePlayback();
    backButton.onclick = () => seekBy(-1);
    forwardButton.onclick = () => seekBy(1);
    seekBar.oninput = () => this.stopAtStep(Math.round(this.getStepAt(Number(seekBar.value))));
    root.tabIndex = 0;
    root.onkeydown = (event) => {
      const handler = {
        " ": () => this.togglePlayback(),
        ArrowLeft: () => seekBy(-1),
        ArrowRight: () => seekBy(1),
        Home: () => this.stopAtStep(0),
        End: () => this.stopAtStep(this.lastStep),
      }[event.key];
      const targetHandlesKey = event.target.closest("select, .slider") || (event.key === " " && event.target.tagName === "BUTTON");
      if (!handler || targetHandlesKey || !this.lastStep) return;
      event.preventDefault();
      handler();
    };
  }

  /** Pause at `step` of a timeline that ends at `lastStep`, without calling the callbacks. */
  resetTimeline(lastStep, step) {
    this.pause();
    Object.assign(this, { lastStep, step: Math.min(step, lastStep), logStepRange: Math.log1p(lastStep) || 1 });
    this.element.disabled = !lastStep;
    this.updateDisplay();
  }

  /** Return the fractional step at `progress`, which runs from 0 to 1. */
  getStepAt(progress) {
    return Math.expm1(progress * this.logStepRange);
  }

  /** Pause at the current step if the animation is playing, and otherwise play it to the end. */
  togglePlayback() {
    if (this.isPlaying) this.stopAtStep(Math.floor(this.step));
    else this.play(() => this.stopAtStep(this.lastStep));
  }

  /** Animate from the current step, or from 0 if it is the last, and call `onEnd` on reaching the last. */
  play(onEnd = () => this.setStep(this.lastStep)) {
    let progress = this.step === this.lastStep ? 0 : Math.log1p(this.step) / this.logStepRange;
    let previousTime;
    const advanceFrame = (now) => {
      progress += (Math.min(now - (previousTime ?? now), 100) / 1000) * (this.speedSelect.value / (1 + this.logStepRange));
      previousTime = now;
      this.isPlaying = progress < 1;
      if (!this.isPlaying) return onEnd();
      this.setStep(this.getStepAt(progress));
      this.frameRequest = requestAnimationFrame(advanceFrame);
    };
    this.pause();
    this.isPlaying = true;
    this.setStep(this.getStepAt(progress));
    this.frameRequest = requestAnimationFrame(advanceFrame);
  }

  /** Stop the animation, and cancel any pending call of `onStop`. */
  pause() {
    this.isPlaying = false;
    cancelAnimationFrame(this.frameRequest);
    clearTimeout(this.debounceTimer);
  }

  /** Pause at `step`, clamped to the timeline, and call `onStop` after a short debounce. */
  stopAtStep(step) {
    this.pause();
    this.setStep(Math.max(0, Math.min(step, this.lastStep)));
    this.debounceTimer = setTimeout(() => this.onStop(this.step), 150);
  }

  /** Show the possibly fractional `step`, and call `onStepChange`. */
  setStep(step) {
    this.step = step;
    this.updateDisplay();
    this.onStepChange();
  }

  /** Update the seek bar, the step counter and the label of the play button. */
  updateDisplay() {
    const [stepText, lastStepText] = [Math.floor(this.step), this.lastStep].map((count) => count.toLocaleString("en"));
    this.seekBar.value = Math.log1p(this.step) / this.logStepRange;
    this.seekBar.ariaValueText = this.readout.value = this.lastStep ? `Step ${stepText} of ${lastStepText}` : "Step 0";
    const label = this.isPlaying ? "Pause" : "Play";
    if (this.playButton.textContent !== label) this.playButton.textContent = label;
  }
}
