// The answers of the inspector's API. This file is generated from the Rust types:
//     UPDATE_TYPES=1 cargo test --workspace --lib typescript

export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

export type ActorProgress = {
  inHand: Array<PendingMessage>;
  mailbox: Array<PendingMessage>;
  path: StatePath;
  queued: number;
  status: ActorStatus;
};

export type ActorStatus = "idle" | "busy" | "closing" | "draining" | "stopped";

export type AgentActivity = {
  activity: string;
  lastActivityAt: number;
  visit: number;
};

export type Answered = {
  branchId: string;
  gate: number;
  notes?: Array<string>;
  prompt: string;
  recorded: boolean;
  repeated: boolean;
  runId: string;
  running: boolean;
  state: StatePath;
};

export type Applied = {
  commits: number;
  files: Array<FileChange>;
  notes: Array<string>;
  workDir: string;
};

export type ArtifactContent = {
  hunks?: Array<Array<DiffLine>>;
  size: number;
  text?: string;
  truncated: boolean;
};

export type Awaited = "worker" | "person" | "signal" | "timer";

export type BranchRow = {
  branchId: string;
  createdAt: number;
  forkedAt?: number;
  headSeqId: number | null;
  metadata: JsonObject | null;
  source?: string;
  state: RunState;
  workDir: string;
};

export type ChangeKind = "added" | "modified" | "deleted";

export type Changes = {
  files: Array<FileChange>;
  id: string;
};

export type ChartOnItsOwn = {
  canStart: boolean;
  doc?: string;
  edges: Array<DrawnEdge>;
  form: Input;
  id: string;
  signals: Array<DeclaredSignal>;
  states: Array<DrawnState>;
};

export type ChartRow = {
  doc?: string;
  isReadyMade: boolean;
  key: string;
};

export type CheckoutId = {
  entered: number;
  owner: StatePath;
};

export type CheckoutRow = {
  awaitsWorker: boolean;
  hasChanges: boolean;
  owner: StatePath;
  whereabouts: string;
  workDir?: string;
  worker?: string;
};

export type Choice = {
  event: string;
  schema?: Json;
};

export type DeclaredArtifact = {
  form?: Input;
  name: string;
  path: string;
  schema?: Json;
};

export type DeclaredMessage = {
  form?: Input;
  name: string;
  reply?: Json;
  replyForm?: Input;
  schema?: Json;
};

export type DeclaredSignal = {
  doc?: string;
  form?: Input;
  name: string;
};

export type DiffLine = {
  line: number;
  noNewline?: boolean;
  oldLine?: number;
  sign: string;
  text: string;
};

export type Displaced = {
  path: string;
  removed?: boolean;
  saved: Pin;
};

export type Drawing = {
  doc?: string;
  edges: Array<DrawnEdge>;
  form: Input;
  id: string;
  signals: Array<DeclaredSignal>;
  states: Array<DrawnState>;
};

export type DrawnEdge = {
  exceptional: boolean;
  from: number;
  labelFrame?: [number, number, number, number];
  labels: Array<string>;
  points: Array<[number, number]>;
  to: number;
};

export type DrawnState = {
  artifacts: Array<DeclaredArtifact>;
  caption: string;
  doc?: string;
  frame: [number, number, number, number];
  hasItems: boolean;
  header?: number;
  id: number;
  initial?: number;
  inputs: Array<Parameter>;
  isAction: boolean;
  kind: string;
  messages: Array<DeclaredMessage>;
  name: string;
  parent?: number;
  path: string;
  reply?: Json;
  replyForm?: Input;
  settings: JsonObject;
  ways: Array<Way>;
};

export type DroppedSignal = {
  name: string;
  seqId: number;
  subject?: string;
};

export type EarlierRevision = {
  hash: string;
  seq: number;
  state: StatePath;
};

export type EditedChart = {
  path?: string;
};

export type Entry = {
  attempt: number;
  index: number;
  kind: EntryKind;
  shortened?: boolean;
  text: string;
  time: number;
  tool?: ToolUse;
};

