"""A bag of a robot's own messages, as the JointStates that its mapping makes of them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from actuator_sim.config.messages import MappedMessage, Messages, controller_side, read_messages
from actuator_sim.config.presets import load_preset, preset_names
from actuator_sim.config.settings import Settings
from actuator_sim.errors import UserError
from actuator_sim.loop.messages.definitions import FittedMessage, fit_message
from actuator_sim.loop.routes import BadMessage
from actuator_sim.loop.topics import JOINT_STATE
from actuator_sim.offline import topic_search as search
from actuator_sim.offline.bag_definitions import bag_lookup
from actuator_sim.offline.bag_reader import Bag, Column, Message, RecordedTopic
from actuator_sim.offline.mapped_messages import Converter
from actuator_sim.offline.mapped_sensors import Sensors

_PIECE = 256  # messages that are converted at once
_OTHER_PACE = 0.2  # share by which a mapped clock may differ from the recorder's without a note


class MappedBag(Bag):
    """Its ``mapped`` topics are those that ``states`` and ``commands`` name, if of the mapped types, or the mapping's.

    Without ``messages``, a preset serves if only its states are there, with its own names for the joints.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        messages: Messages | None,
        joints: Sequence[str],
        states: Sequence[str] = (),
        commands: Sequence[str] = (),
    ) -> None:
        super().__init__(paths)
        self._bag, self._mapping, self._joints = Bag(paths), messages or Messages(), joints
        self._given, self._guess = {"states": states, "commands": commands}, messages is None
        self._converters: dict[str, Converter] = {}

    def __enter__(self) -> MappedBag:
        with ExitStack() as stack:
            bag = stack.enter_context(self._bag)
            self.topics, self.notes = dict(bag.topics), bag.notes
            if self._guess and not search.state_topics(bag) and (preset := fitting_preset(bag)):
                self._try_preset(preset)
            else:
                self._map_topics()
            self._stack = stack.pop_all()
        return self

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """Yield the messages of these topics in order of recording, less the mapped ones that cannot be read."""
        source = self._bag.messages(topics)
        if self._converters.keys().isdisjoint(topics):
            return source
        return chain.from_iterable(map(self._converted, iter(lambda: list(islice(source, _PIECE)), [])))

    def is_mapped_battery(self, topic: str) -> bool:
        """Return whether a topic that the user has named has the type of the mapping's battery."""
        return bool(self._mapping.battery and self._find(self._mapping.battery, [topic], "--battery"))

    def measured(self, battery: Sequence[str] | None = (), heat: bool = False) -> list[Column]:
        """Return what the mapped battery measured and, with ``heat``, the temperatures in the mapped states.

        ``battery`` has the topic that the user has named, if any, and is ``None`` to leave the battery out.
        """
        mapping, states = self._mapping, self.mapped.get("states", [])
        packs: dict[str, FittedMessage] = {}
        if mapping.battery and battery is not None:
            own = mapping.battery_in_states and not battery
            topics = states if own else self._find(mapping.battery, battery, "--battery")
            packs = {topic: self._fit(mapping.battery, topic) for topic in topics[:1]}
            for topic in (topic for topic in packs if f"/{topic}".endswith(f"/{_beyond(mapping.battery)}")):
                self._note(f"the battery on {topic} is the relay's emulated one, and no measurement")
        found: list[Column] = []
        for topic in dict.fromkeys((*packs, *states)):
            joints = self._fit(mapping.states, topic) if mapping.states and topic in states else None
            sensors = Sensors(packs.get(topic), mapping.battery_name, joints, self._joints if heat else ())
            if sensors.any:
                found += sensors.read(self._bag.messages([topic]), partial(self._refuse, topic))
        return found

    def doubt_clock(self, topic: str, pace: float) -> None:
        """Learn that a topic's stamps count ``pace`` seconds in one of the recorder's."""
        states = self._mapping.states
        if states and topic in self._converters and "stamp" in states.fields and abs(pace - 1) > _OTHER_PACE:
            self._note(
                f"by {states.fields['stamp'][0]}, {topic} runs {pace:.3g} times as fast as the recorder's clock. That "
                'is taken for a simulation. If it is not one, correct messages.states.stamp, or set it to ""'
            )

    def _map_topics(self) -> None:
        for mapped in filter(None, (self._mapping.states, self._mapping.commands)):
            topics = self._find(mapped, self._given[mapped.block], f"--{mapped.block}")
            for topic in topics:
                self._converters[topic] = Converter(
                    self._fit(mapped, topic), self._joints, partial(self._refuse, topic)
                )
                self.topics[topic] = RecordedTopic(JOINT_STATE, self.topics[topic].count)
            self.mapped[mapped.block] = topics

    def _try_preset(self, preset: str) -> None:
        """Nobody has asked for it, so the rest of the bag is still of use if it does not fit."""
        self._joints = load_preset("messages", preset)["slots"]
        self._mapping = read_messages({"preset": preset}, Settings(joints=tuple(self._joints)), ["battery"])
        try:
            self._map_topics()
            self._note(f"the messages are read by the preset {preset}: --params gives another mapping")
        except UserError as error:
            self._mapping = Messages()
            self._note(f"the preset {preset} cannot be used without --params: {error}")

    def _find(self, mapped: MappedMessage, given: Sequence[str], option: str) -> list[str]:
        bag, typed = self._bag, self._bag.of_type(mapped.type)
        if given:
            return [name for name in typed if name in given or name.lstrip("/") in given]
        # What the robot got through a relay is no longer what its controller asked for.
        for wanted in (_beyond(mapped), mapped.topic) if mapped.block == "commands" else (mapped.topic,):
            named = [name for name in bag.topics if f"/{name}".endswith(f"/{wanted.lstrip('~/')}")]
            if found := [name for name in named if name in typed]:
                depth = min(name.count("/") for name in found)
                return [search.only([name for name in found if name.count("/") == depth], option) or ""]
        if named and not typed and mapped.block != "battery" and bag.topics[named[0]].type != JOINT_STATE:
            raise UserError(f"{mapped.key}.type: is {mapped.type}, and {named[0]} holds {bag.topics[named[0]].type}")
        if topic := search.only(typed, option):
            self._note(f"{mapped.key} is read from {topic}, since the bag has no {mapped.topic}")
        return typed

    def _fit(self, mapped: MappedMessage, topic: str) -> FittedMessage:
        mapping = replace(self._mapping, relay=False)
        try:
            return fit_message(
                mapped, mapping, self._joints, bag_lookup(self._bag.connection(topic), mapping.definitions_path)
            )
        except LookupError as error:
            raise UserError(f"{self.name}: {error}") from None

    def _note(self, note: str) -> None:
        self.notes += [note] * (note not in self.notes)

    def _refuse(self, topic: str, cause: BadMessage) -> None:
        self._note(f"messages of {topic} are left out: {cause}")

    def _converted(self, piece: list[Message]) -> Iterator[Message]:
        connections, times, messages = zip(*piece, strict=True)
        topics, converted = np.array([one.topic for one in connections], object), np.array(messages, object)
        for topic, converter in self._converters.items():
            own = topics == topic
            converted[own] = converter.convert(converted[own].tolist())
        return filter(itemgetter(2), zip(connections, times, converted.tolist(), strict=True))


def fitting_preset(bag: Bag) -> str | None:
    """Return the preset whose states a bag holds, if any."""
    presets = preset_names("messages")
    return next((name for name in presets if bag.of_type(load_preset("messages", name)["states"]["type"])), None)


def mapping_hint(bag: Bag) -> str:
    """Return a sentence on how to read a bag that has no JointState."""
    preset = fitting_preset(bag)
    return f"Add messages: {{preset: {preset}}} to the parameters" if preset else "'messages' can map another type"


def _beyond(mapped: MappedMessage) -> str:
    return (mapped.controller_topic or controller_side(mapped.topic)).lstrip("~/")
