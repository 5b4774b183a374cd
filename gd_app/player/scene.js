// Paints the static parts of the 3D plot (see figures/surface.py): the floor, the surface, its contours and the axes.

import { drawLabel, drawPolyline, drawSegments, drawWithOpacity, fillPolygons } from "./shapes.js";
import { clipToRegions, UNIT_SQUARE } from "./surface_mesh.js";

const TICK_FONT = "14px";
const TITLE_FONT = "700 17px";
const SURFACE_OPACITY = { bowl: 0.68, other: 0.88 }; // paths run inside a bowl, so it must look transparent

/** Paint the scene of `pane` on `context`. `surfaceCanvas` holds plotly's render of the surface. */
export function paintScene(context, { figure, mesh, projection }, surfaceCanvas) {
  const { overlay, layout } = figure;
  mesh.setViewDirection(projection.viewDirection);
  paintFloor(context, projection, mesh, layout.meta, overlay);
  const paintExcluded = (polygons) => {
    const toPixel = ([x, y, z = 0]) => projection.toPixel(x, y, z);
    paintExcludedRegions(context, polygons, overlay.excluded, toPixel, overlay.colours.excluded, overlay.colours.foreground);
  };
  drawWithOpacity(context, 0.45, () => paintExcluded([UNIT_SQUARE]));
  drawWithOpacity(context, SURFACE_OPACITY[overlay.isBowl ? "bowl" : "other"], () => context.drawImage(surfaceCanvas, ...projection.box));
  if (overlay.isBowl) paintOpening(context, projection, mesh, overlay);
  if (overlay.excluded.length) paintExcluded(mesh.visibleCells);
  paintContours(context, projection, mesh, overlay);
  if (overlay.isBowl) paintSilhouette(context, projection, mesh, overlay);
  for (const axis of [0, 1]) paintParameterAxis(context, projection, axis, layout.meta[axis], overlay.colours);
  paintLossAxis(context, projection, layout.meta[2], overlay.colours);
}

/** Shade the parts of `polygons` that the bounds exclude (see `clipToRegions`), and draw the edges of `regions`. */
export function paintExcludedRegions(context, polygons, regions, toPixel, fill, edgeColour) {
  const { parts, edges } = clipToRegions(polygons, regions);
  fillPolygons(context, parts.map((part) => part.map(toPixel)), fill);
  drawSegments(context, edges.map((edge) => edge.map(toPixel)), edgeColour, 1.5);
}

/** Return the [x, y] point at `position` along `axis` and `crossPosition` along the other axis. */
function toFloorPoint(axis, position, crossPosition) {
  return axis ? [crossPosition, position] : [position, crossPosition];
}

/** Return the cross position, 0 or 1, of the floor's edge along `axis` that is nearer to the camera. */
function getNearEdge(projection, axis) {
  return projection.viewDirection[1 - axis] > 0 ? 1 : 0;
}

/** Paint the floor with its grid and the projected contours. Under a bowl, lines lead from the minimum to the axes. */
function paintFloor(context, projection, mesh, axes, { colours, isBowl, minimum }) {
  const toPixel = ([x, y]) => projection.toPixel(x, y, 0);
  fillPolygons(context, [UNIT_SQUARE.map(toPixel)], colours.floor);
  const gridLines = [0, 1].flatMap((axis) =>
    [0, 1, ...axes[axis].ticks.map(({ position }) => position)].map((position) =>
      [0, 1].map((edge) => toPixel(toFloorPoint(axis, position, edge))),
    ),
  );
  drawSegments(context, gridLines, colours.grid, 1);
  const contours = mesh.contours.flat().map((segment) => segment.map(toPixel));
  drawWithOpacity(context, 0.3, () => drawSegments(context, contours, colours.contour, 1));
  if (!isBowl) return;
  const axisPoints = [0, 1].map((axis) => toFloorPoint(axis, minimum[axis], getNearEdge(projection, axis)));
  for (const end of [...axisPoints.map(toPixel), projection.toPixel(...minimum, mesh.getHeight(...minimum))]) {
    drawPolyline(context, [toPixel(minimum), end], colours.muted, 1.5, [4, 4]);
  }
}

/** Tint the area within a bowl's rim, to distinguish its inside from its outside. */
function paintOpening(context, projection, mesh, { colours, minimum }) {
  const getAngle = ([x, y]) => Math.atan2(y - minimum[1], x - minimum[0]);
  const rim = mesh.contours.at(-1).flat().sort((a, b) => getAngle(a) - getAngle(b));
  drawWithOpacity(context, 0.4, () => fillPolygons(context, [rim.map((point) => projection.toPixel(...point))], colours.background));
}

