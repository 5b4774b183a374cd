// A slider over discrete values. During a drag, `previewIndex` is the index of the sweep point to display.

import { appendElement } from "./loading.js";

const STALE_RESPONSE_TIMEOUT_MS = 2000; // how long responses to earlier releases may still arrive

export class Slider {
  /** `onMove` is called when `previewIndex` changes, and `onRelease` with the value at which a drag ends. */
  constructor(parent, onMove, onRelease) {
    this.element = appendElement("div", "slider", parent);
    this.label = appendElement("span", "name", this.element);
    const track = appendElement("span", "track", this.element);
    this.input = appendElement("input", "", track, { type: "range", min: 0, step: 1 });
    this.limitMarker = appendElement("span", "limit", track);
    this.readout = appendElement("output", "", this.element);
    Object.assign(this, { onMove, previewIndex: null });

    this.input.oninput = () => {
      clearTimeout(this.resetTimer);
      this.pendingChange = null;
      this.previewIndex = Number(this.input.value);
      this.input.ariaValueText = this.readout.value = this.spec.texts[this.previewIndex];
      onMove();
    };
    this.input.onchange = () => {
      const value = this.spec.values[this.input.value];
      this.pendingChange = { value, timestamp: performance.now() };
      onRelease(value);
      if (value === this.spec.value) this.resetToSpec();
    };
    this.input.onpointerdown = () => (this.isPressed = true);
    // A drag that ends at its initial value fires no change event, so the preview must end here.
    this.input.onpointerup = this.input.onpointercancel = () => {
      this.isPressed = false;
      this.resetTimer = setTimeout(() => this.pendingChange || this.resetToSpec(), 50);
    };
  }

  /** Show the value, labels and limit in `spec`, which comes from Python. This is deferred during a drag, or if `spec`
   * may be the response to an earlier release. */
  setSpec(spec) {
    this.latestSpec = spec;
    if (this.isPressed) return;
    const pending = this.pendingChange;
    const isStale = pending && spec.value !== pending.value && performance.now() < pending.timestamp + STALE_RESPONSE_TIMEOUT_MS;
    clearTimeout(this.resetTimer);
    if (isStale) this.resetTimer = setTimeout(() => this.resetToSpec(), STALE_RESPONSE_TIMEOUT_MS);
    else this.resetToSpec();
  }

  /** End any preview, and display the value of the latest spec. */
  resetToSpec() {
    const spec = (this.spec = this.latestSpec);
    const wasMoved = this.previewIndex !== null;
    this.previewIndex = this.pendingChange = null;
    this.input.max = spec.values.length - 1;
    this.input.value = spec.index;
    this.input.ariaLabel = this.label.textContent = spec.label;
    this.input.ariaValueText = this.readout.value = spec.text;
    this.limitMarker.hidden = !spec.limit;
    this.limitMarker.textContent = spec.limit?.text ?? "";
    this.limitMarker.style.setProperty("--position", spec.limit?.position ?? 0);
    if (wasMoved) this.onMove();
  }
}
