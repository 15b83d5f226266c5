import { defineConfig } from "vitest/config";

// The writer is run by Vitest, since it stands on the tests' own stores and mocks.
export default defineConfig({
  oxc: { target: "node20" },
  test: { include: ["test/stored/write.ts"], globalSetup: "test/support/global-setup.ts", testTimeout: 120_000 },
});
