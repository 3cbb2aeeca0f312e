// Joins the connection, the picture, the navigation and the panel.

import { asValues } from "./camera.js";
import { connect } from "./connection.js";
import { listenToExports, offerExports, showKeyFrames } from "./exports.js";
import { listenToKeys, listenToPointers } from "./navigation.js";
import { listenToSettings, showSettings } from "./panel.js";
import { showMessage, showProgress, showWorkers } from "./status.js";

// A larger window gets a picture of this many pixels, stretched.
const MOST_PIXELS = 3840 * 2160;
const RESIZE_MILLISECONDS = 100;

const canvas = document.getElementById("picture");
// `view` is the server's, or else ahead of it by the moves that are on their way.
const state = { view: null, options: null, picture: null, isLoading: false, offline: "Connecting…" };

function update(changes) {
  Object.assign(state, changes);
  showProgress(state);
  if ((changes.view || changes.options) && state.view && state.options) showSettings(state.view, state.options);
}

const { send } = connect({
  open() {
    update({ offline: null });
    if (!document.hidden) sendWindow();
  },
  close: () => update({ offline: "No connection. Trying again…" }),
  picture(header, bitmap) {
    const [width, height] = header.full_size;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    canvas.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0, width, height);
    if (header.hint && header.hint !== state.picture?.hint) showMessage("warning", `The picture is black: ${header.hint}`);
    offerExports(header);
    update({ picture: header });
  },
  view(view, isCurrent) {
    if (isCurrent || !state.view) update({ view });
  },
  options(options) {
    document.getElementById("title").textContent = options.title;
    document.title = `${options.title} · raytrace`;
    update({ options });
  },
  is_loading: (isLoading) => update({ isLoading }),
  workers: showWorkers,
  key_frames: showKeyFrames,
  warning: (text) => showMessage("warning", text),
  error: (text) => showMessage("error", text),
});

const set = (values, more = {}) => send("set", { values, ...more });

function move(change) {
  if (!state.view || state.offline) return;
  state.view = change(state.view);
  set(asValues(state.view));
}

function sendWindow() {
  const size = [canvas.clientWidth, canvas.clientHeight];
  const scale = Math.min(1, Math.sqrt(MOST_PIXELS / (size[0] * size[1])));
  set({}, { window: size.map((side) => Math.max(1, Math.round(side * scale))) });
}

let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(sendWindow, RESIZE_MILLISECONDS);
});
// Of several windows, the picture fits the one that is in use.
addEventListener("focus", sendWindow);

document.getElementById("panel").open = innerWidth > 640;
listenToPointers(canvas, move, (at) => send("pick", { at }));
listenToKeys(move, () => set({ camera: null }));
listenToSettings(set, move);
listenToExports(send);
