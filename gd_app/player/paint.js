// Paints one frame of an animation (see frames.py) on the canvas overlay of each kind of pane.
// A `frameState` is the animation with a fractional `frame` index on each run, and an optional `hoverPath`.

import { paintExcludedRegions } from "./scene.js";
import { drawArrow, drawCircle, drawDiamond, drawLabel, drawPolyline, drawSegments, drawStar, drawWithClip, drawWithOpacity } from "./shapes.js";
import { UNIT_SQUARE } from "./surface_mesh.js";

const GAP = [NaN, NaN];
const TANGENT_PIXELS = 110;
const MAX_OPAQUE_LENGTH = 1.5; // in axis lengths; the rest of a path is translucent, so as not to hide the surface

/** Return `values` linearly interpolated at the fractional index `frame`. */
function interpolateFrame(values, frame) {
  const index = Math.floor(frame);
  return frame === index ? values[frame] : values[index] + (values[index + 1] - values[index]) * (frame - index);
}

/** Return the [x, y] points of a path up to the fractional index `frame`. */
function slicePath(xs, ys, frame) {
  const points = [];
  for (let i = 0; i < frame; i++) points.push([xs[i], ys[i]]);
  return [...points, [interpolateFrame(xs, frame), interpolateFrame(ys, frame)]];
}

/** Return how many leading points of `path` cover the arc length `length`. */
function countPointsWithin(path, length) {
  let count = 1;
  for (; count < path.length && length > 0; count++) {
    length -= Math.hypot(path[count][0] - path[count - 1][0], path[count][1] - path[count - 1][1]);
  }
  return count;
}

/** Repaint the canvas over the plot `pane` with one animation frame, `frameState`: its paths, markers or models. */
export function paintOverlay(pane, frameState) {
  const { context, projection, canvas } = pane;
  if (pane.backgroundImage) context.putImageData(pane.backgroundImage, 0, 0);
  else if (pane.bufferContext) return; // plotly has not rendered the surface yet
  else context.clearRect(0, 0, canvas.width, canvas.height);
  pane.tooltipTargets = [];
  if (!projection) return;
  context.save();
  context.scale(pane.pixelRatio, pane.pixelRatio);
  context.lineJoin = "bevel";
  const paintContent = { scene: paintScenePaths, map: paintMap, fit: paintFit, loss: paintLoss }[pane.name] ?? paintSlice;
  drawWithClip(context, projection.box, () => paintContent(pane, projection, frameState));
  if (pane.name === "scene" || pane.name === "map") paintMarkers(pane, projection, frameState);
  if (paintContent === paintSlice) paintSliceMarker(pane, projection, frameState);
  context.restore();
}

/** Convert a point from fractions of the map's axes to fractions of the 3D axes of `pane`, whose window may differ. */
function toScenePoint(pane, point) {
  return pane.figure.overlay.mapWindow.map(([low, high], axis) => low + point[axis] * (high - low));
}

/** Return the pixel of `pane` that shows `point`, in fractions of the map's axes, or a gap if it is out of view. */
function toMarkerPixel(pane, projection, point) {
  if (!pane.mesh) return Math.min(...point) >= 0 && Math.max(...point) <= 1 ? projection.toPixel(...point) : GAP;
  const [x, y] = toScenePoint(pane, point);
  return projection.toPixel(x, y, pane.mesh.getHeight(x, y));
}

/** Paint the paths on the surface. A bowl is drawn as if transparent, and other surfaces fade what they hide. */
function paintScenePaths(pane, projection, frameState) {
  const { context, mesh, figure } = pane;
  const toPixel = ([x, y]) => projection.toPixel(x, y, mesh.getHeight(x, y));
  mesh.setViewDirection(projection.viewDirection);
  paintPaths(context, frameState, (path, colour, lineWidth, dash) => {
    // A 1-pixel line needs fewer segments.
    const points = mesh.subdividePath(path.map((point) => toScenePoint(pane, point)), lineWidth > 1 ? 80 : 24);
    const pixels = points.map(toPixel);
    const occluded = points.map(([x, y], i) => !figure.overlay.isBowl && !Number.isNaN(pixels[i][0]) && mesh.isOccluded(x, y));
    const visiblePixels = pixels.map((pixel, i) => (occluded[i] ? GAP : pixel));
    // An outline separates a blue path from the blue surface.
    if (lineWidth > 1) drawWithOpacity(context, 0.6, () => drawPolyline(context, visiblePixels, frameState.background, lineWidth + 3, dash));
    drawPolyline(context, visiblePixels, colour, lineWidth > 1 ? 1.3 * lineWidth : 1, dash);
    if (!occluded.includes(true)) return;
    const occludedPixels = pixels.map((pixel, i) => (occluded[i - 1] || occluded[i] || occluded[i + 1] ? pixel : GAP));
    drawWithOpacity(context, 0.55, () => drawPolyline(context, occludedPixels, colour, lineWidth, dash));
  });
}

