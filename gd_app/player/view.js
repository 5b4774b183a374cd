// The root view, which renders a PlayerSpec (see spec.py): its plots, playback controls and sliders.
// The host calls `render` with each spec, and `addPreview` with each sweep that `missingPreviews` names.

import { addKeyboardListeners } from "./keyboard.js";
import { appendElement, isDarkTheme, loadPlotly, parsePayload } from "./loading.js";
import { paintOverlay } from "./paint.js";
import { Pane } from "./pane.js";
import { PlaybackControls } from "./playback.js";
import { addHoverListener, addTapListener } from "./pointer.js";
import { Slider } from "./slider.js";
import { addSaveButton, saveSnapshot } from "./snapshot.js";

const CURSOR_STEP_COUNT = 40; // presses of an arrow key that cross the map

export class PlayerView {
  /** `onAction(name, value)` receives the user's "start", "step" and "slide" actions. */
  constructor(root, onAction) {
    Object.assign(this, { root, onAction, panes: [], sliders: [], previews: {}, queue: Promise.resolve() });
    this.toolbar = appendElement("div", "bar", root);
    this.paneGrid = appendElement("div", "pane-grid", root, { role: "group" });
    this.caption = appendElement("output", "caption", root);
    this.resizeObserver = new ResizeObserver(() => this.spec && this.enqueueTask(() => this.renderPlots()));
    this.resizeObserver.observe(this.paneGrid);
  }

  /** Run the async `task` after all earlier ones, unless the view has been closed, and log any error. */
  enqueueTask(task) {
    return (this.queue = this.queue.then(() => this.isClosed || task()).catch(console.error));
  }

  /** Display `spec`, the figures, frames and controls from Python. It is skipped if a newer one arrives first. */
  render(spec) {
    this.latestSpec = spec;
    return this.enqueueTask(async () => {
      if (spec !== this.latestSpec) return;
      this.paneGrid.className = `pane-grid ${spec.arrangement}`;
      this.paneGrid.ariaLabel = spec.alt;
      const Plotly = await this.loadPlotlyWithRetry(spec.plotly);
      if (!Plotly || !this.root.isConnected) return; // the user may have navigated away during the load
      this.spec = spec;
      this.colourMap = isDarkTheme(this.root) ? spec.darkColours : {};
      this.animation = spec.animation && parsePayload(spec.animation, this.colourMap);
      this.syncPanes(Plotly, Object.keys(spec.figures));
      const shouldAutoplay = this.updateControls(spec);
      await this.renderPlots();
      if (shouldAutoplay) this.controls.play();
      this.root.dataset.drawn = Number(this.root.dataset.drawn ?? 0) + 1;
    });
  }

  /** Load plotly.js from `url`. On failure, show a message and retry with exponential backoff. */
  async loadPlotlyWithRetry(url) {
    for (let delayMs = 500; !this.isClosed; delayMs = Math.min(2 * delayMs, 8000)) {
      try {
        const Plotly = await loadPlotly(url);
        this.paneGrid.querySelector(":scope > .message")?.remove();
        return Plotly;
      } catch {
        this.paneGrid.innerHTML = '<p class="message" role="status">The code that draws the plots did not load. Trying again…</p>';
        await new Promise((resolve) => setTimeout(resolve, delayMs));
      }
    }
  }

  /** Rebuild the panes unless they already match `names`. */
  syncPanes(Plotly, names) {
    if (names.join() === this.panes.map(({ name }) => name).join()) return;
    for (const pane of this.panes) pane.close();
    this.paneGrid.replaceChildren();
    this.panes = names.map((name) => this.createPane(Plotly, name));
  }

