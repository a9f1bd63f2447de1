"""Delivers the alarms that stand on the board, and decides none.

Nothing is queued. Each message is made from the difference between what stands and what its recipient has been told,
so a retry, a restart and the end of a backlog all send what is true by then.

| Module | Its job |
|---|---|
| `notifier` | Looks at the board, sends what is due, retries, and keeps its record on the disk. |
| `episodes` | The alarms that concern people, and what each recipient is due to hear of them. |
| `pacing` | When a recipient's next message may go: gathering, a limit on the rate, and pauses after failures. |
| `wording` | The text of a message. |
| `recipients` | The configured URLs, reached through Apprise. |
| `heartbeat` | The sign of life for an outside service. |
"""
