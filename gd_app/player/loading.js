// Loading of plotly.js, decoding of the payload from Python, and DOM helpers.

let plotlyPromise;

/** Load plotly.js once from `url`. The result is cached, because Streamlit's copy also assigns window.Plotly. */
export function loadPlotly(url) {
  return (plotlyPromise ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: url });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      plotlyPromise = undefined; // so that the next call retries
      script.remove();
      reject(new Error("plotly.js did not load"));
    };
    document.head.append(script);
  }));
}

const ARRAY_TYPES = { f4: Float32Array, f8: Float64Array, fraction: Int16Array };
// These two constants must match encoding.py.
const UNITS_PER_AXIS = 4000;
const NAN_SENTINEL = -32768;

/** Return the bytes that `base64` encodes, as a Uint8Array. */
export function decodeBase64(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** Return base64 `bdata` as a typed array or, if it has a `shape`, as an array of typed rows. */
function decodeArray({ bdata, dtype, shape }) {
  let values = new ARRAY_TYPES[dtype](decodeBase64(bdata).buffer);
  if (dtype === "fraction") {
    const units = values;
    values = new Float32Array(units.length);
    for (let i = 0; i < units.length; i++) values[i] = units[i] === NAN_SENTINEL ? NaN : units[i] / UNITS_PER_AXIS;
  }
  if (!shape) return values;
  const [rowCount, columnCount] = shape.split(",").map(Number);
  return Array.from({ length: rowCount }, (_, row) => values.subarray(row * columnCount, (row + 1) * columnCount));
}

/** Parse `json`, decoding its arrays and replacing each light-theme colour that is a key of `colourMap`. */
export function parsePayload(json, colourMap) {
  return JSON.parse(json, (key, value) => {
    if (typeof value === "string") return key !== "text" && Object.hasOwn(colourMap, value) ? colourMap[value] : value;
    return value?.bdata === undefined ? value : decodeArray(value);
  });
}

/** Return whether the text colour of `element` is light. */
export function isDarkTheme(element) {
  const [red, green, blue] = getComputedStyle(element).color.match(/[\d.]+/g).map(Number);
  return red + green + blue > 384;
}

/** Create a `tag` element with `className` and `properties`, append it to `parent` and return it. */
export function appendElement(tag, className, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }, properties));
}
