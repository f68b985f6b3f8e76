// The API's answers, as docs/inspector.md describes them. Only the type checker reads this file.

export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };
export type Status = "done" | "running" | "asking" | "waiting" | "stopped" | "failed" | "cancelled" | "timeout";
export type Frame = [x: number, y: number, width: number, height: number];
export type Query = Record<string, string | number | undefined>;

export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  default?: Json;
  const?: Json;
  enum?: Json[];
  oneOf?: Schema[];
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
  items?: Schema;
  prefixItems?: Schema[];
}

export interface ChartState {
  id: number;
  parent?: number;
  path: string;
  name: string;
  kind: string;
  caption: string;
  initial?: number;
  frame: Frame;
  header?: number;
  doc?: string;
  settings: Record<string, string>;
  inputs: { name: string; doc?: string; schema?: Schema; default?: Json }[];
  reply?: Schema;
  artifacts: { name: string; path: string; schema?: Schema }[];
  messages: { name: string; schema: Schema; reply?: Schema }[];
  ways: { when: string; to: string; with?: string }[];
}

export interface Edge {
  from: number;
  to: number;
  labels: string[];
  exceptional: boolean;
  points: [number, number][];
  labelFrame?: Frame;
}

export interface Chart {
  id: string;
  doc?: string;
  states: ChartState[];
  edges: Edge[];
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cacheTokens: number;
  costUsd: number;
  unpricedCalls: number;
}

export interface Gate {
  branchId: string;
  seqId: number;
  state: string;
  prompt: string;
  choices: { event: string; schema?: Schema }[];
  artifacts: string[];
  pinned: Artifact[];
  /** The map item that it is in. */
  label?: string;
  deadline?: number;
  rejection?: string;
}

export interface Artifact {
  path: string;
  hash?: string;
  size?: number;
  earlier?: { hash: string; seq: number; state: string }[];
}

export interface Message {
  name: string;
  content: string;
  state?: string;
}

export interface LiveState {
  id: number;
  status: Status;
  entries: number;
  active: number;
  items?: Partial<Record<Status, number>>;
  queued?: number;
  actors?: { path: string; status: string; queued: number; mailbox: Message[]; inHand: Message[] }[];
}

export interface VisitRow {
  visit: number;
  state: string;
  label?: string;
  kind: string;
  number: number;
  status: Status;
  event?: string;
  startedAt: number;
  endedAt?: number;
  from: number;
  to?: number;
}

export interface VisitEvent {
  seq: number;
  time: number;
  type: "reply" | "accepted" | "rejected" | "timeout" | "failed" | "caught" | "retry" | "parked";
  event?: string;
  output?: Json;
  message?: string;
  retryAt?: number;
  artifacts?: Artifact[];
}

export interface Visit extends VisitRow {
  inputs: Record<string, Json>;
  item?: Json;
  prompt?: string;
  resume?: string;
  reads?: Json[];
  command?: string;
  env?: Record<string, Json>;
  stdin?: string;
  arguments?: Json[];
  /** Its question, while that is open. */
  gate?: Gate;
  events: VisitEvent[];
  usage?: Usage;
  session?: { status: string; client: string; model?: string; usage: Usage; currentText?: string };
  files: string[];
  earlier?: number;
  later?: number;
}

export interface Entry {
  index: number;
  time: number;
  kind: "prompt" | "steer" | "text" | "thinking" | "tool" | "notice";
  text: string;
  tool?: { name: string; result?: string; isError: boolean; endedAt?: number };
  shortened?: boolean;
}

export interface Item {
  path: string;
  key: string;
  label: string;
  status: Status;
  state?: string;
  value?: Json;
}

export interface Fact {
  seq: number;
  time: number;
  text: string;
  state?: string;
  visit?: number;
}

export interface Branch {
  branchId: string;
  headSeqId: number | null;
  state: string;
  metadata: { reason?: string } | null;
  createdAt: number;
  source?: string;
  forkedAt?: number;
}

export interface Snapshot {
  runId: string;
  chartId: string;
  chartVersion: string;
  branch: string;
  branches: string[];
  state: string;
  locked: boolean;
  stopReason?: string;
  waiting?: { for: string; until?: number; problem?: string };
  warning?: string;
  workDir: string;
  history: [first: number, last: number][];
  logLines: number;
  head: number;
  at: number;
  fact?: string;
  startedAt: number;
  updatedAt: number;
  time: number;
  timeline: { at: number; head: number; longestPause?: number };
  usage: Usage;
  states: LiveState[];
  edges: number[];
  outcome?: "complete" | "failed";
  output?: Json;
  notice?: { text?: string; artifacts: Artifact[] };
  failure?: { state: string; label?: string; message?: string; visit?: number };
  canRetry: boolean;
  gateCount: number;
  gates: Gate[];
  visitCount: number;
  pendingCount: number;
  pending: VisitRow[];
  agents: { visit: number; activity: string }[];
}

export interface Summary {
  runId: string;
  chartId: string | null;
  state: string;
  branch: string;
  gates: number[];
  place: string | null;
  error?: string;
  costUsd: number;
  updatedAt: number;
  inProject: boolean;
}

export interface Page<Row> {
  total: number;
  rows: Row[];
}

/** What the URL's fragment says. */
export interface Route {
  page: string;
  key: string;
  branch?: string;
  at?: number;
  state?: string;
  visit?: number;
}

/** One of the inspector's pages. */
export interface Screen {
  element: HTMLElement;
  navigate(route: Route): void;
  close(): void;
}

/** A piece of the run's page, which is told of each snapshot. */
export interface Part {
  element: HTMLElement;
  update(): void;
}
