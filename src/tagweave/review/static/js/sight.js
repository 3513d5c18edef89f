// Whether the user can have seen a picture. Nothing else may be answered.

/** Nobody judges a new picture faster. A key that comes sooner was meant for what was there before. */
const GLANCE_MS = 300;
/** An answer for many takes only pictures that have been in view this long. */
const LOOK_MS = 600;
const WATCH_MS = 100;

export class Sight {
  /** Whether the picture has been in view for a look. */
  seen = false;
  #picture;
  #shownAt = Infinity;
  #inViewSince = null;

  constructor(picture) {
    this.#picture = picture;
    // A picture that fails says so in its place, and can be answered on its own, by its address.
    for (const end of ["load", "error"]) picture.addEventListener(end, () => (this.#shownAt = performance.now()));
  }

  /** Most of it is in the window, and under no bar, banner or dialog. */
  get inView() {
    const { left, top, width, height } = this.#picture.getBoundingClientRect();
    const isClear = (share) => document.elementFromPoint(left + width / 2, top + share * height) === this.#picture;
    return !document.hidden && isClear(0.2) && isClear(0.8);
  }

  /** Whether an answer aimed at this very picture can be meant for it. */
  get answerable() {
    return this.seen || (performance.now() - this.#shownAt >= GLANCE_MS && this.inView);
  }

  /** The page, not the user, has just moved the picture into view. */
  startAgain() {
    if (this.#shownAt !== Infinity) this.#shownAt = performance.now();
    this.#inViewSince = null;
    this.seen = false;
  }

  /** Returns whether it has now become seen. */
  watch() {
    if (this.seen) return false;
    const showing = this.#picture.complete && this.#picture.naturalWidth > 0 && this.inView;
    this.#inViewSince = showing ? (this.#inViewSince ?? performance.now()) : null;
    this.seen = showing && performance.now() - this.#inViewSince >= LOOK_MS;
    return this.seen;
  }
}

export function keepWatching(sights, onSeen) {
  setInterval(() => sights().filter((sight) => sight.watch()).length && onSeen?.(), WATCH_MS);
}
