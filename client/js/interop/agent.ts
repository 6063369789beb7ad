// An unprotected agent on @a2a-js/sdk, for internal/interop: agent.ts 1.x|0.3 PORT PUBLIC_URL.
// It answers with an artifact that holds the gate's Ledger-Caller and the message's first text.
import * as sdk1 from "@a2a-js/sdk";
import * as server1 from "@a2a-js/sdk/server";
import * as express1 from "@a2a-js/sdk/server/express";
import * as server03 from "a2a-sdk-v03/server";
import * as express03 from "a2a-sdk-v03/server/express";
import express, { type Request } from "express";

const [sdk, port, url = ""] = process.argv.slice(2);
const cardPath = "/.well-known/agent-card.json";
const endpoints = [{ url: `${url}/rpc`, binding: "JSONRPC" }, { url: `${url}/rest`, binding: "HTTP+JSON" }];
const about = { name: "echo", description: "Echoes", version: "1", capabilities: { streaming: true }, defaultInputModes: [], defaultOutputModes: [], skills: [] };
const userBuilder = (request: Request) => Promise.resolve({ isAuthenticated: true, userName: request.header("Ledger-Caller") ?? "" });
const cancelTask = () => Promise.resolve();
const app = express();
let runs = 0;

function serve1(): void {
  const supportedInterfaces = ["1.0", "0.3"].flatMap((protocolVersion) => endpoints.map(({ url, binding }) => ({ url, protocolBinding: binding, protocolVersion })));
  const requestHandler = new server1.DefaultRequestHandler(sdk1.AgentCard.fromJSON({ ...about, supportedInterfaces }), new server1.InMemoryTaskStore(), {
    cancelTask,
    execute({ taskId, contextId, userMessage, context }, bus) {
      runs++;
      const text = `${context.user?.userName ?? ""}: ${String(userMessage.parts[0]?.content?.value)}`;
      const { AgentEvent } = server1;
      bus.publish(AgentEvent.task(sdk1.Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } })));
      bus.publish(AgentEvent.artifactUpdate(sdk1.TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact: { artifactId: "a", parts: [{ text }] } })));
      bus.publish(AgentEvent.statusUpdate(sdk1.TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state: "TASK_STATE_COMPLETED" } })));
      bus.finished();
      return Promise.resolve();
    },
  });
  const options = { requestHandler, userBuilder, legacyCompat: { enabled: true } };
  app.use(cardPath, express1.agentCardHandler({ agentCardProvider: requestHandler, legacyCompat: { enabled: true } }));
  app.use("/rpc", express1.jsonRpcHandler(options)).use("/rest", express1.restHandler(options));
}

function serve03(): void {
  const additionalInterfaces = endpoints.map(({ url, binding }) => ({ url, transport: binding }));
  const card = { ...about, protocolVersion: "0.3.0", url: `${url}/rpc`, preferredTransport: "JSONRPC", additionalInterfaces };
  const requestHandler = new server03.DefaultRequestHandler(card, new server03.InMemoryTaskStore(), {
    cancelTask,
    execute({ taskId, contextId, userMessage: { parts: [part] }, context }, bus) {
      runs++;
      const text = `${context?.user?.userName ?? ""}: ${part?.kind === "text" ? part.text : ""}`;
      bus.publish({ kind: "task", id: taskId, contextId, status: { state: "submitted" } });
      bus.publish({ kind: "artifact-update", taskId, contextId, artifact: { artifactId: "a", parts: [{ kind: "text", text }] } });
      bus.publish({ kind: "status-update", taskId, contextId, status: { state: "completed" }, final: true });
      bus.finished();
      return Promise.resolve();
    },
  });
  const options = { requestHandler, userBuilder };
  app.use(cardPath, express03.agentCardHandler({ agentCardProvider: requestHandler }));
  app.use("/rpc", express03.jsonRpcHandler(options)).use("/rest", express03.restHandler(options));
}

(sdk === "0.3" ? serve03 : serve1)();
app.get("/runs", (_, response) => response.json(runs));
app.listen(Number(port), "127.0.0.1");
