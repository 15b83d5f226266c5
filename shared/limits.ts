const KiB = 1024;
const MiB = 1024 * KiB;

/** Every bound on what users, models and tools may send. Each is a row of the table in docs/api.md, which a test checks. */
export const LIMITS = {
  requestBytes: 4 * MiB,
  headerBytes: 16 * KiB,
  nesting: 64,
  /** Of one key at one ingress, and for how many seconds an unused rate is saved up. */
  requestsPerSecond: 50_000,
  burstSeconds: 5,
  /** Of one organisation at one ingress: bodies that wait their turn, and open event streams and waits. */
  waitingBodyBytes: 256 * MiB,
  heldRequests: 10_000,
  secretCharacters: 16 * KiB,
  appliedDocuments: 1_000,
  /** Offered to the model as functions, and in all. */
  toolsPerAgent: 124,
  toolsInHub: 10_000,
  /** Of one MCP server. */
  mcpTools: 2_000,
  reviewRounds: 10,
  iterations: 10_000,
  /** Steps or cards of one workflow. */
  steps: 500,
  /** What references and placeholders fill into one step, one condition or one call. */
  expandedCharacters: 16 * MiB,
  /** Of one action, declared or implied by its placeholders. */
  parameters: 1_000,
  /** Of a regular expression, once its counts are written out. */
  patternSteps: 20_000,
  edges: 5_000,
  /** A workflow with its actions copied in, which must fit in one of MongoDB's documents. */
  planBytes: 15 * MiB,
  urlCharacters: 8_192,
  /** Of a call, and of an approval. */
  timeoutSeconds: 3_600,
  approvalDays: 366,
  /** Of one loop; and in work at once, in all the loops around a step. */
  items: 100_000,
  itemsAtOnce: 256,
  loopDepth: 10,
  /** Past this many in one run, no further loop opens. */
  stepsBegun: 500_000,
  /** Levels of child runs; and how many a run may start if it has no parent, and if it has. */
  childDepth: 4,
  children: { ofRoot: 1_000, ofChild: 25 },
  /** At once, with one concurrency key. */
  runsPerKey: 1_000,
  /** Runs in one conversation. */
  conversation: 1_000,
  /** Of one batch, and of one request that adds to it. */
  batchRows: 2_000_000,
  rowsPerRequest: 100_000,
  callsPerReply: 128,
  modelReplyBytes: 4 * MiB,
  toolReplyBytes: 4 * MiB,
  /** How much of a tool's result the model sees at once. */
  excerptCharacters: 32_000,
  /** How much of a provider's or tool's error is quoted. */
  quoteCharacters: 2_000,
  /** Of the files tool: a path, a search's query, one page, and a file that is edited. */
  pathCharacters: 1_024,
  queryCharacters: 400,
  filePage: { entries: 10_000, bytes: 512 * KiB },
  editedFileBytes: 4 * MiB,
  commentCharacters: 20_000,
  /** Of one `notify`, and of one channel in it. */
  channels: 10,
  recipients: 50,
  tags: 20,
  tagCharacters: 200,
  redirects: 5,
  waitSeconds: 600,
  pageRows: 500,
  /** A page of large rows ends early, after the one that passes this. */
  pageBytes: 4 * MiB,
} as const;
