"""Decides which alarms stand, from the raw readings and whatever the model does. Delivering them is the daemon's job.

A stream's `alarms` is a `stream.StreamAlarms`. Times named `now` are by the receiver's clock.

    alarms.take_events()    The changes since the last call, as `events.Event`. Call it after each reading, and after
                            each call below or `Stream.load`. `alarms.events` is falsy while there are none. Take them
                            before a dump, which leaves them out.
    alarms.standing()       The last event of each alarm that is not clear.
    alarms.deadline()       The `now` after which silence changes an alarm: a sensor is dead, or its last reading has
                            been past a limit for too long.
    alarms.silence(now)     No reading has come until now. The daemon journals this call. Its events carry the time at
                            which they fell due, by the device's clock, and the next reading would make the same ones
                            from the gap in the timestamps. So `replay` and Python need not call it.
    alarms.pause(now)       A paused sensor is not dead, and no alarm falls due. Thresholds' alarms go on standing.
    alarms.resume(now)
    alarms.inherit(earlier) Keeps the alarms when a stream is replaced by a new one with the same sensors.

For the streams of one wildcard, every few minutes and for each output by itself:

    profiles = {channel.name: profile for channel in channels if (profile := channel.alarms.profile())}
    reasons = fellows.judge_fellows(profiles, odd=[each.name for each in channels if each.alarms.unlike_fellows])
    channel.alarms.compare(reasons.get(channel.name, ""))   # journaled, and needed only when it begins or ends

| Module | Its job |
|---|---|
| `stream`, `sensor` | The alarms of a stream and of a sensor, their events and their stored form. |
| `channel` | Readings, silence and health on their way to a sensor's alarms. It is a channel's `alarms`. |
| `limits` | A threshold's state: the floor, and clearing without flapping. |
| `excursions` | How long routine excursions last, which sets the default delay. |
| `rises`, `routine_rises` | Steady rises toward a limit, which are warned of unless a routine one excuses them. |
| `unusual` | The notice, from `sudden`, `days` (slow changes), `joint` and `fellows`. |
| `sudden` | New levels (`novelty`, `known_values`) and shifts of the mean (`shift`). |
| `usual`, `means` | The usual range and noise; the latest readings at every time scale. |
"""
