// Starts the review page.

import { startAnswering } from "./answering.js";
import { startBar } from "./bar.js";
import { startBatches } from "./batches.js";
import { startClicks } from "./clicks.js";
import { startDetail } from "./detail.js";
import { startDisplay } from "./display.js";
import { byId } from "./dom.js";
import { startExporting } from "./exporting.js";
import { startGrid } from "./grid.js";
import { startIdentity } from "./identity.js";
import { startKeys } from "./keys.js";
import { startLabelEditing } from "./label-editing.js";
import { startLabels } from "./labels.js";
import { startMessages } from "./messages.js";
import { startOutbox } from "./outbox.js";
import { startQueues } from "./queues.js";
import { startReceipts } from "./receipts.js";
import { followAddressBar, refreshWorkspace, state } from "./state.js";
import { startStatus } from "./status.js";
import { startSuggestions } from "./suggestions.js";
import { startThreshold } from "./threshold.js";
import { startVerdicts } from "./verdicts.js";
import { startWholes } from "./wholes.js";

// Listeners run in this order: what is true is settled before anything is drawn from it.
startIdentity();
startOutbox();
startVerdicts();
startBatches();
startAnswering();

startDisplay();
startMessages();
startReceipts();
startStatus();
startLabels();
startLabelEditing();
startQueues();
startGrid();
startBar();
startThreshold();
startDetail();
startWholes();
startSuggestions();
startExporting();
startClicks();
startKeys();

addEventListener("popstate", () => followAddressBar());
await refreshWorkspace();
if (!state.workspace?.labels.length) byId("label-name").focus();
