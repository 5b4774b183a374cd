// Every use of plotly.js's private API. Browser tests cover each, and requirements.txt bounds plotly's version.

/** Return the mapping from axis fractions to the pixels of `plot`, or null before it renders. */
export function getProjection(plot) {
  const { scene, xaxis, yaxis, width, height } = plot._fullLayout ?? {};
  if (scene?._scene?.glplot) {
    const { glplot, dataScale } = scene._scene;
    const { model, view, projection } = glplot.cameraParams;
    const multiply = (m, v) => [0, 1, 2, 3].map((i) => m[i] * v[0] + m[4 + i] * v[1] + m[8 + i] * v[2] + m[12 + i] * v[3]);
    const ranges = [scene.xaxis.range, scene.yaxis.range, scene.zaxis.range];
    const getAxisVector = (axis) => [0, 1, 2, 3].map((i) => (i === axis ? (ranges[i][1] - ranges[i][0]) * dataScale[i] : 0));
    const origin = [...ranges.map(([low], i) => low * dataScale[i]), 1];
    const [a, b, c, d] = [...[0, 1, 2].map(getAxisVector), origin].map((v) => multiply(projection, multiply(view, multiply(model, v))));
    const [camera, aspectratio] = [scene._scene.getCamera(), glplot.getAspectratio()];
    return {
      camera,
      aspectratio,
      viewDirection: [..."xyz"].map((axis) => (camera.eye[axis] - camera.center[axis]) / aspectratio[axis]),
      box: [0, 0, width, height],
      toPixel(x, y, z) {
        const depth = a[3] * x + b[3] * y + c[3] * z + d[3];
        const deviceX = (a[0] * x + b[0] * y + c[0] * z + d[0]) / depth;
        const deviceY = (a[1] * x + b[1] * y + c[1] * z + d[1]) / depth;
        return [((1 + deviceX) * width) / 2, ((1 - deviceY) * height) / 2];
      },
    };
  }
  if (!xaxis || scene) return null;
  const [left, top, xLength, yLength] = [xaxis._offset, yaxis._offset, xaxis._length, yaxis._length];
  return {
    box: [left, top, xLength, yLength],
    toPixel: (x, y) => [left + x * xLength, top + (1 - y) * yLength],
    toFractions: (x, y) => [(x - left) / xLength, 1 - (y - top) / yLength],
  };
}

/** Call `listener` after each WebGL render of `plot`, and disable plotly's handler of a lost WebGL context. */
export function addRenderListener(plot, listener) {
  const glplot = plot._fullLayout?.scene?._scene?.glplot;
  if (!glplot || glplot.hasRenderListener) return;
  const originalHandler = glplot.onrender;
  glplot.hasRenderListener = true;
  glplot.oncontextloss = null; // it would run after the pane has purged the scene, and throw
  glplot.onrender = () => {
    originalHandler();
    queueMicrotask(listener);
  };
}
