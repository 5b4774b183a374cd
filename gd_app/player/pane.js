// A static plotly plot with a canvas overlay for animation. The plot is redrawn only when it changes.

import { fitCamera, rotateCamera } from "./camera.js";
import { addKeyboardListeners } from "./keyboard.js";
import { appendElement, parsePayload } from "./loading.js";
import { addRenderListener, getProjection } from "./plotly_internals.js";
import { addDragListener, allowPageScroll } from "./pointer.js";
import { paintScene } from "./scene.js";
import { SurfaceMesh } from "./surface_mesh.js";

const PIXELS_PER_KEY_PRESS = 20; // the drag that one press of an arrow key stands for

let isWebGLAvailable;

/** Return whether the browser can create a WebGL context. The result is cached. */
function hasWebGL() {
  return (isWebGLAvailable ??= Boolean(document.createElement("canvas").getContext("webgl")));
}

export class Pane {
  /** `onInvalidate` is called when the overlay needs repainting. `scale`, if given, overrides devicePixelRatio. */
  constructor(Plotly, parent, name, onInvalidate, scale) {
    Object.assign(this, { Plotly, name, onInvalidate, scale, renderCount: 0 });
    this.element = appendElement("div", `pane ${name}`, parent, { pane: this, tabIndex: -1 }); // a tap focuses it
    this.plot = appendElement("div", "plot", this.element);
    this.canvas = appendElement("canvas", "", this.element);
    this.tooltip = appendElement("output", "tooltip", this.element);
    // Without a GPU, a software canvas and one opaque layer are much faster than two transparent layers.
    const isOpaque = name === "scene" && hasWebGL();
    this.context = this.canvas.getContext("2d", { willReadFrequently: true, alpha: !isOpaque });
    allowPageScroll(this.element);
    if (!isOpaque) return;
    this.bufferContext = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    this.resetButton = appendElement("button", "reset", this.element, { type: "button", textContent: "Reset camera", hidden: true });
    this.resetButton.onclick = () => this.setView(this.initialView);
    // plotly's own rotation extrapolates a drag between frames, so it overshoots at a low frame rate.
    addDragListener(this.element, (dx, dy) => this.handleDrag(dx, dy));
    this.addKeyboardRotation();
    this.plot.addEventListener("webglcontextlost", (event) => this.handleContextLoss(event), true);
  }

  /** Make the 3D plot a tab stop at which the arrow keys rotate the camera. */
  addKeyboardRotation() {
    const hint = "Arrow keys turn the surface.";
    Object.assign(this.element, { tabIndex: 0, role: "application", ariaLabel: `3D view. ${hint}` });
    addKeyboardListeners(this.element, {
      onArrow: (dx, dy) => this.handleDrag(dx * PIXELS_PER_KEY_PRESS, -dy * PIXELS_PER_KEY_PRESS),
      onFocusChange: (hasFocus) => (this.tooltip.value = hasFocus ? hint : ""),
    });
  }

  get pixelRatio() {
    return this.scale ?? devicePixelRatio;
  }

  /** The mapping from fractions of the axes to pixels, or null before the plot renders. */
  get projection() {
    return getProjection(this.plot);
  }

