// Starts the real server-everything on a loopback port that the system picks, and prints that port.
// It takes only a port number, and would listen on every interface.
import { Server } from "node:net";

// oxlint-disable-next-line typescript/unbound-method -- it is called with its own this
const { listen } = Server.prototype;
Server.prototype.listen = function () {
  this.prependListener("request", ({ headers }) => console.log(`token ${headers.authorization}`));
  return listen.call(this, 0, "127.0.0.1", () => console.log(`port ${this.address().port}`));
};
await import("@modelcontextprotocol/server-everything/dist/index.js");
