import { defineConfig } from "vitest/config";

export default defineConfig({
  // Node 20 cannot parse `await using`.
  oxc: { target: "node20" },
  test: {
    // Most tests wait on a timer or a store, and importing the app afresh for each file would cost more than they do.
    maxWorkers: 4,
    isolate: false,
    projects: [
      { extends: true, test: { name: "unit", include: ["test/unit/**/*.test.ts"] } },
      {
        extends: true,
        test: {
          name: "integration",
          include: ["test/{integration,browser}/**/*.test.ts"],
          globalSetup: "test/support/global-setup.ts",
          setupFiles: "test/support/each-file.ts",
          testTimeout: 120_000,
          hookTimeout: 120_000,
          expect: { poll: { timeout: 30_000 } },
        },
      },
    ],
  },
});
