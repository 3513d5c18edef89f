"""OpenVINO, imported so that it reports no usage. Always import it from here."""

import sys

_TELEMETRY = "openvino_telemetry"

# OpenVINO binds a silent stub when its telemetry package cannot be imported. No setting or file is changed.
_was_loaded = sys.modules.pop(_TELEMETRY, None)
sys.modules[_TELEMETRY] = None  # type: ignore[assignment]
try:
    import openvino
finally:
    del sys.modules[_TELEMETRY]
    if _was_loaded:
        sys.modules[_TELEMETRY] = _was_loaded

__all__ = ["openvino"]
