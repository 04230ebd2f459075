// The WebSocket: the state and frames come in, and commands go out. It reconnects by itself.

const RETRY_MS = 1000;

export class Link {
  #socket;
  #handlers;
  #commands = new Map();
  #lastId = 0;
  #newest = null;
  #drawing = false;
  #held = false;

  constructor(handlers) {
    this.#handlers = handlers;
    this.#connect();
  }

  // Resolves to whether the server has carried it out.
  send(name, values = {}) {
    const request = { do: name, id: ++this.#lastId, ...values };
    this.#post(request);
    return new Promise((resolve) => this.#commands.set(request.id, { request, resolve }));
  }

  isAwaiting(name) {
    return [...this.#commands.values()].some(({ request }) => request.do === name);
  }

  // While held, no frame is drawn, and so the server sends no more.
  hold(held) {
    this.#held = held;
    this.#draw();
  }

  #connect() {
    const address = new URL("live", location.href);
    address.protocol = address.protocol.replace("http", "ws");
    address.search = location.search;
    this.#socket = new WebSocket(address);
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onopen = () => {
      // Marks are said again, since saying them twice does no harm. Other commands might.
      for (const [id, { request }] of this.#commands) {
        if (request.do === "mark") this.#post(request);
        else this.#settle(id, false);
      }
      this.#handlers.onConnection(true);
    };
    this.#socket.onclose = () => {
      this.#newest = null;
      this.#handlers.onConnection(false);
      setTimeout(() => this.#connect(), RETRY_MS);
    };
    this.#socket.onmessage = ({ data }) => this.#receive(data);
  }

  #post(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  #settle(id, done) {
    const command = this.#commands.get(id);
    this.#commands.delete(id);
    command?.resolve(done);
  }

  #receive(data) {
    if (data instanceof ArrayBuffer) {
      this.#newest = data;
      this.#draw();
      return;
    }
    const message = JSON.parse(data);
    if (message.state) return this.#handlers.onState(message.state);
    this.#settle(message.reply, !message.error);
    this.#handlers.onReply(message.error);
  }

  async #draw() {
    if (this.#drawing) return;
    this.#drawing = true;
    try {
      while (this.#newest && !this.#held) {
        const data = this.#newest;
        this.#newest = null;
        const length = new DataView(data).getUint32(0);
        const frame = JSON.parse(new TextDecoder().decode(new Uint8Array(data, 4, length)));
        const bitmap = await createImageBitmap(new Blob([new Uint8Array(data, 4 + length)]));
        // A hidden tab gets no animation frames, and so asks for no video.
        await new Promise(requestAnimationFrame);
        if (this.#held) {
          this.#newest ??= data;
        } else {
          this.#handlers.onFrame(frame, bitmap);
          this.#post({ drawn: frame.number });
        }
        bitmap.close();
      }
    } finally {
      this.#drawing = false;
    }
  }
}