export type EntryKind = "prompt" | "steer" | "text" | "thinking" | "tool" | "notice";

export type FactRow = {
  seq: number;
  state?: StatePath;
  text: string;
  time: number;
  visit?: number;
};

export type Field = {
  input: Input;
  name?: string;
};

export type FileChange = {
  added: number;
  binary?: boolean;
  change: ChangeKind;
  path: string;
  removed: number;
};

export type FilePatch = {
  hunks: Array<Array<DiffLine>>;
  modes: Array<string>;
  truncated: boolean;
};

export type FinalNotice = {
  artifacts: Array<PinnedFile>;
  text?: string;
};

export type HeadMove = {
  from: string | null;
  to: string | null;
};

export type Inbox = {
  questions: Array<InboxQuestion>;
  total: number;
};

export type InboxQuestion = {
  askedAt: number;
  branch: string;
  chartId: string;
  deadline?: number;
  gate: number;
  label?: string;
  prompt: string;
  runId: string;
  state: StatePath;
  visit: number;
};

export type Input = {
  description?: string;
  initial: Json;
  isOptional: boolean;
  whenGiven?: Json;
} & ({
  kind: "text";
} | {
  kind: "integer";
} | {
  kind: "number";
} | {
  kind: "checkbox";
} | {
  kind: "nothing";
} | {
  kind: "json";
} | {
  kind: "choice";
  variants: Array<Variant>;
} | {
  fields: Array<Field>;
  kind: "group";
} | {
  kind: "tuple";
  parts: Array<Input>;
} | {
  item: Input;
  kind: "list";
} | {
  kind: "map";
  value: Input;
});

export type ItemPage = {
  caught: number;
  endings: Record<string, number>;
  rows: Array<ItemRow>;
  statuses: Record<string, number>;
  total: number;
};

export type ItemRow = {
  caught: boolean;
  costUsd: number;
  durationMs: number;
  key: string;
  label: string;
  path: StatePath;
  state?: string;
  status: Status;
  value?: Json;
};

export type JsonObject = Record<string, Json>;

export type KeptSignal = {
  arrivedAt: number;
  id?: string;
  name: string;
  seqId: number;
  subject?: string;
};

export type LastTick = {
  error?: string;
  outcome: TickOutcome;
  runId?: string;
  state?: RunState;
  tick: number;
};

export type MessageRow = {
  actor: StatePath;
  content: Json;
  name: string;
  reply?: Json;
  replyEvent?: string;
  sender: StatePath;
  seq: number;
  status: Status;
};

export type Moved = {
  branchId: string;
  displaced: Array<Displaced>;
  dryRun?: boolean;
  files?: Array<RewoundFile>;
  head?: HeadMove;
  headSeqId: number | null;
  items?: Array<StatePath>;
  notes?: Array<string>;
  previousHeadSeqId: number | null;
  runId: string;
  signals?: Array<DroppedSignal>;
  spent?: Usage;
  workDir: string;
};

export type NamedPatch = {
  from?: string;
  owner?: StatePath;
  path: string;
  to?: string;
};

export type NextStep = {
  do: "list";
} | {
  branch: string;
  do: "status";
  run: string;
} | {
  do: "log";
  run: string;
} | {
  branch: string;
  do: "diff";
  run: string;
} | {
  branch: string;
  do: "apply";
  run: string;
} | {
  do: "stop";
  run: string;
} | {
  branch: string;
  do: "resume";
  run: string;
} | {
  branch: string;
  do: "retry";
  run: string;
} | {
  do: "deleteAnyway";
  run: string;
} | {
  branch: string;
  do: "rewindToState";
  run: string;
} | {
  branch: string;
  do: "rewindToFit";
  run: string;
} | {
  branch: string;
  do: "undoRewind";
  head: number;
  run: string;
} | {
  branch: string;
  do: "respond";
  event: string | null;
  gate: number | null;
  output: string | null;
  run: string;
} | {
  branch: string;
  data: string | null;
  do: "signal";
  name: string;
  run: string;
  subject: string | null;
};

