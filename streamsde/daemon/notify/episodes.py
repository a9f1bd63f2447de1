"""Follows the alarms that concern people, and finds what each recipient is due to hear of them."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, TypeAlias

from streamsde.config.notify import NotifyConfig
from streamsde.daemon.notify.recipients import Recipient
from streamsde.engine.alarms.events import SEVERITY, Event
from streamsde.store.alarms import Alarm, Standing
from streamsde.store.notifications import Episode, Told

Occasion: TypeAlias = Literal["raised", "escalated", "reminder", "over", "missed"]


class Item(NamedTuple):
    """One alarm in a message. `missed` is one that was over before any message of it could be delivered."""

    occasion: Occasion
    alarm: Alarm
    end: Event | None = None


class Episodes:
    def __init__(self, config: NotifyConfig, stored: Iterable[Episode], recipients: Iterable[Recipient]) -> None:
        self._config = config
        self.by_key = {episode.alarm.key: episode for episode in stored}
        self.changed = False  # since they were last stored
        self._held: set[str] = set()  # sensors of which nothing is to be said now
        known = {recipient.id for recipient in recipients}
        for episode in self.by_key.values():
            episode.told = {recipient: told for recipient, told in episode.told.items() if recipient in known}

    def follow(self, sensors: Mapping[str, Standing], is_complete: bool, now: float) -> None:
        """Unless `is_complete`, a sensor that is missing may still come."""
        for standing in sensors.values():
            for alarm in () if standing.catching_up else standing.alarms:
                if alarm.state != "notice" or self._config.notices:
                    self._follow(alarm, now)
        self._held.clear()
        for key, episode in list(self.by_key.items()):
            standing = sensors.get(key[0], Standing(catching_up=not is_complete))
            if standing.catching_up or standing.silence:
                self._held.add(key[0])
            if not (episode.is_over or standing.catching_up or any(each.key == key for each in standing.alarms)):
                episode.is_over = self.changed = True
                episode.end = next((event for event in standing.cleared if event.key == key), None)
            if episode.is_over and not episode.told:
                del self.by_key[key]
                self.changed = True

    def _follow(self, alarm: Alarm, now: float) -> None:
        episode = self.by_key.get(alarm.key)
        if not episode or episode.is_over or episode.alarm.since != alarm.since:
            owed = dict.fromkeys(episode.told if episode else (), Told("clear", now))  # word of the last one's end
            self.by_key[alarm.key] = Episode(alarm, now, owed)
        elif episode.alarm != alarm:
            if _is_handled(episode.alarm) and not _is_handled(alarm):
                episode.began = now
            episode.alarm = alarm
        else:
            return
        self.changed = True

    def due(self, recipient: Recipient, now: float) -> list[Item]:
        """Once one reminder is due, all come with it, so that they do not drift apart."""
        items, waiting, is_reminding = [], [], False
        for episode in self.by_key.values():
            alarm, told = episode.alarm, episode.told.get(recipient.id)
            has_heard = told is not None and told.state != "clear"
            if alarm.stream in self._held:
                continue
            if episode.is_over:
                items += [Item("over" if has_heard else "missed", alarm, episode.end)] if told else []
            elif alarm.acknowledged or not (has_heard or self._concerns(recipient, episode, now)):
                continue
            elif told is None or SEVERITY[alarm.state] > SEVERITY[told.state]:
                items.append(Item("escalated" if recipient.is_escalation and not has_heard else "raised", alarm))
            elif alarm.state != "notice" and self._config.repeat:
                waiting.append(Item("reminder", alarm))
                is_reminding |= abs(now - told.time) >= self._config.repeat
        return items + waiting * is_reminding

    def _concerns(self, recipient: Recipient, episode: Episode, now: float) -> bool:
        if not recipient.is_escalation:
            return True
        return episode.alarm.state != "notice" and abs(now - episode.began) >= self._config.escalate_after

    def owe(self, recipient: Recipient, items: list[Item], now: float) -> None:
        """From now on the recipient hears of these alarms, even if they are over before a message arrives."""
        for item in items:
            if recipient.id not in (told := self.by_key[item.alarm.key].told):
                told[recipient.id], self.changed = Told("clear", now), True

    def delivered(self, recipient: Recipient, items: list[Item], now: float) -> None:
        """An alarm may have ended and begun again while the message was on its way."""
        for item in items:
            episode = self.by_key[item.alarm.key]
            if item.occasion in ("over", "missed"):
                episode.told.pop(recipient.id, None)
            elif episode.alarm.since == item.alarm.since:
                episode.told[recipient.id] = Told(item.alarm.state, now)
        self.changed = True


def _is_handled(alarm: Alarm) -> bool:
    return bool(alarm.acknowledged or alarm.silenced)
