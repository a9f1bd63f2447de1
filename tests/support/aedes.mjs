// An aedes broker on loopback: node aedes.mjs FOLDER_WITH_NODE_MODULES PORT [DENIED_PREFIX]
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const [folder, port, denied] = process.argv.slice(2);
const { Aedes } = await import(pathToFileURL(createRequire(resolve(folder, "index.js")).resolve("aedes")));
const broker = await Aedes.createBroker();
if (denied) {
  broker.authorizePublish = (_, packet, done) => done(packet.topic.startsWith(denied) ? new Error("denied") : null);
  broker.authorizeSubscribe = (_, wanted, done) => done(wanted.topic.startsWith(denied) ? new Error("denied") : null, wanted);
}
createServer(broker.handle).listen(Number(port), "127.0.0.1");