/** Paint the contour map's overlay: regions outside the bounds, slider crosshairs, paths, and arrows or tangents. */
function paintMap({ context }, projection, frameState) {
  const toPixel = ([x, y]) => projection.toPixel(x, y);
  paintExcludedRegions(context, [UNIT_SQUARE], frameState.excluded, toPixel, frameState.excludedColour, frameState.foreground);
  for (const { x: [x], y: [y] } of frameState.runs.filter((run) => run.slices)) {
    drawSegments(context, [[[0, y], [1, y]], [[x, 0], [x, 1]]].map((line) => line.map(toPixel)), frameState.sliceColour, 2);
  }
  paintPaths(context, frameState, (path, ...lineStyle) => drawPolyline(context, path.map(toPixel), ...lineStyle));
  for (const { x, y, descentAngles, tangentSlopes, frame } of frameState.runs) {
    const point = [interpolateFrame(x, frame), interpolateFrame(y, frame)];
    if (tangentSlopes) {
      const slope = tangentSlopes[Math.floor(frame)];
      const halfWidth = 0.09 / Math.hypot(1, slope);
      const endpoints = [-halfWidth, halfWidth].map((dx) => toPixel([point[0] + dx, point[1] + dx * slope]));
      drawPolyline(context, endpoints, frameState.foreground, 1.5);
    }
    if (!descentAngles || frame >= x.length - 1) continue;
    drawArrow(context, toPixel(point), descentAngles[Math.floor(frame)], projection.box, frameState.foreground);
  }
}

/** Paint the runs and the hover path on the surface or the map, with `drawPath(path, colour, lineWidth, dash)`. */
function paintPaths(context, { runs, hoverPath, lineWidth }, drawPath) {
  for (const { x, y, frame, colour, pinned } of runs) {
    const path = slicePath(x, y, frame);
    const opaqueCount = countPointsWithin(path, MAX_OPAQUE_LENGTH);
    drawPath(path.slice(0, opaqueCount), colour, pinned ? 2.5 : lineWidth);
    if (opaqueCount < path.length) drawWithOpacity(context, 0.45, () => drawPath(path.slice(opaqueCount - 1), colour, 1));
  }
  if (!hoverPath) return;
  const { x, y, colour } = hoverPath;
  drawWithOpacity(context, 0.75, () => drawPath(slicePath(x, y, x.length - 1), colour, 2, [5, 4]));
}

/** Paint the minima, starts and current iterates. Markers within the axes are not clipped, and others are omitted. */
function paintMarkers(pane, projection, { runs, minima, hoverPath, foreground, background }) {
  const { context, tooltipTargets } = pane;
  const toPixel = (...point) => toMarkerPixel(pane, projection, point);
  if (hoverPath) drawCircle(context, toPixel(hoverPath.x[0], hoverPath.y[0]), 4, background, hoverPath.colour);
  for (const minimum of minima) {
    drawDiamond(context, toPixel(...minimum.position), background, foreground);
    tooltipTargets.push([toPixel(...minimum.position), minimum.text]);
  }
  for (const run of runs) {
    const start = toPixel(run.x[0], run.y[0]);
    if (run.hasUserStart) drawStar(context, start, background, run.colour);
    else drawCircle(context, start, 4.5, background, run.colour);
    if (run.text) tooltipTargets.push([start, run.text]);
  }
  for (const { x, y, frame, colour } of runs) {
    drawCircle(context, toPixel(interpolateFrame(x, frame), interpolateFrame(y, frame)), 4.5, colour);
  }
  for (const minimum of minima) {
    const [x, y] = toPixel(...minimum.position);
    const [fontSize, fitsAbove] = [minima.length > 4 ? 14 : 20, y > 32];
    drawLabel(context, fitsAbove ? [x, y - 16] : [x + 20, y + 8], minimum.name, `700 ${fontSize}px`, foreground, background);
  }
}

/** Return the loss along one slider's parameter, for the pane named "slice-0" or "slice-1" (see manual.py). */
function getSlice({ name }, { runs }) {
  return runs[0].slices[name.at(-1)];
}

