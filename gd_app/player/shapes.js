// Canvas primitives for lines, markers and labels. All coordinates are in pixels.

/** Draw a line through `points`, with a gap at each NaN. Points within 2 pixels of the previous one are skipped. */
export function drawPolyline(context, points, colour, lineWidth, dash = []) {
  let previous = null;
  context.beginPath();
  points.forEach((point, i) => {
    if (Number.isNaN(point[0] + point[1])) previous = null;
    else if (!previous) context.moveTo(...(previous = point));
    else if (Math.abs(point[0] - previous[0]) + Math.abs(point[1] - previous[1]) > 2 || i === points.length - 1) {
      context.lineTo(...(previous = point));
    }
  });
  context.setLineDash(dash);
  Object.assign(context, { strokeStyle: colour, lineWidth }).stroke();
  context.setLineDash([]);
}

/** Draw each of `segments`, a pair of points. */
export function drawSegments(context, segments, colour, lineWidth) {
  context.beginPath();
  for (const [start, end] of segments) {
    context.moveTo(...start);
    context.lineTo(...end);
  }
  Object.assign(context, { strokeStyle: colour, lineWidth }).stroke();
}

/** Fill the union of `polygons`, so that a translucent `colour` is uniform where they overlap. */
export function fillPolygons(context, polygons, colour) {
  context.beginPath();
  for (const polygon of polygons.filter(({ length }) => length > 2)) {
    // Under the nonzero rule, polygons of opposite orientation would cancel.
    const signedArea = polygon.reduce((sum, [x, y], i) => sum + x * polygon.at(i - 1)[1] - y * polygon.at(i - 1)[0], 0);
    const [first, ...rest] = signedArea > 0 ? polygon : polygon.toReversed();
    context.moveTo(...first);
    for (const point of rest) context.lineTo(...point);
  }
  fillPath(context, colour);
}

/** Call `draw` with the opacity of `context` multiplied by `opacity`. */
export function drawWithOpacity(context, opacity, draw) {
  context.save();
  context.globalAlpha *= opacity;
  draw();
  context.restore();
}

/** Call `draw` with `context` clipped to `box`, [left, top, width, height]. */
export function drawWithClip(context, box, draw) {
  context.save();
  context.beginPath();
  context.rect(...box);
  context.clip();
  draw();
  context.restore();
}

/** Fill the current path with the colour `fill`, and stroke it with the colour `outline` if that is given. */
function fillPath(context, fill, outline) {
  Object.assign(context, { fillStyle: fill }).fill();
  if (outline) Object.assign(context, { strokeStyle: outline, lineWidth: 2 }).stroke();
}

export function drawCircle(context, [x, y], radius, fill, outline) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  fillPath(context, fill, outline);
}

/** Draw a polygon whose vertices are at the distances `radii` from its centre, clockwise from the top. */
function drawPolygon(context, [x, y], radii, fill, outline) {
  context.beginPath();
  radii.forEach((radius, i) => {
    const angle = (2 * Math.PI * i) / radii.length;
    context.lineTo(x + radius * Math.sin(angle), y - radius * Math.cos(angle));
  });
  context.closePath();
  fillPath(context, fill, outline);
}

export function drawDiamond(context, point, fill, outline) {
  drawPolygon(context, point, [10, 10, 10, 10], fill, outline);
}

export function drawStar(context, point, fill, outline) {
  drawPolygon(context, point, [11, 5, 11, 5, 11, 5, 11, 5, 11, 5], fill, outline);
}

/** Draw `text` centred on (`x`, `y`), shifted horizontally if the canvas would clip part of it. */
export function drawLabel(context, [x, y], text, font, colour, outline) {
  Object.assign(context, { font: `${font} "Source Sans", sans-serif`, textAlign: "center", lineJoin: "round" });
  const [halfWidth, canvasWidth] = [context.measureText(text).width / 2, context.canvas.width / context.getTransform().a];
  const centreX = x > -halfWidth && x < canvasWidth + halfWidth ? Math.max(halfWidth, Math.min(x, canvasWidth - halfWidth)) : x;
  Object.assign(context, { strokeStyle: outline, lineWidth: 3 }).strokeText(text, centreX, y);
  Object.assign(context, { fillStyle: colour }).fillText(text, centreX, y);
}

/** Draw an arrow from (`x`, `y`). `angle` is measured on square axes, and is corrected for `width` and `height`. */
export function drawArrow(context, [x, y], angle, [, , width, height], colour) {
  const screenAngle = Math.atan2(-Math.sin(angle) * height, Math.cos(angle) * width);
  const getPoint = (length, offset = 0) => [x + length * Math.cos(screenAngle + offset), y + length * Math.sin(screenAngle + offset)];
  drawPolyline(context, [[x, y], getPoint(24), getPoint(18, 0.22), getPoint(24), getPoint(18, -0.22)], colour, 1.5);
}