export type OpenQuestion = {
  artifacts: Array<string>;
  branchId: string;
  checkout?: CheckoutId;
  checkoutDir?: string;
  choices: Array<Choice>;
  deadline?: number;
  diffs: Array<NamedPatch>;
  forms: Array<Input | null>;
  heldAnswer?: string;
  isExpired: boolean;
  label?: string;
  patches?: Array<string>;
  pinned: Array<PinnedFile>;
  prompt: string;
  rejection?: string;
  runId: string;
  seqId: number;
  state: StatePath;
  visit: number;
  whyClosed?: string;
};

export type Outcome = "complete" | "failed";

export type OutputText = {
  end: number;
  start: number;
  text: string;
};

export type Overlap = "skip" | "queue" | "allow";

export type Parameter = {
  default?: Json;
  doc?: string;
  form?: Input;
  name: string;
  schema?: Json;
};

export type PendingMessage = {
  content: string;
  name: string;
  state?: StatePath;
};

export type Pin = {
  hash: string;
  mode?: number;
  size: number;
  target?: string;
};

export type PinnedFile = {
  earlier: Array<EarlierRevision>;
  hash?: string;
  path: string;
  size?: number;
  unchanged: boolean;
};

export type QueuedMerge = {
  ahead: number;
  into: CheckoutId;
  invoke: number;
  state: StatePath;
};

export type Refusal = {
  error: string;
  next?: string;
  nextStep?: NextStep;
  path?: Array<number>;
};

export type Resumed = {
  notes: Array<string>;
  runId: string;
};

export type RewindRow = {
  files: Array<string>;
  from?: number;
  saved: Array<SavedFile>;
  time: number;
  to?: number;
};

export type RewoundFile = {
  change: ChangeKind;
  checkout?: StatePath;
  edited?: boolean;
  path: string;
};

export type RunFailure = {
  label?: string;
  message?: string;
  state: StatePath;
  visit?: number;
};

export type RunRow = {
  at: number;
  awaitsSignal?: boolean;
  branch: string;
  branchCostUsd: number;
  chartId: string | null;
  costUsd: number;
  error?: string;
  gates: Array<number>;
  inProject: boolean;
  key?: string;
  needsAnswer: boolean;
  owner?: string;
  place: StatePath | null;
  runDir: string;
  runId: string;
  startedAt: number;
  state: RunState;
  stopCause?: StopCause;
  updatedAt: number;
  waiting?: Waiting;
  workDir: string | null;
};

export type RunSnapshot = {
  agents: Array<AgentActivity>;
  at: number;
  awaitsSignal?: boolean;
  branch: string;
  branches: Array<string>;
  canApply: boolean;
  canRetry: boolean;
  chartId: string;
  chartVersion: string;
  checkouts: Array<CheckoutRow>;
  edges: Array<number>;
  fact?: string;
  failure?: RunFailure;
  gateCount: number;
  gates: Array<OpenQuestion>;
  hasSource: boolean;
  head: number;
  history: Array<[number, number]>;
  isWorking: boolean;
  key?: string;
  liveBranches: Array<string>;
  locked: boolean;
  logLines: number;
  merges: Array<QueuedMerge>;
  needsAnswer: boolean;
  nextStep?: NextStep;
  notice?: FinalNotice;
  notifierProblem?: string;
  outcome?: Outcome;
  output?: Json;
  pending: Array<VisitRow>;
  pendingCount: number;
  rewoundFrom?: number;
  runId: string;
  runUsage: Usage;
  signalCount: number;
  signals: Array<KeptSignal>;
  spentBudgetUsd?: number;
  startedAt: number;
  state: RunState;
  states: Array<StateProgress>;
  stopCause?: StopCause;
  stopReason?: string;
  time: number;
  timeline: Timeline;
  updatedAt: number;
  usage: Usage;
  version: number;
  visitCount: number;
  waiting?: Waiting;
  waits: Array<WaitView>;
  wakeAt?: number;
  warning?: string;
  whyStopped?: string;
  workDir: string;
  workedMs: number;
};

export type RunState = "starting" | "running" | "complete" | "failed" | "stopping" | "waiting" | "stopped" | "damaged";

