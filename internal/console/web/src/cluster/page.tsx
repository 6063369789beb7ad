import "./cluster.css";
import { call } from "../api.ts";
import { count, gibibytes, offset, plural, utc } from "../format.ts";
import type { NodeStatus, ReceiverStatus, Status } from "../messages.ts";
import { href } from "../route.ts";
import { sleep, useTask, type Task } from "../task.ts";
import { Facts } from "../ui/facts.tsx";
import { Heading } from "../ui/heading.tsx";
import { Failure, Loading, Notice } from "../ui/notice.tsx";
import { Table } from "../ui/table.tsx";
import { Text } from "../ui/text.tsx";

const pollMs = 2000;

const pollStatus: Task<Status> = async (signal, report) => {
  for (;;) {
    report(await call("AdminService/GetStatus", {}, { signal }));
    await sleep(pollMs);
  }
};

/** One node's view of the cluster. When the node stops answering, its last view is taken down. */
export function ClusterPage() {
  const { value, error } = useTask(pollStatus, { retry: true });
  const status = error ? undefined : value;
  return (
    <>
      <div class="page-head">
        <div>
          <Heading title="Cluster" />
          <p class="muted">As the node that serves this page sees it, every {pollMs / 1000} seconds.</p>
        </div>
        {status?.problems.length === 0 && <span class="chip authorized">no problems</span>}
      </div>
      <Failure what="The cluster’s state is unknown" error={error} />
      {status && <Overview status={status} />}
      {!status && !error && <Loading what="the status" />}
    </>
  );
}

function Overview({ status }: { status: Status }) {
  const { nodes, receivers } = status;
  return (
    <>
      {status.problems.map((problem) => (
        <Notice tone="bad">
          <strong>Problem:</strong> <Text>{problem}</Text>
        </Notice>
      ))}
      {status.compactionWaits && (
        <Notice tone="note">
          Ledger time jumped ahead, as it does after downtime, so expired keys are kept for an hour.
        </Notice>
      )}
      <section class="card figures">
        <Facts
          facts={[
            ["Nodes reachable", `${nodes.filter((node) => node.reachable).length} of ${nodes.length}`],
            ["Records", count(status.logSize)],
            ["Live keys", count(receivers.reduce((sum, receiver) => sum + BigInt(receiver.liveKeys), 0n))],
            ["Policy revision", status.revision],
            ["Ledger time", status.ledgerTime ? utc(status.ledgerTime) : "not agreed"],
            ["Fenced through", utc(status.fencedThrough ?? "")],
          ]}
        />
      </section>
      <section class="card">
        <header>
          <h2>Nodes</h2>
          <span class="muted">
            <Text>{status.origin}</Text>, cluster version {status.clusterVersion}
          </span>
        </header>
        <Table
          name="Nodes"
          columns={["Node", "Role", "Address", "Lag", "Applied", "State hash", "Clock", "Free disk", "Release"]}
        >
          {nodes.map((node) => (
            <NodeRow key={node.id} node={node} answering={node.id === status.answeredBy} />
          ))}
        </Table>
      </section>
      <section class="card">
        <header>
          <h2>Receivers</h2>
          <span class="muted">Outcomes are those that this node has given since it started.</span>
        </header>
        {receivers.length === 0 ? (
          <p class="empty">The policy has no receivers.</p>
        ) : (
          <Table name="Receivers" columns={["Recipient", "Live keys and capacity", "Outcomes"]}>
            {receivers.map((receiver) => (
              <ReceiverRow key={receiver.recipient} receiver={receiver} />
            ))}
          </Table>
        )}
      </section>
    </>
  );
}

function NodeRow({ node, answering }: { node: NodeStatus; answering: boolean }) {
  return (
    <tr>
      <td class="whole">
        <span class="id">
          <Text>{node.id}</Text>
        </span>
        {answering && <span class="muted"> (this node)</span>}
      </td>
      <td class="whole">
        {node.leader ? (
          <span class="chip derived">leader</span>
        ) : (
          <span class="chip">{node.voter ? "voter" : "non-voter"}</span>
        )}
      </td>
      <td class="whole">
        <Text>{node.address}</Text>
      </td>
      {node.reachable ? (
        <>
          <td class="whole">{node.lag === "0" ? "none" : `${count(node.lag)} behind`}</td>
          <td class="whole">{count(node.appliedIndex)}</td>
          <td class="whole id" title={node.stateHash}>
            {node.stateHash.slice(0, 12)}
          </td>
          <td class="whole">{offset(node.clockOffset ?? "0s")}</td>
          <td class="whole">{gibibytes(node.freeDiskBytes)}</td>
          <td>
            <Text>{node.release}</Text>
          </td>
        </>
      ) : (
        <td colSpan={6}>
          <span class="chip refused">unreachable</span>
        </td>
      )}
    </tr>
  );
}

function ReceiverRow({ receiver }: { receiver: ReceiverStatus }) {
  const { recipient, liveKeys, capacity } = receiver;
  const outcomes = Object.entries(receiver.outcomes).sort(([, a], [, b]) => Number(b) - Number(a));
  return (
    <tr>
      <td>
        <a class="id" href={href({ page: "log", filters: { recipient }, until: {} })}>
          <Text>{recipient}</Text>
        </a>
      </td>
      <td class="whole">
        <meter
          aria-label="Share of capacity used"
          value={Number(liveKeys) / Number(capacity)}
          high={0.899}
          optimum={0}
        />
        {count(liveKeys)} <span class="muted">of {plural(capacity, "key")}</span>
      </td>
      <td>
        <span class="chips">
          {outcomes.map(([outcome, calls]) => (
            <span class={`chip ${outcome === "authorized" || outcome === "consumed" ? "authorized" : "refused"}`}>
              {count(calls)} {outcome}
            </span>
          ))}
          {outcomes.length === 0 && <span class="muted">none yet</span>}
        </span>
      </td>
    </tr>
  );
}