/** Paint the loss against one parameter, with its tangent at the current value. */
function paintSlice(pane, projection, frameState) {
  const { heights, x, y, tangentSlope } = getSlice(pane, frameState);
  const { context } = pane;
  const toPixel = (point) => projection.toPixel(...point);
  const regions = frameState.excludedBySlice[pane.name.at(-1)];
  paintExcludedRegions(context, [UNIT_SQUARE], regions, toPixel, frameState.excludedColour, frameState.foreground);
  drawPolyline(context, Array.from(heights, (height, i) => toPixel([i / (heights.length - 1), height])), frameState.sliceColour, 2.5);
  if (tangentSlope === null) return;
  const [, , width, height] = projection.box;
  const halfWidth = TANGENT_PIXELS / 2 / Math.hypot(width, tangentSlope * height);
  drawPolyline(context, [-halfWidth, halfWidth].map((dx) => toPixel([x + dx, y + dx * tangentSlope])), frameState.foreground, 1.75);
}

/** Paint the current point on a plot of the loss against one parameter, and above the plot its derivative. */
function paintSliceMarker(pane, projection, frameState) {
  const { x, y, text } = getSlice(pane, frameState);
  const [left, top, width] = projection.box;
  drawLabel(pane.context, [left + width / 2, top - 6], text, "600 14px", frameState.foreground, frameState.background);
  if (y !== null) drawCircle(pane.context, toMarkerPixel(pane, projection, [x, y]), 5.5, frameState.runs[0].colour, frameState.background);
}

/** Paint a square on each of `residuals`, a pair of pixels, on the side that faces the centre of `box`. */
function paintSquares(context, residuals, colour, [left, , width]) {
  const opacity = Math.min(0.2, 0.55 / Math.sqrt(residuals.length)); // many squares overlap
  Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineWidth: 1 });
  for (const [[x, y], [, predictedY]] of residuals) {
    const square = [x, y, Math.abs(predictedY - y) * (x < left + width / 2 ? 1 : -1), predictedY - y];
    drawWithOpacity(context, opacity / 2, () => context.fillRect(...square));
    drawWithOpacity(context, 0.25 + 2 * opacity, () => context.strokeRect(...square));
  }
}

/** Paint loss against step. The axis ranges vary by run, so `loss` holds log10 values rather than axis fractions. */
function paintLoss({ context, figure }, projection, { runs, lineWidth }) {
  const { xaxis, yaxis } = figure.layout;
  const toFraction = (value, { range: [low, high] }) => (value - low) / (high - low);
  const toPixel = ([step, loss]) => projection.toPixel(toFraction(Math.log1p(step), xaxis), toFraction(loss, yaxis));
  for (const { steps, loss, frame, colour } of runs) {
    const pixels = slicePath(steps, loss, frame).map(toPixel);
    drawPolyline(context, pixels, colour, lineWidth);
    drawCircle(context, pixels.at(-1), 4.5, colour);
  }
}

/** Paint each run's model: a curve for one input, a point per row for several, or a decision boundary. */
function paintFit({ context }, projection, { runs, rows, showsSquares }) {
  for (const run of runs) {
    const hasOnlyFinalCurve = run.curves?.length === 1 && run.frameCount > 1; // as in a sweep point
    if (!run.curves || (hasOnlyFinalCurve && run.frame < run.frameCount - 1)) continue;
    const frame = Math.min(run.frame, run.curves.length - 1);
    const [previous, next] = [run.curves[Math.floor(frame)], run.curves[Math.ceil(frame)]];
    const pixels = run.boundaryX
      ? Array.from(run.boundaryX[Math.floor(frame)], (x, i) => projection.toPixel(x, previous[i]))
      : Array.from(rows.curveX, (x, i) => projection.toPixel(x, interpolateFrame([previous[i], next[i]], frame % 1)));
    if (run.predicted) {
      const residuals = Array.from(rows.x, (x, i) => [projection.toPixel(x, rows.y[i]), projection.toPixel(x, run.predicted[i])]);
      if (showsSquares) paintSquares(context, residuals, run.colour, projection.box);
      drawWithOpacity(context, 0.45, () => drawPolyline(context, residuals.flatMap((pair) => [...pair, GAP]), run.colour, 1));
    }
    if (rows.dotted) for (const pixel of pixels) drawCircle(context, pixel, run.predicted ? 3.5 : 2.5, run.colour);
    else drawPolyline(context, pixels, run.colour, run.predicted ? 3 : 2.5);
  }
}
