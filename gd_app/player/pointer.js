// Mouse, pen and touch input through pointer events. With touch, plotly's click event fires twice or not at all.

const TAP_TOLERANCE_PIXELS = 8; // maximum pointer movement during a click or a tap

/** Stop touch and wheel events before plotly cancels them, so that the page scrolls. Ctrl+wheel still zooms. */
export function allowPageScroll(element) {
  for (const type of ["touchstart", "touchmove", "touchend", "wheel"]) {
    element.addEventListener(type, (event) => event.ctrlKey || event.stopPropagation(), { capture: true, passive: true });
  }
}

/** Call `listener(dx, dy)` with each movement of a drag that starts on `element`, in pixels.
 * For a touch `dy` is 0, because a vertical swipe scrolls the page. */
export function addDragListener(element, listener) {
  element.addEventListener("pointerdown", (downEvent) => {
    if (downEvent.button !== 0 || !downEvent.isPrimary || downEvent.target.closest("button")) return;
    const controller = new AbortController();
    const options = { capture: true, signal: controller.signal };
    let previous = downEvent;
    const handleMove = (event) => {
      if (event.pointerId !== downEvent.pointerId) return;
      listener(event.clientX - previous.clientX, event.pointerType === "touch" ? 0 : event.clientY - previous.clientY);
      previous = event;
    };
    addEventListener("pointermove", handleMove, options);
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => controller.abort(), options);
  });
}

/** Return the position of `event` relative to the top left corner of `element`. */
function getEventPixel(event, element) {
  const bounds = element.getBoundingClientRect();
  return [event.clientX - bounds.left, event.clientY - bounds.top];
}

/** Call `listener` with the pixel of each click or tap on `element`. */
export function addTapListener(element, listener) {
  element.addEventListener("pointerdown", (downEvent) => {
    if (downEvent.button !== 0 || !downEvent.isPrimary) return;
    const controller = new AbortController();
    const handleRelease = (upEvent) => {
      controller.abort();
      const distance = Math.hypot(upEvent.clientX - downEvent.clientX, upEvent.clientY - downEvent.clientY);
      if (upEvent.type === "pointerup" && distance < TAP_TOLERANCE_PIXELS) listener(getEventPixel(downEvent, element));
    };
    // Listen on the window, because the release may target plotly's full-page drag overlay.
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, handleRelease, { capture: true, signal: controller.signal });
  });
}

/** Call `listener` with the pixel under the mouse, or with null when it stops hovering over `element`. */
export function addHoverListener(element, listener) {
  element.addEventListener("pointermove", (event) => {
    listener(event.pointerType === "touch" || event.buttons ? null : getEventPixel(event, element));
  });
  element.addEventListener("pointerleave", () => listener(null));
}