  /** Create the plot `name` with its save button. The map and the 3D surface also get hover and tap listeners. */
  createPane(Plotly, name) {
    const pane = new Pane(Plotly, this.paneGrid, name, () => this.paintOverlays([pane]));
    addSaveButton(pane.element, "Save this plot as a picture", () => this.saveImage([pane], name === "scene" ? "surface" : name));
    if (name !== "map" && name !== "scene") return pane;
    addHoverListener(pane.element, (pixel) => this.handleHover(pane, pixel));
    addTapListener(pane.element, (pixel) => this.selectPoint(pane, this.getAxisFractions(pane, pixel)));
    if (name === "map") this.addKeyboardCursor(pane);
    return pane;
  }

  /** Send the point at `fractions` of the axes of `pane` as a "start" action, if there is one and the spec allows it. */
  selectPoint(pane, fractions) {
    if (fractions && this.spec.clickable) this.onAction("start", toDataCoordinates(pane, fractions));
  }

  /** Give the map `pane` a cursor that the arrow keys move, as the mouse would. Enter selects its point. */
  addKeyboardCursor(pane) {
    const cursor = appendElement("span", "cursor", pane.element);
    let indices = [CURSOR_STEP_COUNT / 2, CURSOR_STEP_COUNT / 2];
    const getFractions = () => indices.map((index) => index / CURSOR_STEP_COUNT);
    const moveCursor = (...offsets) => {
      indices = indices.map((index, axis) => Math.min(Math.max(index + offsets[axis], 1), CURSOR_STEP_COUNT - 1));
      const pixel = pane.projection?.toPixel(...getFractions());
      if (pixel) cursor.style.translate = `${pixel[0]}px ${pixel[1]}px`;
      this.handleHover(pane, pixel);
    };
    const hint = "Arrow keys move, and Enter chooses.";
    Object.assign(pane.element, { role: "application", ariaLabel: `Contour map. ${hint}` });
    addKeyboardListeners(pane.element, {
      onArrow: moveCursor,
      onEnter: () => this.selectPoint(pane, getFractions()),
      onFocusChange: (hasFocus) => {
        if (!hasFocus) return this.handleHover(pane, null);
        moveCursor(0, 0);
        pane.tooltip.value = hint;
      },
    });
  }

  /** Add the play, step and seek controls to the toolbar, with a button that saves all plots as an image. */
  addPlaybackControls() {
    this.controls = new PlaybackControls(this.root, this.toolbar, () => this.paintOverlays(), (step) => this.onAction("step", step));
    addSaveButton(this.controls.element, "Save all the plots as one picture", () => this.saveImage(this.panes, "descent"));
  }

  /** Update the playback controls and sliders, and return whether to autoplay.
   * Unchanged runs keep their step, and runs that result from a slider drag do not autoplay. */
  updateControls({ playback, sliders, clickable, arrangement }) {
    const wasDragged = this.sliders.some((slider) => slider.previewIndex !== null);
    const hasNewRuns = playback && playback.runsHash !== this.runsHash;
    this.runsHash = playback?.runsHash;
    this.root.classList.toggle("clickable", clickable);
    for (const { name, element } of this.panes) if (name === "map") element.tabIndex = clickable ? 0 : -1;
    if (playback && !this.controls) this.addPlaybackControls();
    if (hasNewRuns) this.controls.resetTimeline(playback.lastStep, playback.step || playback.lastStep);
    for (const slider of this.sliders.splice(sliders.length)) slider.element.remove();
    sliders.forEach((spec, i) => {
      this.sliders[i] ??= new Slider(this.toolbar, () => this.handleSliderMove(), (value) => this.onAction("slide", [i, value]));
      // In the "model" arrangement, each slider is above the plot of its parameter.
      const { element } = this.sliders[i];
      if (arrangement === "model" && element.parentNode !== this.paneGrid) this.panes.find(({ name }) => name === `slice-${i}`).element.before(element);
      this.sliders[i].setSpec(spec);
    });
    const prefersReducedMotion = matchMedia("(prefers-reduced-motion: reduce)").matches;
    return hasNewRuns && playback.autoplay && playback.lastStep && !playback.step && !wasDragged && !prefersReducedMotion;
  }

