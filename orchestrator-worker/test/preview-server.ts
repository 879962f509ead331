// A server for the container that shows what reached it. Like a dev server, it serves localhost alone.
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";

createServer((request, response) => {
  const { method, url = "", headers } = request;
  if (!headers.host?.startsWith("localhost:")) return void response.writeHead(403).end();
  if (url === "/events")
    return void response.writeHead(200, { "Content-Type": "text/event-stream" }).write("data: 1\n\n");
  if (url === "/ticks") {
    const ticking = setInterval(() => response.write("tick"), 100);
    return void response.on("close", () => clearInterval(ticking));
  }
  if (url === "/nothing") return void response.writeHead(204).end();
  if (url === "/empty") return void response.end();
  if (url === "/large") return void response.end(Buffer.alloc(8 << 20));
  if (url === "/packed") return void response.writeHead(200, { "Content-Encoding": "gzip" }).end(gzipSync("unpacked"));
  if (url === "/login") {
    const cookies = ["a=1; Domain=localhost", "b=2"];
    return void response.writeHead(302, { Location: `http://${headers.host}/home`, "Set-Cookie": cookies }).end();
  }
  let bytes = 0;
  request.on("data", (chunk) => {
    bytes += chunk.length;
  });
  request.on("end", () => response.end(JSON.stringify({ method, url, headers, bytes })));
}).listen(3000, "localhost");
