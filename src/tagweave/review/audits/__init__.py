"""Random audits, and the thresholds that they prove."""
