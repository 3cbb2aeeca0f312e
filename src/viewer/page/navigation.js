// Turns the mouse, fingers and keys into moves of the camera.

import { look, orbit, pan, walk, zoom } from "./camera.js";

// Radians for a drag over the picture's height, and for a second of an arrow key.
const ORBIT = Math.PI;
const LOOK = 1.2;
// A click that strays fewer pixels moves nothing, so that a double click finds the picture as it was.
const SLACK = 3;
// By their places on the keyboard: right, up and ahead, and then the turn to the right and upward.
const KEYS = {
  KeyD: [1, 0, 0, 0, 0],
  KeyA: [-1, 0, 0, 0, 0],
  KeyE: [0, 1, 0, 0, 0],
  KeyQ: [0, -1, 0, 0, 0],
  KeyW: [0, 0, 1, 0, 0],
  KeyS: [0, 0, -1, 0, 0],
  ArrowRight: [0, 0, 0, 1, 0],
  ArrowLeft: [0, 0, 0, -1, 0],
  ArrowUp: [0, 0, 0, 0, 1],
  ArrowDown: [0, 0, 0, 0, -1],
};

// Where the picture lies in the window, which it fills as far as its shape allows.
function placeOf(canvas) {
  const { clientWidth, clientHeight } = canvas;
  const scale = Math.min(clientWidth / canvas.width, clientHeight / canvas.height);
  const [width, height] = [canvas.width * scale, canvas.height * scale];
  return { left: (clientWidth - width) / 2, top: (clientHeight - height) / 2, width, height };
}

// `move` takes a function from a camera to the next, and `pick` a point of the picture from 0 to 1.
export function listenToPointers(canvas, move, pick) {
  const pointers = new Map();
  let isDragging = false;

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, [event.clientX, event.clientY]);
    isDragging = false;
  };
  canvas.onlostpointercapture = (event) => pointers.delete(event.pointerId);
  canvas.onpointermove = (event) => {
    const [before, now] = [pointers.get(event.pointerId), [event.clientX, event.clientY]];
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    if (!before || apart(before, now) <= (isDragging ? 0 : SLACK)) return;
    isDragging = true;
    pointers.set(event.pointerId, now);
    const [x, y] = [0, 1].map((axis) => (now[axis] - before[axis]) / placeOf(canvas).height);
    const other = [...pointers.values()].find((point) => point !== now);
    if (other) {
      const pinch = (apart(before, other) + 1) / (apart(now, other) + 1);
      move((camera) => zoom(pan(camera, x / 2, y / 2), pinch));
    } else if (event.buttons & 2 || event.shiftKey) {
      move((camera) => pan(camera, x, y));
    } else if (event.ctrlKey) {
      move((camera) => zoom(camera, Math.exp(3 * y)));
    } else {
      move((camera) => orbit(camera, ORBIT * x, -ORBIT * y));
    }
  };
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.ondblclick = (event) => {
    const { left, top, width, height } = placeOf(canvas);
    pick([(event.clientX - left) / width, (event.clientY - top) / height]);
  };
  const onWheel = (event) => {
    event.preventDefault();
    // A touchpad's pinch comes as small steps with Ctrl.
    const pixels = event.deltaY * [1, 33, 400][event.deltaMode] * (event.ctrlKey ? 8 : 1);
    move((camera) => zoom(camera, Math.exp(Math.max(-0.5, Math.min(0.5, pixels / 800)))));
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

export function listenToKeys(move, goHome) {
  const held = new Set();
  let isFast = false;
  let steppedAt = null;

  function step(seconds) {
    const sum = (axis) => [...held].reduce((total, code) => total + KEYS[code][axis], 0) * seconds * (isFast ? 3 : 1);
    move((camera) => look(walk(camera, sum(0), sum(1), sum(2)), LOOK * sum(3), LOOK * sum(4)));
  }

  function onFrame() {
    const seconds = Math.min((performance.now() - steppedAt) / 1000, 0.1);
    steppedAt = held.size ? performance.now() : null;
    if (!held.size) return;
    step(seconds);
    requestAnimationFrame(onFrame);
  }

  addEventListener("keydown", (event) => {
    isFast = event.shiftKey;
    const isOfField = event.target.matches(event.code.startsWith("Key") ? "[type=number], select, textarea" : "input, select, textarea");
    if (isOfField || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.code === "Home") goHome();
    if (!(event.code in KEYS)) return;
    event.preventDefault();
    if (held.has(event.code)) return;
    held.add(event.code);
    // A tap may be over before the next frame.
    step(1 / 60);
    if (steppedAt === null) requestAnimationFrame(onFrame);
    steppedAt = performance.now();
  });
  addEventListener("keyup", (event) => {
    isFast = event.shiftKey;
    held.delete(event.code);
  });
  addEventListener("blur", () => held.clear());
}