export type SavedFile = {
  copy: string;
  path: string;
};

export type Schedule = {
  chart: string;
  cron: string;
  last: LastTick | null;
  name: string;
  nextTick: number | null;
  overlap: Overlap;
  paused: boolean;
  project: string;
  queued: number;
  tz: string;
};

export type SessionProgress = {
  actionKey: string;
  actionName: string;
  branchId: string;
  client: string;
  completedAt?: number;
  currentReasoning?: string;
  currentText?: string;
  currentTool?: string;
  currentToolArgs?: string;
  currentToolStartedAt?: number;
  denialCount: number;
  error?: string;
  invokeSeqId: number;
  lastActivityAt: number;
  lastMessage?: string;
  model?: string;
  startedAt: number;
  state: StatePath;
  status: SessionStatus;
  thinking?: string;
  tokenCount: number;
  toolCount: number;
  tools?: Array<string>;
  turnCount: number;
  usage: Usage;
  visit: number;
};

export type SessionStatus = "starting" | "running" | "waiting" | "completed" | "failed" | "cancelled";

export type StateCost = {
  durationMs: number;
  state: string;
  usage: Usage;
  visits: number;
  waitedMs: number;
};

export type StatePath = string;

export type StateProgress = {
  active: number;
  actors?: Array<ActorProgress>;
  entries: number;
  id: number;
  items?: Record<string, number>;
  queued?: number;
  status: Status;
};

export type Status = "done" | "running" | "waiting" | "failed" | "cancelled" | "timeout" | "asking" | "stopped" | "notBegun";

export type StopCause = "requested" | "byItself" | "died" | "leftToWait" | "notDriven";

export type TickOutcome = "started" | "skipped" | "failed";

export type Timeline = {
  at: number;
  head: number;
};

export type ToolUse = {
  endedAt?: number;
  isError: boolean;
  name: string;
  result?: string;
};

export type Transcript = {
  earlier: number | null;
  entries: Array<Entry>;
};

export type Usage = {
  cacheTokens: number;
  costUsd: number;
  inputTokens: number;
  outputTokens: number;
  unpricedCalls: number;
};

export type Variant = {
  description?: string;
  input?: Input;
  name: string;
};

export type VisitDetail = {
  arguments?: Array<Json>;
  command?: string;
  costUsd: number;
  diffs: Array<NamedPatch>;
  durationMs: number;
  earlier?: number;
  endedAt?: number;
  env?: JsonObject;
  event?: string;
  events: Array<VisitEvent>;
  files: Array<string>;
  from: number;
  gate?: OpenQuestion;
  hasChanges: boolean;
  inputs: JsonObject;
  item?: Json;
  kind: string;
  label?: string;
  later?: number;
  number: number;
  parent?: number;
  prompt?: string;
  reads?: Array<Json>;
  resume?: string;
  session?: SessionProgress;
  startedAt: number;
  state: StatePath;
  status: Status;
  stdin?: string;
  to?: number;
  usage?: Usage;
  visit: number;
};

export type VisitEvent = {
  artifacts: Array<PinnedFile>;
  event?: string;
  message?: string;
  output?: Json;
  retryAt?: number;
  seq: number;
  time: number;
  type: VisitEventKind;
};

export type VisitEventKind = "reply" | "accepted" | "rejected" | "signal" | "timeout" | "failed" | "caught" | "retry" | "parked" | "chose" | "fellBack";

export type VisitRow = {
  costUsd: number;
  durationMs: number;
  endedAt?: number;
  event?: string;
  from: number;
  hasChanges: boolean;
  kind: string;
  label?: string;
  number: number;
  startedAt: number;
  state: StatePath;
  status: Status;
  to?: number;
  visit: number;
};

export type WaitView = {
  container?: boolean;
  deadline?: number;
  signals: Array<string>;
  state: StatePath;
  subject?: string;
};

export type Waiting = {
  for: Awaited;
  problem?: string;
  until?: number;
};

export type Way = {
  to: string;
  when: string;
  with?: string;
};
