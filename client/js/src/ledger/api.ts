// The JSON of ledger.v1.LedgerService. Positions are 64-bit, so they are decimal strings.

/** A message, a task, or an artifact of a task. */
export type Subject = { messageId: string } | { taskId: string; artifactId?: string };

/** A Date, or a time in RFC 3339. */
export type Time = Date | string;

/** What the ledger knows of a subject's labels. */
export interface Taint {
  /** The effective labels, sorted. */
  labels: string[];
  /** Labels may be missing, so treat the subject as tainted. */
  incomplete: boolean;
  /** Different messages share this id, and their labels are united. */
  ambiguous: boolean;
}

export interface AuthorizeRequest {
  recipient: string;
  /** The Message exactly as it was on the wire. Decoding it into an SDK type changes its digest. */
  message: string | Uint8Array;
  /** The lines of the A2A-Extensions header. */
  extensions: readonly string[];
  /** Demands this purpose, out of those that the policy allows. */
  purpose?: string;
}

export interface Authorization extends Taint {
  outcome: "authorized";
  /** The URI to echo in the response's A2A-Extensions header. */
  activatedExtension: string;
  caller: string;
  issuer: string;
  purpose: string;
  messageId: string;
  /** The same for every send of this message by this caller. Pass it to whatever does the paying. */
  idempotencyKey: string;
  position: string;
}

export interface ConsumeRequest {
  recipient: string;
  key: string;
  expiresAt: Time;
  /** With it, a fence refuses the key for less time. */
  issuedAt?: Time;
}

export interface RecordRequest {
  /** A recipient that the token covers. */
  agent: string;
  subject: Subject;
  parents?: readonly Subject[];
  /** The labels that the subject carried on the wire. */
  labels?: readonly string[];
  /** Labels of the parents that do not pass to the subject. Needs the declassifier role and a reason. */
  declassify?: readonly string[];
  reason?: string;
}

export interface Recorded extends Taint {
  position: string;
}

export interface FlagRequest {
  agent?: string;
  subject: Subject;
  labels: readonly string[];
  reason: string;
}

export interface ProvenanceRequest {
  subject: Subject;
  asOfPosition?: string;
  asOfTime?: Time;
}

/** A subject as the ledger writes it: the members that do not apply are empty. */
export type SubjectIds = Record<"messageId" | "taskId" | "artifactId", string>;

/** One record of the log. Members that its kind does not use are empty. */
export interface LogRecord {
  position: string;
  time: string;
  kind: "authorized" | "refused" | "derived" | "flagged" | "admin";
  principal: string;
  subject?: SubjectIds;
  /** Declared labels, never effective ones. */
  labels: string[];
  recipient: string;
  caller: string;
  issuer: string;
  purpose: string;
  digest: string;
  envelope: string;
  agent: string;
  parents: SubjectIds[];
  declassify: string[];
  reason: string;
  /** The whole record, as it is hashed and exported. */
  line: string;
}

/** A label that a parent carried on the wire and its child did not. */
export interface DroppedLabel {
  label: string;
  position: string;
  agent: string;
  subject: SubjectIds;
  parent: SubjectIds;
}

export interface Provenance extends Taint {
  /** Unknown is not clean. */
  known: boolean;
  records: LogRecord[];
  droppedLabels: DroppedLabel[];
  /** For an unknown, incomplete or ambiguous answer: why, in words. */
  detail: string;
}

/** What a receiver's Agent Card needs. */
export interface Policy {
  recipient: string;
  profile: "jws" | "agent-guild" | "external";
  issuers: string[];
  purposes: string[];
  /** In seconds, such as `3600s`. */
  maxLifetime: string;
  contextProtocol: string;
  extensionUri: string;
  metadataKey: string;
  acquisitionUrl: string;
}
