// Moves of a camera. Each takes the server's description of one, and returns another.

const add = (a, b) => a.map((x, i) => x + b[i]);
const scale = (a, factor) => a.map((x) => x * factor);
const subtract = (a, b) => add(a, scale(b, -1));
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [0, 1, 2].map((i) => a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
const length = (a) => Math.hypot(...a);
const unit = (a) => scale(a, 1 / length(a));
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

// Just short of straight up or down, where left and right are not defined.
const MOST_PITCH = Math.PI / 2 - 0.002;
// Of the distance to the target, as shares of the scene's extent.
const NEAREST = 1e-5;
const FARTHEST = 1e3;

export const distance = (camera) => length(subtract(camera.target, camera.eye));

// `level` is forward along the ground, and `right` is to the right in the picture.
function axes(camera) {
  const forward = unit(subtract(camera.target, camera.eye));
  const up = unit(camera.up);
  const side = [forward, [0, 0, -1], [0, 1, 0]].map((it) => cross(it, up)).find((it) => length(it) > 1e-9);
  const right = scale(unit(side), camera.is_mirrored ? -1 : 1);
  return { forward, up, right, level: cross(up, unit(side)), top: cross(unit(side), forward) };
}

// From the eye to the target, once that is turned to the right and upward by these radians.
function turned(camera, yaw, rise) {
  const { forward, up, right, level } = axes(camera);
  const pitch = clamp(Math.asin(clamp(dot(forward, up), -1, 1)) + rise, -MOST_PITCH, MOST_PITCH);
  const heading = add(scale(level, Math.cos(yaw)), scale(right, Math.sin(yaw)));
  return scale(add(scale(heading, Math.cos(pitch)), scale(up, Math.sin(pitch))), distance(camera));
}

const shifted = (camera, by) => ({ ...camera, eye: add(camera.eye, by), target: add(camera.target, by) });

export const orbit = (camera, yaw, rise) => ({ ...camera, eye: subtract(camera.target, turned(camera, yaw, rise)) });

export const look = (camera, yaw, rise) => ({ ...camera, target: add(camera.eye, turned(camera, yaw, rise)) });

// What is at the target's distance follows a drag to the right and down, in heights of the picture.
export function pan(camera, x, y) {
  const { right, top } = axes(camera);
  const height = camera.ortho_height ?? 2 * distance(camera) * Math.tan(((camera.fov ?? 90) * Math.PI) / 360);
  return shifted(camera, add(scale(right, -x * height), scale(top, y * height)));
}

// A factor below 1 goes nearer. The sharp plane stays where it is in the scene.
export function zoom(camera, factor) {
  const limited = (size) => clamp(size * factor, NEAREST * camera.extent, FARTHEST * camera.extent);
  if (camera.ortho_height !== null) return { ...camera, ortho_height: limited(camera.ortho_height) };
  const before = distance(camera);
  const after = limited(before);
  return {
    ...camera,
    eye: subtract(camera.target, scale(axes(camera).forward, after)),
    focus_distance: camera.focus_distance && Math.max(camera.focus_distance + after - before, after / 100),
  };
}

// For so many seconds in each direction. A near target makes for small steps.
export function walk(camera, rightward, upward, ahead) {
  const { right, up, level } = axes(camera);
  const speed = 0.7 * Math.max(distance(camera), camera.extent / 100);
  return shifted(camera, scale(add(add(scale(right, rightward), scale(up, upward)), scale(level, ahead)), speed));
}

// The flags that place it, with no more digits than can be seen.
export function asValues(camera) {
  const seen = Math.min(distance(camera) * Math.min((camera.fov ?? 40) / 40, 1), camera.ortho_height ?? Infinity);
  const digits = clamp(4 - Math.floor(Math.log10(seen)), 0, 100);
  const values = {};
  for (const name of ["eye", "target"]) values[name] = camera[name].map((x) => Number(x.toFixed(digits)));
  for (const name of ["fov", "ortho_height", "focus_distance"]) {
    if (camera[name] !== null) values[name] = Number(camera[name].toPrecision(6));
  }
  return values;
}