  /** Render each pane's static figure, and then paint the current frame over them. */
  async renderPlots() {
    const { figures, config } = this.spec;
    await Promise.all(this.panes.map((pane) => pane.render(figures[pane.name], this.colourMap, config)));
    this.paintOverlays();
  }

  /** The names of the precomputed frame sets, for sliders and for hovering, that have yet to be fetched. "starts" is
   * needed only with a pointer that can hover. */
  get missingPreviews() {
    const cacheKeys = this.spec?.previewKeys ?? {};
    const isNeeded = (name) => name !== "starts" || matchMedia("(any-hover: hover)").matches || this.hasHovered;
    return Object.keys(cacheKeys).filter((name) => this.previews[name]?.cacheKey !== cacheKeys[name] && isNeeded(name));
  }

  /** Store the fetched `json` of the precomputed frames `name`, which follow a drag or the pointer, and repaint. */
  addPreview({ name, cacheKey, json }) {
    this.previews[name] = { cacheKey, json };
    this.getSweep(name); // parse now rather than during a drag
    this.paintOverlays();
  }

  /** Return the precomputed frames `name`, parsed for the current theme, or null if they are missing or stale. */
  getSweep(name) {
    const preview = this.previews[name];
    if (!preview || preview.cacheKey !== this.spec.previewKeys[name]) return null;
    const themeKey = Object.keys(this.colourMap).length;
    if (preview.themeKey !== themeKey) Object.assign(preview, { themeKey, sweep: parsePayload(preview.json, this.colourMap) });
    return preview.sweep;
  }

  /** The precomputed frames for the value of the slider that is being dragged, if any. */
  get sweepPoint() {
    const slider = this.sliders.find(({ previewIndex }) => previewIndex !== null);
    return slider && this.getSweep(slider.spec.sweep)?.[slider.previewIndex];
  }

  /** The precomputed descent path from the grid point nearest to the pointer, or null. */
  get hoverPath() {
    const grid = this.pointerPosition && this.spec.clickable && this.getSweep("starts");
    if (!grid) return null;
    const [column, row] = this.pointerPosition.map((fraction) => Math.round(fraction * (grid.gridSize - 1)));
    const i = row * grid.gridSize + column;
    return { x: grid.x[i], y: grid.y[i], colour: grid.colours[grid.colourIndices[i]] };
  }

  /** Repaint for the slider's new position, after ending any playback or locked preview. */
  handleSliderMove() {
    const lastStep = this.spec.playback?.lastStep;
    if (this.controls?.isPlaying || this.isPreviewLocked) this.controls.resetTimeline(lastStep, lastStep);
    this.isPreviewLocked = false;
    this.paintOverlays();
  }

  /** Keep the precomputed descent of the slider's value displayed and make it playable. This is for a page with no
   * server, which cannot compute a new run. */
  lockPreview() {
    if (!this.sweepPoint) return;
    this.isPreviewLocked = true;
    this.controls.resetTimeline(this.sweepPoint.steps.at(-1), Infinity);
    this.paintOverlays();
  }

  /** Return `pixel` as fractions of the axes of `pane`, or null if it is outside them. */
  getAxisFractions(pane, pixel) {
    const fractions = pixel && pane.projection?.toFractions?.(...pixel);
    return fractions?.every((fraction) => fraction >= 0 && fraction <= 1) ? fractions : null;
  }

  /** Show the tooltip for the pointer's `pixel` in `pane`, and the descent from there. Null clears both. */
  handleHover(pane, pixel) {
    const fractions = this.getAxisFractions(pane, pixel);
    const target = pixel && pane.tooltipTargets?.find(([[x, y]]) => Math.hypot(x - pixel[0], y - pixel[1]) < 10);
    pane.tooltip.value = target ? target[1] : fractions ? describePoint(pane, fractions) : "";
    pane.tooltip.classList.toggle("low", Boolean(pixel) && pixel[1] < 90);
    if (!fractions && !this.pointerPosition) return;
    Object.assign(this, { pointerPosition: fractions, hasHovered: true });
    this.paintOverlays(this.panes.filter(({ name }) => name === "map" || name === "scene"));
  }

