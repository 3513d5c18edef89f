// A double click is one click. Its second half would press whatever the first has brought under the pointer.

const DOUBLE_MS = 500;
const DOUBLE_PIXELS = 12;
let last = null;

// Not every browser counts taps in `detail`.
const followsClosely = (event) =>
  last &&
  event.timeStamp - last.timeStamp < DOUBLE_MS &&
  Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < DOUBLE_PIXELS;

function dropSecondClick(event) {
  if (event.detail === 0) return; // From the keyboard.
  const isSecond = event.detail > 1 || followsClosely(event);
  last = event;
  if (!isSecond || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

export const startClicks = () => addEventListener("click", dropSecondClick, { capture: true });
