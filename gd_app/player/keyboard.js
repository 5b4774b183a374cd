// Keyboard input for a plot that is otherwise operated by dragging or clicking.

const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** While `element` has the focus from the Tab key, call `onArrow(dx, dy)` for each arrow key, with right and up positive,
 * and `onEnter` for Enter. `onFocusChange(hasFocus)` is called when it gains or loses that focus.
 * After a click on `element`, the arrow keys still reach the playback controls. */
export function addKeyboardListeners(element, { onArrow, onEnter, onFocusChange }) {
  const setFocus = (hasFocus) => {
    if (hasFocus === element.classList.contains("keyboard-focus")) return;
    element.classList.toggle("keyboard-focus", hasFocus);
    onFocusChange(hasFocus);
  };
  element.addEventListener("focus", () => setFocus(element.matches(":focus-visible")));
  for (const type of ["blur", "pointerdown"]) element.addEventListener(type, () => setFocus(false));
  element.addEventListener("keydown", (event) => {
    if (!element.classList.contains("keyboard-focus") || event.altKey || event.ctrlKey || event.metaKey) return;
    const direction = ARROW_DIRECTIONS[event.key];
    if (direction) onArrow(...direction);
    else if (event.key === "Enter") onEnter?.();
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
}
