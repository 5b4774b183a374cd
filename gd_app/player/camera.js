// The 3D plot's orthographic camera: its initial view, and rotation.

import { UNIT_SQUARE } from "./surface_mesh.js";

const EYE_DISTANCE = 5; // only needs to exceed the radius of the scene
const PIXELS_PER_RADIAN = 160;
const ELEVATION_RANGE = [0.05, 1.45]; // in radians
const MARGIN = { horizontal: 56, vertical: 14 }; // in pixels, for the labels of the axes
const FLOOR_LABEL_HEIGHT = 0.03; // further room below the floor, in its sides
const AXIS_TITLE_HEIGHT = 1.15; // in lengths of the vertical axis
const HEIGHT_RATIO = 0.62; // the length of the vertical axis, relative to a side of the floor
const MAX_STRETCH = 1.35; // of the vertical axis, in a pane that has room

/** Return the plotly `camera` and `aspectratio` with which `mesh` and its floor fill `width` × `height` pixels.
 * `azimuth` and `elevation` are in degrees. */
export function fitCamera(mesh, { azimuth, elevation }, width, height) {
  const angles = [azimuth, elevation].map((degrees) => (degrees * Math.PI) / 180);
  const getScaleForHeight = (heightRatio) => {
    const [low, high] = measureExtent(mesh, heightRatio, ...angles);
    return (height - 2 * MARGIN.vertical) / (high - low);
  };
  const floorWidth = Math.abs(Math.sin(angles[0])) + Math.abs(Math.cos(angles[0]));
  const scaleForWidth = (width - 2 * Math.min(MARGIN.horizontal, width / 9)) / floorWidth;
  const heightRatio = HEIGHT_RATIO * Math.min(Math.max(getScaleForHeight(HEIGHT_RATIO) / scaleForWidth, 1), MAX_STRETCH);
  const pixelsPerSide = Math.min(scaleForWidth, getScaleForHeight(heightRatio));
  const side = (2 * pixelsPerSide) / height; // plotly's orthographic view is 2 units high
  const aspectratio = { x: side, y: side, z: side * heightRatio };
  return { aspectratio, camera: createCamera(mesh, aspectratio, ...angles) };
}

/** Return `camera` turned around `mesh` by a drag of `dx` and `dy` pixels. It stays above the floor. */
export function rotateCamera(mesh, { camera, aspectratio }, dx, dy) {
  const [x, y, z] = [..."xyz"].map((axis) => camera.eye[axis] - camera.center[axis]);
  const elevation = Math.atan2(z, Math.hypot(x, y)) + dy / PIXELS_PER_RADIAN;
  const clampedElevation = Math.min(Math.max(elevation, ELEVATION_RANGE[0]), ELEVATION_RANGE[1]);
  return createCamera(mesh, aspectratio, Math.atan2(x, -y) - dx / PIXELS_PER_RADIAN, clampedElevation);
}

/** Return the lowest and the highest screen coordinate of `mesh`, its floor and its vertical axis. They are in sides
 * of the floor, from the centre of the scene. `azimuth` and `elevation` are in radians. */
function measureExtent(mesh, heightRatio, azimuth, elevation) {
  const [sin, cos] = [Math.sin(azimuth), Math.cos(azimuth)];
  const toScreen = ([x, y, z]) =>
    ((y - 0.5) * cos - (x - 0.5) * sin) * Math.sin(elevation) + (z - 0.5) * heightRatio * Math.cos(elevation);
  const axisTitle = [cos > 0 ? 0 : 1, sin > 0 ? 0 : 1, AXIS_TITLE_HEIGHT]; // above the leftmost corner
  const values = [
    ...[axisTitle, ...UNIT_SQUARE.map((corner) => [...corner, 0])].map(toScreen),
    ...mesh.cells.map(([[x, y, z]]) => toScreen([x, y, Math.min(z, 1)])),
  ];
  return [Math.min(...values) - FLOOR_LABEL_HEIGHT, Math.max(...values)];
}

/** Return a plotly camera that centres `mesh` vertically. `azimuth` and `elevation` are in radians. */
function createCamera(mesh, aspectratio, azimuth, elevation) {
  const [low, high] = measureExtent(mesh, aspectratio.z / aspectratio.x, azimuth, elevation);
  const centreZ = (aspectratio.x * (low + high)) / 2 / Math.cos(elevation);
  const radius = EYE_DISTANCE * Math.cos(elevation);
  return {
    eye: { x: radius * Math.sin(azimuth), y: -radius * Math.cos(azimuth), z: centreZ + EYE_DISTANCE * Math.sin(elevation) },
    center: { x: 0, y: 0, z: centreZ },
    up: { x: 0, y: 0, z: 1 },
    projection: { type: "orthographic" },
  };
}
