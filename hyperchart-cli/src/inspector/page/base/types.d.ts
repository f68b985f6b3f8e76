import type { RunRow } from "../api.js";

export type { Status } from "../api.js";

/** What the list of runs, a snapshot and a branch all say of how a branch stands. */
export type Summary = Pick<RunRow, "state"> & Partial<Pick<RunRow, "needsAnswer" | "stopCause">>;
