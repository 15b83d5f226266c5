import type { Browser } from "playwright-core";
import which from "which";

const BROWSERS = ["chromium", "chromium-browser", "google-chrome"];

export function findChromium(): string | undefined {
  const { CHROMIUM } = process.env;
  const found = (CHROMIUM ? [CHROMIUM] : BROWSERS).map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (CHROMIUM && !found) throw new Error(`CHROMIUM is "${CHROMIUM}", and there is no such program.`);
  return found ?? undefined;
}

/** Chromium heeds only the last list of features, so this one repeats those of Playwright's that bear on the tests. */
const FEATURES_OFF = [
  // Pages for each window's own toolbar and a spare process, which cost more than the page under test.
  "InitialWebUI,PreloadTopChromeWebUI,WebUIReloadButton,SpareRendererForSitePerProcess",
  "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup",
  "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,PaintHolding,ThirdPartyStoragePartitioning",
  // These would go to the network.
  "AimEnabled,HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,MediaRouter,NetworkTimeServiceQuerying",
  "OptimizationHints,PreconnectToSearch",
];

/** It can reach only loopback. */
export async function launchChromium(executablePath: string | undefined): Promise<Browser> {
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  // Loaded here, since every run of the tests looks for the browser and few start it.
  const { chromium } = await import("playwright-core");
  return chromium.launch({ executablePath, args: [...args, `--disable-features=${FEATURES_OFF}`] });
}
