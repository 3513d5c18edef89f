// Starts the review page.

import { startBatches } from "./batches.js";
import { startDetail } from "./detail.js";
import { startDisplay } from "./display.js";
import { byId } from "./dom.js";
import { startGrid } from "./grid.js";
import { startKeys } from "./keys.js";
import { startLabels } from "./labels.js";
import { startQueues } from "./queues.js";
import { followAddressBar, refreshWorkspace, state } from "./state.js";
import { startStatus } from "./status.js";
import { startThreshold } from "./threshold.js";
import { startVerdicts } from "./verdicts.js";

startDisplay();
startStatus();
startLabels();
startQueues();
startGrid();
startBatches();
startVerdicts();
startThreshold();
startDetail();
startKeys();

refreshWorkspace().then(() => {
  followAddressBar();
  addEventListener("popstate", () => followAddressBar());
  if (!state.view.label) byId("label-name").focus();
});
