// The WebSocket to the viewer, which is opened again whenever it closes.

const RETRY_MILLISECONDS = 1000;

// `handlers` has a function for each type of message, and for `open`, `close` and `picture`.
export function connect(handlers) {
  let socket;
  let serial = 0;
  let drawing = Promise.resolve();

  async function draw(from, bytes) {
    const end = 4 + new DataView(bytes).getUint32(0, true);
    try {
      const header = JSON.parse(new TextDecoder().decode(bytes.slice(4, end)));
      const bitmap = await createImageBitmap(new Blob([bytes.slice(end)], { type: "image/jpeg" }));
      handlers.picture(header, bitmap);
      bitmap.close();
    } catch (error) {
      handlers.error(`The picture cannot be drawn: ${error.message}`);
    }
    if (from.readyState === WebSocket.OPEN) from.send(JSON.stringify({ type: "drawn" }));
  }

  function open() {
    socket = new WebSocket(new URL("socket", location.href).href.replace(/^http/, "ws"));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      serial = 0;
      handlers.open();
    };
    socket.onclose = () => {
      handlers.close();
      setTimeout(open, RETRY_MILLISECONDS);
    };
    socket.onmessage = ({ target, data }) => {
      if (typeof data === "string") {
        const message = JSON.parse(data);
        handlers[message.type](message.value, message.serial === serial);
      } else {
        drawing = drawing.then(() => draw(target, data));
      }
    };
  }

  open();
  return {
    send(type, fields = {}) {
      if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, serial: ++serial, ...fields }));
    },
  };
}