  /** The animation with each run at its current frame. While a slider previews a value, the precomputed runs of that
   * value replace all but the pinned (saved) runs, and during the drag they are shown at their last step. */
  get frameState() {
    const { animation, sweepPoint } = this;
    if (!animation) return null;
    const step = sweepPoint && !this.isPreviewLocked ? sweepPoint.steps.at(-1) : (this.controls?.step ?? Infinity);
    const seekRuns = ({ steps }, runs) => runs.map((run) => ({ ...run, steps, frame: findFrameIndex(run, steps, step) }));
    const runs = sweepPoint
      ? [...seekRuns(animation, animation.runs.filter((run) => run.pinned)), ...seekRuns(sweepPoint, sweepPoint.runs)]
      : seekRuns(animation, animation.runs);
    return { ...animation, runs, text: (sweepPoint ?? animation).text ?? "" };
  }

  /** Paint the current frame over `panes`, and update the caption and the CSS classes of a preview. */
  paintOverlays(panes = this.panes) {
    const { frameState, hoverPath, sweepPoint, isPreviewLocked } = this;
    if (!frameState) return;
    for (const pane of panes) paintOverlay(pane, { ...frameState, hoverPath });
    if (this.caption.value !== frameState.text) this.caption.value = frameState.text;
    this.root.classList.toggle("previewing", Boolean(sweepPoint && !isPreviewLocked));
    this.root.classList.toggle("preview-locked", Boolean(sweepPoint && isPreviewLocked));
  }

  /** The [colours, text] items below a saved image. During a preview, the legend has only the pinned runs. */
  get footerItems() {
    const pinnedColours = (this.animation?.runs ?? []).filter((run) => run.pinned).map((run) => run.colour);
    const legend = parsePayload(JSON.stringify(this.spec.legend), this.colourMap);
    const texts = [this.controls?.readout.value, this.caption.value].filter(Boolean);
    return [...texts.map((text) => [[], text]), ...legend.filter(([[colour]]) => !this.sweepPoint || pinnedColours.includes(colour))];
  }

  /** Download `panes` as one image, named after `fileStem` and the current step. */
  saveImage(panes, fileStem) {
    const suffix = this.controls ? `_step_${Math.floor(this.controls.step)}` : "";
    return this.enqueueTask(() => saveSnapshot(this, panes, fileStem + suffix));
  }

  /** Stop the playback and the resize observer, and release the plots once the queued tasks have finished. */
  close() {
    this.isClosed = true;
    this.controls?.pause();
    this.resizeObserver.disconnect();
    this.queue.then(() => this.panes.forEach((pane) => pane.close()));
  }
}

/** Return the fractional index of `step` in `steps`, clamped to the last frame of `run`. */
function findFrameIndex(run, steps, step) {
  const index = steps.findLastIndex((frameStep) => frameStep <= step);
  const fraction = index + 1 < steps.length ? (step - steps[index]) / (steps[index + 1] - steps[index]) : 0;
  return Math.min(index + fraction, run.frameCount - 1);
}

/** Convert `fractions` of the axes of a 2D `pane` to data coordinates. */
function toDataCoordinates(pane, fractions) {
  const { xaxis, yaxis } = pane.figure.layout;
  return [xaxis, yaxis].map(({ range: [low, high] }, i) => low + fractions[i] * (high - low));
}

/** Return tooltip text such as "w = 1.2, b = 3" for the point at `fractions` of the axes of `pane`. */
function describePoint(pane, fractions) {
  const formatNumber = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 }).replace("-", "−");
  const point = toDataCoordinates(pane, fractions);
  return pane.figure.layout.meta.map(({ text }, i) => `${text} = ${formatNumber(point[i])}`).join(", ");
}
