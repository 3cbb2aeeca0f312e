// What the page tells: progress, the ranks' states, and messages. All of it is set as text.

const MOST_MESSAGES = 4;
const MESSAGE_MILLISECONDS = { error: 10000, warning: 20000 };
const STATES = {
  starting: "starting",
  ready: "ready",
  restarting: "restarting",
  silent: "no answer",
  retired: "failed",
  distrusted: "wrong answer",
};

const element = (id) => document.getElementById(id);

function make(tag, textContent, more = {}) {
  return Object.assign(document.createElement(tag), { textContent, ...more });
}

function speedText(perSecond) {
  const [prefix, unit] = [["G", 1e9], ["M", 1e6], ["k", 1e3]].find((it) => perSecond >= it[1]) ?? ["", 1];
  return `${Number((perSecond / unit).toPrecision(3))} ${prefix}`;
}

// `picture` is the header of the latest one, if there is one.
export function showProgress({ offline, isLoading, picture, view }) {
  document.body.classList.toggle("offline", Boolean(offline));
  element("sections").inert = Boolean(offline);
  const samples = picture && !picture.is_draft ? picture.spp : 0;
  let text;
  if (offline) text = offline;
  else if (isLoading) text = "Loading…";
  else if (!picture || !view) text = "Starting the devices…";
  else if (picture.is_draft) text = `Draft at ${picture.size.join(" × ")}`;
  else text = `${samples}${picture.is_finished ? "" : ` of ${view.spp}`} spp · ${speedText(picture.samples_per_second)} samples/s`;
  element("progress").textContent = text;
  element("bar").value = view ? samples / view.spp : 0;
}

export function showWorkers(workers) {
  const row = ({ id, host, device, state, failures, failure, samples_per_second: speed }) => {
    const faults = failures ? `${failures} ${failures > 1 ? "faults" : "fault"}` : "";
    const now = state === "ready" && speed ? `${speedText(speed)}/s` : STATES[state];
    const title = [host, device, failure && `Last fault: ${failure}`].filter(Boolean).join("\n");
    const item = make("li", "", { className: state, title });
    item.append(make("span", `Rank ${id}`), make("small", [faults, host, device].filter(Boolean).join(" · ")), make("span", now));
    return item;
  };
  element("workers").replaceChildren(...workers.map(row));
}

// `kind` is `error` or `warning`. A click dismisses it.
export function showMessage(kind, text) {
  const list = element("messages");
  [...list.children].find((other) => other.textContent === text)?.remove();
  const message = make("p", text, { className: kind, onclick: () => message.remove() });
  list.append(message);
  if (list.children.length > MOST_MESSAGES) list.firstChild.remove();
  setTimeout(() => message.remove(), MESSAGE_MILLISECONDS[kind]);
}
