"""Decides which alarms stand. Each change is an `events.Event`; storing and delivering it is the daemon's job."""
