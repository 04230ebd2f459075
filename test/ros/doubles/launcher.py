"""Stands in for `ros2 launch`, with those of its rules that play_launch lacks.

Arguments are one table, which only a scoped GroupAction restores. A parameter's text is typed as
YAML. `respawn` restarts a process whatever its status. Unknown keywords are refused.
"""

import os
import posixpath
import runpy
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import yaml
from ament_index_python.packages import get_package_prefix, get_package_share_directory


def visit(entities, context):
    for entity in entities or ():
        visit(entity.execute(context), context)


class LaunchDescription:
    def __init__(self, entities):
        self.execute = lambda _: entities


class DeclareLaunchArgument:
    def __init__(self, name, *, default_value, description=""):
        assert isinstance(default_value, str)
        self.name, self.default = name, default_value

    def execute(self, context):
        context.launch_configurations.setdefault(self.name, self.default)


class GroupAction:
    def __init__(self, actions, *, forwarding=True):
        self.actions, self.forwarding = actions, forwarding

    def execute(self, context):
        outer = context.launch_configurations
        context.launch_configurations = dict(outer) if self.forwarding else {}
        visit(self.actions, context)
        context.launch_configurations = outer


class IncludeLaunchDescription:
    def __init__(self, source, *, launch_arguments=()):
        self.path, self.arguments = source, dict(launch_arguments)

    def execute(self, context):
        context.launch_configurations.update(self.arguments)
        return [runpy.run_path(str(self.path))["generate_launch_description"]()]


class OpaqueFunction:
    def __init__(self, *, function):
        self.execute = function


class LogInfo:
    def __init__(self, *, msg):
        self.execute = lambda _: print(msg, flush=True)


class Shutdown:
    def execute(self, context):
        context.is_shutdown = True


class ExecuteProcess:
    def __init__(
        self,
        *,
        cmd,
        prefix="",
        additional_env=None,
        output=None,
        on_exit=None,
        respawn=False,
        respawn_delay=0,
    ):
        self.command, self.environment = [*shlex.split(prefix), *cmd], additional_env or {}
        self.on_exit, self.respawn, self.delay = on_exit, respawn, respawn_delay
        self.name, self.popen, self.due = Path(cmd[0]).name, None, 0

    def execute(self, context):
        assert all(isinstance(word, str) for word in self.command)
        context.processes.append(self)

    def poll(self, context):
        if self.popen is None and time.monotonic() >= self.due:
            self.popen = subprocess.Popen(self.command, env={**os.environ, **self.environment})
            print(f"[{self.name}] started with pid {self.popen.pid}", flush=True)
        if self.popen is None or self.popen.poll() is None:
            return
        event, self.popen = SimpleNamespace(returncode=self.popen.returncode), None
        print(f"[{self.name}] ended with status {event.returncode}", flush=True)
        self.due = time.monotonic() + self.delay if self.respawn else float("inf")
        context.locals = SimpleNamespace(event=event)
        visit([self.on_exit] if isinstance(self.on_exit, Shutdown) else self.on_exit, context)


class Node(ExecuteProcess):
    def __init__(
        self,
        *,
        package,
        executable,
        name=None,
        namespace="",
        arguments=(),
        parameters=(),
        remappings=(),
        **how,
    ):
        program = f"{get_package_prefix(package)}/lib/{package}/{executable}"
        super().__init__(cmd=[program, *arguments, "--ros-args"], **how)
        self.node, self.namespace, self.parameters = name, namespace, parameters
        self.command += [word for old, new in remappings for word in ("-r", f"{old}:={new}")]
        self.command += ["-r", f"__node:={name}"] if name else []

    def execute(self, context):
        pushed = context.launch_configurations.get("ros_namespace", "")
        namespace = posixpath.join("/", pushed, self.namespace).rstrip("/")
        self.command += ["-r", f"__ns:={namespace}"] if namespace else []
        key = f"{namespace}/{self.node}" if namespace and self.node else "/**"
        for each in self.parameters:
            if isinstance(each, dict):
                with tempfile.NamedTemporaryFile("w", dir=context.folder, delete=False) as file:
                    yaml.dump({key: {"ros__parameters": each}}, file)
            self.command += ["--params-file", file.name if isinstance(each, dict) else each]
        super().execute(context)


def launch(*words):
    """`PACKAGE FILE` or `PATH`, and then arguments. Gives the exit status."""
    names = SimpleNamespace(**globals(), PythonLaunchDescriptionSource=str)
    for module in (
        "",
        ".actions",
        ".launch_description_sources",
        "_ros.actions",
    ):
        sys.modules[f"launch{module}"] = sys.modules["launch_ros"] = names
    path = [word for word in words if ":=" not in word]
    if len(path) == 2:
        path = [f"{get_package_share_directory(path[0])}/launch/{path[1]}"]
    given = [word.split(":=", 1) for word in words if ":=" in word]
    context = SimpleNamespace(launch_configurations={}, processes=[])
    context.is_shutdown = False
    signal.signal(signal.SIGINT, lambda *_: Shutdown().execute(context))
    with tempfile.TemporaryDirectory() as context.folder:
        try:
            visit([IncludeLaunchDescription(*path, launch_arguments=given)], context)
            while not context.is_shutdown:
                for process in context.processes:
                    process.poll(context)
                time.sleep(0.05)
        except Exception as error:
            print(f"Caught exception in launch: {error}", flush=True)
            return 1
        finally:
            running = [each.popen for each in context.processes if each.popen]
            for popen in running:
                popen.send_signal(signal.SIGINT)
            for popen in running:
                popen.wait()
    return 0
