// Geometry of the surface that plotly draws. All coordinates are fractions of the 3D axes.

export const UNIT_SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]];

/** Return the part of the convex `polygon` where `getValue(point)`, interpolated along each edge, is positive. */
function clipPolygon(polygon, getValue) {
  const values = polygon.map(getValue);
  return polygon.flatMap((point, i) => {
    const next = (i + 1) % polygon.length;
    const kept = values[i] > 0 ? [point] : [];
    if (values[i] > 0 === values[next] > 0) return kept;
    return [...kept, interpolatePoint(point, polygon[next], values[i] / (values[i] - values[next]))];
  });
}

/** Return the parts of `polygons` in any of the `regions`, and the segments of their edges. Each region is
 * [c, a, b], the half-plane c + a·x + b·y > 0. */
export function clipToRegions(polygons, regions) {
  const [parts, edges] = [[], []];
  for (const [c, a, b] of regions) {
    for (const polygon of polygons) {
      const part = clipPolygon(polygon, ([x, y]) => c + a * x + b * y);
      const crossings = part.filter((point) => !polygon.includes(point));
      if (part.length) parts.push(part);
      if (crossings.length === 2) edges.push(crossings);
    }
  }
  return { parts, edges };
}

/** Return the point at `fraction` of the way from `point` to `otherPoint`. */
function interpolatePoint(point, otherPoint, fraction) {
  return point.map((value, axis) => value + fraction * (otherPoint[axis] - value));
}

export class SurfaceMesh {
  /** `heights` is a square grid on an axis from `low` to `high`. Plotly draws nothing above `high`. */
  constructor(heights, [low, high], contourHeights) {
    const toFraction = (height) => (height - low) / (high - low);
    this.heights = heights.map((row) => row.map(toFraction));
    this.cellCount = heights.length - 1; // per axis
    this.cells = [...this.iterateCells()];
    this.contours = contourHeights.map(toFraction).map((height) => this.findZeroSegments(([, , z]) => z - height));
  }

  /** The cells, cut off at the top of the axis. */
  get visibleCells() {
    return this.cells.map((cell) => clipPolygon(cell, ([, , z]) => 1 - z));
  }

  /** Yield the four [x, y, z] corners of each cell that is defined and not wholly above the axis. */
  *iterateCells() {
    const getVertex = (row, column) => [column / this.cellCount, row / this.cellCount, this.heights[row][column]];
    for (let row = 0; row < this.cellCount; row++) {
      for (let column = 0; column < this.cellCount; column++) {
        const [lower, upper] = [this.heights[row], this.heights[row + 1]];
        if (!(Math.min(lower[column], lower[column + 1], upper[column], upper[column + 1]) <= 1)) continue;
        yield [getVertex(row, column), getVertex(row, column + 1), getVertex(row + 1, column + 1), getVertex(row + 1, column)];
      }
    }
  }

  /** Return the curve on the surface where `getValue(vertex)` is 0, as pairs of [x, y, z] points, by marching squares. */
  findZeroSegments(getValue) {
    const segments = [];
    for (const cell of this.cells) {
      const values = cell.map(getValue);
      let start = null;
      for (let i = 0; i < 4; i++) {
        const next = (i + 1) % 4;
        if (values[i] > 0 === values[next] > 0) continue;
        const crossing = interpolatePoint(cell[i], cell[next], values[i] / (values[i] - values[next]));
        if (start) segments.push([start, crossing]);
        start = start ? null : crossing;
      }
    }
    return segments;
  }

  /** Return the silhouette, where the view direction is tangent to the surface, as pairs of [x, y, z] points. */
  findSilhouetteSegments() {
    const { heights, cellCount, viewDirection: [dx, dy, dz] } = this;
    const getNormalComponent = ([x, y]) => {
      const [column, row] = [x, y].map((fraction) => Math.min(Math.max(Math.round(fraction * cellCount), 1), cellCount - 1));
      const xDifference = heights[row][column + 1] - heights[row][column - 1];
      const yDifference = heights[row + 1][column] - heights[row - 1][column];
      return dz - ((xDifference * dx + yDifference * dy) * cellCount) / 2;
    };
    return this.findZeroSegments(getNormalComponent).filter((segment) => segment.every(([, , z]) => z <= 1));
  }

  /** Return the bilinearly interpolated height at (`x`, `y`), even above the axis, or NaN outside the mesh. */
  interpolateHeight(x, y) {
    if (!(x >= 0 && x <= 1 && y >= 0 && y <= 1)) return NaN;
    const column = Math.min(Math.floor(x * this.cellCount), this.cellCount - 1);
    const row = Math.min(Math.floor(y * this.cellCount), this.cellCount - 1);
    const xWeight = x * this.cellCount - column;
    const yWeight = y * this.cellCount - row;
    const rowHeight = this.heights[row][column] * (1 - xWeight) + this.heights[row][column + 1] * xWeight;
    const nextRowHeight = this.heights[row + 1][column] * (1 - xWeight) + this.heights[row + 1][column + 1] * xWeight;
    return rowHeight * (1 - yWeight) + nextRowHeight * yWeight;
  }

  /** Return the height of the drawn surface at (`x`, `y`), or NaN where there is none. */
  getHeight(x, y) {
    const height = this.interpolateHeight(x, y);
    return height <= 1 ? height : NaN;
  }

  /** Set the vector that points toward the camera. The projection is orthographic, so it holds everywhere. */
  setViewDirection(direction) {
    if (direction.join() === this.viewDirection?.join()) return;
    this.viewDirection = direction;
    this.occlusionCache = new Map(); // by vertex index
  }

  /** Return whether the surface hides the vertex nearest to (`x`, `y`) from the camera. */
  isOccluded(x, y) {
    const column = Math.round(x * this.cellCount);
    const row = Math.round(y * this.cellCount);
    const index = row * (this.cellCount + 1) + column;
    if (!this.occlusionCache.has(index)) this.occlusionCache.set(index, this.castRay(column / this.cellCount, row / this.cellCount));
    return this.occlusionCache.get(index);
  }

  /** Return whether a ray from the surface at (`x`, `y`) to the camera crosses the surface, from either side. */
  castRay(x, y) {
    const z = this.interpolateHeight(x, y);
    const [dx, dy, dz] = this.viewDirection;
    const stepSize = 1.5 / this.cellCount / Math.hypot(dx, dy);
    let startsAbove;
    for (let t = stepSize; z + t * dz < 1; t += stepSize) {
      const clearance = z + t * dz - this.interpolateHeight(x + t * dx, y + t * dy);
      if (Number.isNaN(clearance)) return false;
      if ((startsAbove ??= clearance > 0) !== clearance > 0) return true;
    }
    return false;
  }

  /** Return `points` with long segments subdivided, so that the path can follow the surface. */
  subdividePath(points, segmentsPerAxis) {
    const subdivided = points.slice(0, 1);
    for (let i = 1; i < points.length; i++) {
      const [[x0, y0], [x1, y1]] = [points[i - 1], points[i]];
      const segmentCount = Math.ceil(Math.hypot(x1 - x0, y1 - y0) * segmentsPerAxis) || 1;
      for (let segment = 1; segment <= segmentCount; segment++) {
        const [x, y] = [x0 + ((x1 - x0) * segment) / segmentCount, y0 + ((y1 - y0) * segment) / segmentCount];
        if (segment === segmentCount || Math.max(Math.abs(x - 0.5), Math.abs(y - 0.5)) < 0.53) subdivided.push([x, y]);
      }
    }
    return subdivided;
  }
}
