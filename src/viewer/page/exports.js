// What the user takes away: the command, the image and the camera path.

import { showMessage } from "./status.js";

const element = (id) => document.getElementById(id);

function showCommand(note, command) {
  element("export").hidden = false;
  element("export-note").textContent = note;
  element("command").value = command;
  element("export").scrollIntoView({ block: "nearest" });
}

async function copy(command) {
  showCommand("Run it in the viewer's folder:", command);
  try {
    await navigator.clipboard.writeText(command);
  } catch {
    // Browsers give that clipboard only to pages from loopback or with TLS.
    element("command").select();
    if (!document.execCommand("copy")) return;
  }
  showCommand("Copied. Run it in the viewer's folder:", command);
}

// `note` takes the file's name.
async function download(path, note) {
  try {
    const response = await fetch(path);
    if (!response.ok) throw new Error(await response.text());
    const name = response.headers.get("Content-Disposition").split('"')[1];
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    showCommand(note(name), decodeURIComponent(response.headers.get("Raytrace-Command")));
  } catch (error) {
    showMessage("error", `Nothing was saved. ${error.message}`);
  }
}

// `picture` is the header of the one that is shown.
export function offerExports(picture) {
  element("copy").disabled = false;
  element("copy").onclick = () => copy(picture.command);
  element("save-image").disabled = picture.is_draft;
}

export function showKeyFrames(frames) {
  const LISTED = 6;
  element("keys").hidden = !frames.length;
  const list = (frames.length > LISTED ? ["…"] : []).concat(frames.slice(-LISTED)).join(", ");
  element("key-list").textContent = `${frames.length > 1 ? "Keys at frames" : "A key at frame"} ${list}.`;
}

export function listenToExports(send) {
  element("save-image").onclick = () => download("image.png", (name) => `This command writes ${name} too:`);
  element("save-path").onclick = () => download("path.toml", (name) => `Put ${name} in the viewer's folder, and run:`);
  element("add-key").onclick = () => send("add_key_frame");
  element("remove-key").onclick = () => send("remove_key_frame");
}
