"""Keeps, stores and publishes the alarms that the engine decides. `daemon/notify/` delivers them.

| Module | Its job |
|---|---|
| `manager` | The alarms of all streams: their way to the store, the broker and the board, and people's actions. |
| `table` | One stream's standing alarms, acknowledgements and silences. |
| `watchdog` | What no reading sets off: moments of silence, and alarms while the engine cannot decide. |
| `floor` | The plain limit with a delay, which needs neither a model nor the compiler. |
| `fellows` | Has the streams of one wildcard compared. |
"""