/** Outline a bowl. The line covers the edge of plotly's render, which shows the cells of the grid. */
function paintSilhouette(context, projection, mesh, { colours }) {
  const pixels = mesh.findSilhouetteSegments().map((segment) => segment.map((point) => projection.toPixel(...point)));
  drawSegments(context, pixels, colours.contour, 2);
}

/** Paint the contours on the surface, faintly where it hides them. A bowl's last contour is its rim. */
function paintContours(context, projection, mesh, { colours, isBowl }) {
  mesh.contours.forEach((segments, i) => {
    const isRim = isBowl && i === mesh.contours.length - 1;
    for (const [isOccluded, group] of Map.groupBy(segments, ([[x, y]]) => !isRim && mesh.isOccluded(x, y))) {
      const pixels = group.map((segment) => segment.map((point) => projection.toPixel(...point)));
      const opacity = isRim ? 1 : isOccluded ? 0.2 : 0.55;
      drawWithOpacity(context, opacity, () => drawSegments(context, pixels, colours.contour, isRim ? 2.5 : 1));
    }
  });
}

/** Paint the line, tick labels and title of a parameter's `axis`, along the floor's near edge. */
function paintParameterAxis(context, projection, axis, { text, ticks }, { foreground, muted, background }) {
  const toPixel = (position) => projection.toPixel(...toFloorPoint(axis, position, getNearEdge(projection, axis)), 0);
  const [start, end, centre] = [toPixel(0), toPixel(1), projection.toPixel(0.5, 0.5, 0)];
  const length = Math.hypot(end[0] - start[0], end[1] - start[1]);
  const normal = [(start[1] - end[1]) / length, (end[0] - start[0]) / length];
  const outwardSign = Math.sign((start[0] - centre[0]) * normal[0] + (start[1] - centre[1]) * normal[1]);
  /** Return the centre of a label of `halfWidth` that is `gap` pixels outside the edge at `position`. */
  const offsetPixel = (position, gap, halfWidth = 0) =>
    toPixel(position).map((pixel, i) => pixel + outwardSign * normal[i] * (gap + halfWidth * Math.abs(normal[0])));
  const getLabelPixel = (position, gap, label) => {
    const [x, y] = offsetPixel(position, gap, 4 * label.length);
    return [x, Math.min(y + 5, projection.box[3] - 4)];
  };
  drawSegments(context, [[start, end], ...ticks.map(({ position }) => [toPixel(position), offsetPixel(position, 5)])], muted, 1.5);
  const stride = Math.ceil((ticks.length * 34) / length); // a foreshortened axis has room for fewer labels
  const tickWidth = 7 * Math.max(0, ...ticks.map((tick) => tick.text.length));
  const [titleX, titleY] = getLabelPixel(0.5, 36 + tickWidth * Math.abs(normal[0]), text);
  drawLabel(context, [titleX, titleY], text, TITLE_FONT, foreground, background);
  for (const tick of ticks.filter((_, i) => i % stride === 0)) {
    const [x, y] = getLabelPixel(tick.position, 15, tick.text);
    // At the bottom of the pane, the title moves up among the tick labels.
    const overlapsTitle = Math.abs(y - titleY) < 12 && Math.abs(x - titleX) < 4.5 * (text.length + tick.text.length);
    if (!overlapsTitle) drawLabel(context, [x, y], tick.text, TICK_FONT, muted, background);
  }
}

/** Paint the vertical axis, which stands on the corner of the floor that is leftmost on the screen. */
function paintLossAxis(context, projection, { text, ticks }, { foreground, muted, background }) {
  const [corner] = UNIT_SQUARE.toSorted((a, b) => projection.toPixel(...a, 0)[0] - projection.toPixel(...b, 0)[0]);
  const toPixel = (height, dx = 0, dy = 0) => projection.toPixel(...corner, height).map((pixel, i) => pixel + [dx, dy][i]);
  drawSegments(context, [[toPixel(0), toPixel(1)], ...ticks.map(({ position }) => [toPixel(position, -5), toPixel(position)])], muted, 1.5);
  for (const tick of ticks) {
    drawLabel(context, toPixel(tick.position, -10 - 3.6 * tick.text.length, 5), tick.text, TICK_FONT, muted, background);
  }
  const [titleX, titleY] = toPixel(1, -8, -14);
  drawLabel(context, [titleX, Math.max(titleY, 14)], text, TITLE_FONT, foreground, background);
}
