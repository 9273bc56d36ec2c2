// Loaded before a server that would listen on every interface, at a port of its own choice.
import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => {
    console.error(`listening on ${this.address().port}.`);
  });
};