  /** Render the figure `json`, unless it is already displayed at this size and in this theme. */
  async render(json, colourMap, config) {
    const { clientWidth: width, clientHeight: height } = this.element;
    const renderKey = [json, width, height, this.pixelRatio, Object.keys(colourMap).length].join();
    if (renderKey === this.renderKey || !width || !height) return;
    const previousOverlay = this.figure?.overlay;
    Object.assign(this, { renderKey, renderArguments: [json, colourMap, config], figure: parsePayload(json, colourMap) });
    this.backgroundImage = null;
    Object.assign(this.canvas, { width: width * this.pixelRatio, height: height * this.pixelRatio });
    const layout = { ...structuredClone(this.figure.layout), width, height };
    if (layout.scene) {
      if (!hasWebGL()) {
        this.plot.innerHTML = '<p class="message">The 3D view needs WebGL, which this browser lacks or has turned off.</p>';
        return;
      }
      const { overlay, data } = this.figure;
      // The default azimuth changes only with the kind of surface, and a camera chosen for one kind may hide another.
      if (previousOverlay && previousOverlay.azimuth !== overlay.azimuth) this.userCamera = null;
      Object.assign(this.context, { fillStyle: overlay.colours.background }).fillRect(0, 0, this.canvas.width, this.canvas.height);
      this.mesh = new SurfaceMesh(data[0].z, layout.scene.zaxis.range, overlay.contourHeights);
      this.initialView = fitCamera(this.mesh, overlay, width, height);
      this.layoutAspectratio = this.initialView.aspectratio;
      Object.assign(layout.scene, structuredClone({ ...this.initialView, camera: this.userCamera ?? this.initialView.camera }));
    }
    const options = { ...config, displayModeBar: false, plotGlPixelRatio: Math.min(this.pixelRatio, 2) };
    this.isRendering = true;
    await this.Plotly.react(this.plot, this.figure.data, layout, options).finally(() => (this.isRendering = false));
    this.renderCount++;
    if (!this.bufferContext) return;
    addRenderListener(this.plot, () => this.captureBackground());
    this.captureBackground();
  }

  /** Combine plotly's WebGL image of the surface with the floor and axes, and store it as the overlay's background. As
   * ImageData, it keeps the overlay a software canvas. */
  captureBackground() {
    const { bufferContext, projection, initialView, canvas: { width, height } } = this;
    const glCanvas = this.plot.querySelector(".gl-container canvas");
    if (this.isRendering || !projection || !glCanvas?.width || !glCanvas.height) return;
    Object.assign(bufferContext.canvas, { width, height });
    Object.assign(bufferContext, { fillStyle: this.figure.overlay.colours.background }).fillRect(0, 0, width, height);
    bufferContext.scale(this.pixelRatio, this.pixelRatio);
    paintScene(bufferContext, this, glCanvas);
    this.backgroundImage = bufferContext.getImageData(0, 0, width, height);
    this.resetButton.hidden = !this.userCamera && Math.abs(projection.aspectratio.x - initialView.aspectratio.x) < 0.001;
    this.onInvalidate();
  }

  /** Rotate the camera by a drag of `dx` and `dy` pixels. */
  handleDrag(dx, dy) {
    const { projection } = this;
    if (!projection || !(dx || dy)) return;
    const { aspectratio } = projection;
    const camera = rotateCamera(this.mesh, { camera: this.userCamera ?? projection.camera, aspectratio }, dx, dy);
    // A new camera would undo a zoom that the layout lacks. Setting the aspect ratio is slow, so it is done only then.
    this.setView(aspectratio.x === this.layoutAspectratio.x ? { camera } : { camera, aspectratio });
  }

  /** Apply `view`, which has plotly's `camera` and optionally its `aspectratio`, the zoom of an orthographic camera. */
  setView(view) {
    this.layoutAspectratio = view.aspectratio ?? this.layoutAspectratio;
    this.userCamera = view === this.initialView ? null : view.camera;
    const entries = Object.entries(structuredClone(view)).map(([name, value]) => [`scene.${name}`, value]);
    return this.Plotly.relayout(this.plot, Object.fromEntries(entries));
  }

  /** Recreate the plot after the browser reclaims its WebGL context, from which plotly cannot recover. */
  handleContextLoss(event) {
    event.stopPropagation();
    this.close();
    this.tooltip.value = "The browser reset the 3D view. Drawing it again…";
    this.retryTimer = setTimeout(async () => {
      await this.render(...this.renderArguments);
      this.tooltip.value = "";
      this.onInvalidate();
    }, 400);
  }

  /** Purge the plot and release its WebGL context, which `purge` retains. Browsers allow only a few per page. */
  close() {
    const glContext = this.plot.querySelector(".gl-container canvas")?.getContext("webgl");
    clearTimeout(this.retryTimer);
    this.Plotly.purge(this.plot);
    this.plot.replaceChildren();
    this.renderKey = undefined;
    if (glContext && !glContext.isContextLost()) glContext.getExtension("WEBGL_lose_context")?.loseContext();
  }
}
