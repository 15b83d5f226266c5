import { afterAll } from "vitest";
import { killProcesses } from "./processes.ts";

// A test that timed out has disposed of nothing.
afterAll(killProcesses);
