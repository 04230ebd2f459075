"""ROS parameters made from declared settings, and the model that `model` names."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from ism_tracker.settings.declaration import Declaration, Group, Settings, unknown_name
from ism_tracker.settings.nodes import DEMO_MODEL, ROS_PARAMETERS
from ism_tracker.types.errors import IsmError, SettingError


class NodeParameters:
    """A value for each setting of some groups: `params[DetectorSettings].min_score`."""

    def __init__(self, groups: Sequence[Settings]) -> None:
        self._groups = {type(group): group for group in groups}

    def __getitem__(self, group: type[Group]) -> Group:
        return cast(Group, self._groups[group])

    def value(self, name: str, default: Any) -> Any:
        """A setting by its name, whichever group has it."""
        groups = self._groups.values()
        return next((getattr(group, name) for group in groups if hasattr(group, name)), default)

    def chosen(self, group: type[Settings]) -> dict[str, Any]:
        """The settings of a group that are not at their defaults."""
        defaults = vars(group())
        return {name: value for name, value in vars(self[group]).items() if value != defaults[name]}

    def changed(self, values: Mapping[str, Any]) -> "NodeParameters":
        """A copy with other values. Names of no group, such as `use_sim_time`, are passed over."""
        return NodeParameters(
            [
                group.changed({name: values[name] for name in vars(group) if name in values})
                for group in self._groups.values()
            ]
        )


def declare(node: Node, groups: Sequence[type[Settings]], *, live: bool) -> NodeParameters:
    """Declare each setting as a parameter, and give the values that the node starts with."""
    declarations = {each.name: each for group in groups for each in group.declarations()}
    values = {}
    for name, declared in declarations.items():
        try:
            parameter = node.declare_parameter(name, declared.default, _descriptor(declared, live))
        except ParameterException as error:
            raise SettingError(str(error.args[0])) from error
        values[name] = parameter.value
    params = NodeParameters([group() for group in groups]).changed(values)
    # ROS passes over a value for a parameter that nobody declares, without a word.
    for name in node._parameter_overrides:
        if name not in values and name.partition(".")[0] not in ROS_PARAMETERS:
            logger.warning("passed over: %s", unknown_name("parameter", name, values))
    return params


def on_change(node: Node, change: Callable[[dict[str, Any]], None]) -> None:
    """Call `change` with new values. If it raises an IsmError they are refused, with its text."""

    def answer(parameters: Collection[Parameter]) -> SetParametersResult:
        try:
            change({parameter.name: parameter.value for parameter in parameters})
        except (IsmError, OSError) as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(answer)


def _descriptor(declared: Declaration, live: bool) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=declared.help, read_only=not live)
    # Otherwise ROS refuses `min_size:=80` for not being 80.0. The settings check types themselves.
    descriptor.dynamic_typing = True
    if declared.choices:
        descriptor.additional_constraints = "one of " + ", ".join(declared.choices)
    if declared.limits:
        low, high = map(type(declared.default), declared.limits)
        if isinstance(low, int):
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor


logger = logging.getLogger(__name__)

NO_MODEL = "there is no model: set the parameter 'model', or show the teacher node an example"


def location_of(name: str) -> str:
    """A model's name as any process on this machine would understand it."""
    return name if name in (DEMO_MODEL, "") else str(Path(name).expanduser().absolute())
