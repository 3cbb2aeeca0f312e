// The panel's settings: it shows the server's, and sends the user's.

import { distance } from "./camera.js";

const NUMBERS = ["fov", "aperture", "frame", "exposure", "env_rotation", "spp"];
const SIZES = ["1280x720", "1920x1080", "3840x2160", "1080x1080"];
// The aperture's slider ends at this share of the distance to the sharp plane.
const WIDEST_APERTURE = 0.05;
// No flag can hold these, so no name of a scene's is mistaken for them.
const INITIAL = "\0initial";
const MOVED = "\0moved";

const element = (id) => document.getElementById(id);
const slider = (name) => document.querySelector(`[data-for=${name}]`);
const rounded = (number, digits) => Number(number.toPrecision(digits));
// The field that is being typed in, which the server's news must not overwrite.
let edited = null;

// `choices` are labels with their values. One is added for a `value` that none has.
function fill(id, choices, value) {
  const select = element(id);
  const all = choices.some((choice) => choice[1] === value) ? choices : [...choices, [value, value]];
  if (JSON.stringify([...select.options].map((it) => [it.textContent, it.value])) !== JSON.stringify(all)) {
    select.replaceChildren();
    for (const choice of all) select.add(new Option(...choice));
  }
  select.value = value;
}

function showNumber(id, value, digits = 4) {
  if (element(id) !== edited) element(id).value = Number.isInteger(value) || value === null ? value : rounded(value, digits);
  if (slider(id)) slider(id).value = value;
}

export function showSettings(view, options) {
  const alike = (names) => names.map((name) => [name, name]);
  const cameras = [["First view", INITIAL], ...options.cameras];
  if (!cameras.some((choice) => choice[1] === "auto")) cameras.push(["Automatic", "auto"]);
  if (view.is_moved) fill("camera", [...cameras, ["Moved", MOVED]], MOVED);
  else fill("camera", cameras, view.camera ?? INITIAL);
  const skies = [[options.env ?? "Default", INITIAL], ["Studio", "studio"], ["White", "1,1,1"], ["None", "none"]];
  fill("env", skies, view.env ?? INITIAL);
  fill("size", [["Window", ""], ...alike([...new Set([options.size ?? SIZES[0], ...SIZES])])], view.size ?? "");
  element("tone_map").value = view.tone_map;

  element("frame-row").hidden = !options.frames;
  if (options.frames) [slider("frame").min, slider("frame").max, slider("frame").step] = options.frames;
  slider("aperture").max = WIDEST_APERTURE * (view.focus_distance ?? distance(view));
  element("fov-row").hidden = element("aperture-row").hidden = view.fov === null;
  element("env_rotation-row").hidden = view.env_rotation === null;
  for (const name of NUMBERS) showNumber(name, view[name]);

  element("data").hidden = !options.arrays;
  if (!options.arrays) return;
  fill("color_by", [["None", "none"], ...alike([...new Set([...options.arrays, "x", "y", "z"])])], view.color_by ?? "none");
  const first = options.colormap ?? "Default";
  fill("colormap", [[first, INITIAL], ...alike(options.colormaps.filter((it) => it !== first))], view.colormap ?? INITIAL);
  element("range-row").hidden = !view.range;
  if (!view.range) return;
  // Enough digits to tell the two ends apart.
  const [low, high] = view.range;
  const digits = Math.min(17, 4 + Math.max(0, Math.ceil(Math.log10(Math.abs(high) / (high - low)) || 0)));
  showNumber("low", low, digits);
  showNumber("high", high, digits);
}

// `set` takes flags and further fields of the message, and `move` a function from a camera to the next.
export function listenToSettings(set, move) {
  const setNumber = (name, value) => {
    if (name === "frame") set({}, { frame: Math.max(0, Math.round(value)) });
    else if (name === "fov") move((camera) => ({ ...camera, fov: value }));
    else set({ [name]: value });
  };
  for (const field of document.querySelectorAll("[type=number]")) {
    field.oninput = () => (edited = field);
    field.onblur = () => (edited = null);
    field.onchange = () => {
      edited = null;
      const ends = [element("low"), element("high")];
      // An empty change brings the server's value back.
      if (field.value === "") set({});
      else if (ends.includes(field)) set({ range: ends.map((end) => end.valueAsNumber) });
      else setNumber(field.id, field.valueAsNumber);
    };
  }
  for (const name of NUMBERS.filter(slider)) {
    slider(name).oninput = ({ target }) => {
      const value = name === "aperture" ? rounded(target.valueAsNumber, 3) : target.valueAsNumber;
      element(name).value = value;
      setNumber(name, value);
    };
  }
  for (const select of document.querySelectorAll("select")) {
    select.onchange = () => {
      if (select.value === MOVED) return;
      // Another array has another range.
      const more = select.id === "color_by" ? { range: "" } : {};
      set({ [select.id]: select.value === INITIAL ? null : select.value, ...more });
    };
  }
  element("fit").onclick = () => set({ range: "" });
}
