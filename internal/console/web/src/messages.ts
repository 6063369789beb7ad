// The parts of api/ledger/v1 that the console reads, as JSON. The server writes out empty members,
// and 64-bit numbers are decimal strings.

/** A message, a task, or an artifact of a task. The ids that do not apply are empty. */
export interface Subject {
  messageId: string;
  taskId: string;
  artifactId: string;
}

export const recordKinds = ["authorized", "refused", "derived", "flagged", "admin"] as const;

export interface LogRecord {
  position: string;
  time: string;
  principal: string;
  kind: string;
  subject?: Subject;
  labels: string[];
  recipient: string;
  caller: string;
  issuer: string;
  keyThumbprint: string;
  purpose: string;
  digest: string;
  suppressed: string;
  reason: string;
  agent: string;
  parents: Subject[];
  declassify: string[];
  action: string;
  details: Record<string, string>;
  line: string;
}

/** What the ledger knows of a subject's labels. */
export interface Taint {
  known: boolean;
  labels: string[];
  incomplete: boolean;
  ambiguous: boolean;
}

export interface DroppedLabel {
  label: string;
  position: string;
  agent: string;
  subject: Subject;
  parent: Subject;
}

export interface Page {
  nextPageToken: string;
  logSize: string;
}

export interface Provenance extends Taint, Page {
  records: LogRecord[];
  droppedLabels: DroppedLabel[];
  detail: string;
}

export interface LineageNode extends Taint {
  subject: Subject;
  depth: number;
}

export interface LineageEdge {
  parent: Subject;
  child: Subject;
  position: string;
  agent: string;
  dropped: string[];
  declassified: string[];
}

export interface LineagePage extends Page {
  nodes: LineageNode[];
  edges: LineageEdge[];
  cut: boolean;
}

export interface RecordPage extends Page {
  records: LogRecord[];
}

export interface NodeStatus {
  id: string;
  address: string;
  leader: boolean;
  voter: boolean;
  reachable: boolean;
  appliedIndex: string;
  lag: string;
  stateHash: string;
  clockOffset?: string;
  freeDiskBytes: string;
  release: string;
}

export interface ReceiverStatus {
  recipient: string;
  liveKeys: string;
  capacity: string;
  outcomes: Record<string, string>;
}

export interface Status {
  nodes: NodeStatus[];
  problems: string[];
  receivers: ReceiverStatus[];
  answeredBy: string;
  origin: string;
  clusterVersion: number;
  revision: string;
  logSize: string;
  ledgerTime?: string;
  fencedThrough?: string;
  compactionWaits: boolean;
}
