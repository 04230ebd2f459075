"""Who is let in, and what bad or slow clients cost."""

import asyncio
import json
import struct
import time
from urllib.parse import urlsplit

import aiohttp
import numpy as np
import pytest

from ism_tracker.cli.main import main
from ism_tracker.settings.web import ServerSettings
from ism_tracker.types.tracks import Track
from ism_tracker.web import server as server_module
from ism_tracker.web.backend import Backend, View
from ism_tracker.web.feed import Feed
from ism_tracker.web.server import Server
from ism_tracker.web.session import Session

IMAGE = np.random.default_rng(0).integers(0, 255, (120, 160, 3), np.uint8)


@pytest.fixture
def session(tmp_path):
    session = Session(Backend(), Feed(), tmp_path)
    session.feed.show(View(IMAGE))
    return session


@pytest.fixture
def link(session):
    with Server(session, ServerSettings(port=0)) as server:
        yield server.link


def talk(conversation):
    async def run():
        async with aiohttp.ClientSession() as http:
            return await asyncio.wait_for(conversation(http), 60)

    return asyncio.run(run())


def status(address, method="GET", data=None, **headers):
    async def ask(http):
        async with http.request(method, address, data=data, headers=headers) as response:
            return response.status

    return talk(ask)


def opens(address, **options):
    async def connect(http):
        try:
            async with http.ws_connect(address, **options):
                return True
        except aiohttp.WSServerHandshakeError:
            return False

    return talk(connect)


async def next_frame(socket):
    async for message in socket:
        if isinstance(data := message.data, bytes):
            return json.loads(data[4 : 4 + struct.unpack(">I", data[:4])[0]])
    return None


async def refusal(socket, text):
    await socket.send_str(text if isinstance(text, str) else json.dumps(text))
    async for message in socket:
        if isinstance(message.data, str) and "reply" in (answer := json.loads(message.data)):
            return answer["error"]
    return "closed"


def test_other_sites_are_refused(link):
    assert link.startswith("http://127.0.0.1:")
    assert status(link) == status(link, Host="localhost:9000") == 200
    for host in ("example.org", "127.0.0.1.example.org", "example.org@127.0.0.1", "10.1.2.3"):
        assert status(link, Host=host) == 403
    assert opens(f"{link}live", origin=link.rstrip("/"))
    for origin in ("http://example.org", "null", "http://127.0.0.1:1"):
        assert status(link, Origin=origin) == 403
        assert not opens(f"{link}live", origin=origin)


def test_another_address_needs_the_token(session):
    with Server(session, ServerSettings("127.0.0.2", 0)) as server:
        home, query = server.link.split("?")
        assert status(server.link) == 200
        assert opens(f"{home}live?{query}")
        for path in ("", "page.js", "model", "labels", "picture", "?token=", "?token=é"):
            assert status(home + path) == 403
        assert not opens(f"{home}live")
        assert status(server.link, Host="example.org") == 403
    with Server(session, ServerSettings("127.0.0.2", 0)) as server:
        assert query not in server.link


def test_no_request_names_a_file_or_is_large(link):
    for path in ("server.py", "%2e%2e/server.py", "views/..%2f..", "picture?key=../a", "model?a=b"):
        assert status(link + path) == 404
    assert status(link, "POST", bytes(300_000)) == 413

    async def flood(http):
        async with http.ws_connect(f"{link}live") as socket:
            return await refusal(socket, "x" * 300_000)

    assert talk(flood) == "closed"


def test_bad_commands_are_refused_in_words_and_change_nothing(link, session, caplog):
    commands = ["", "[" * 5000, [], {"do": "close"}, {"do": []}, {"do": "undo", "file": "a"}]
    commands += [{"do": "gather", "frame": frame, "box": [0, 0, 50, 50]} for frame in (9, [], "1")]
    for box in (None, [1, 2], [0, 0, float("nan"), 9], [500, 0, 600, 9], [0, 0, 10**400, 9]):
        commands.append({"do": "gather", "frame": 1, "box": box})
    commands += [{"do": "teach", "label": label} for label in ("a", 1, "a" * 99)]
    commands += [{"do": "forget", "label": "mug"}, {"do": "threshold", "score": "x"}]
    commands += [{"do": "play", "how": "close"}, {"do": "teach_marks"}]
    before = session.state()

    async def send(http):
        async with http.ws_connect(f"{link}live") as socket:
            await next_frame(socket)
            return [await refusal(socket, command) for command in commands]

    assert not {"", "closed"} & set(talk(send))
    assert session.state() == before
    assert not caplog.records


def test_no_client_costs_nothing_and_a_stalled_one_holds_nobody_up(link, session, monkeypatch):
    encoded = []
    monkeypatch.setattr(server_module, "jpeg", lambda image: encoded.append(image) or b"")
    for _ in range(20):
        session.feed.show(View(IMAGE))
        time.sleep(0.005)
    assert not encoded
    assert not session.feed.is_wanted()

    async def watch(http):
        async with (
            http.ws_connect(f"{link}live") as stalled,
            http.ws_connect(f"{link}live") as live,
        ):
            for number in range(1, 9):
                await live.send_json({"drawn": (await next_frame(live))["number"]})
                session.feed.show(View(IMAGE, [Track(number, (0, 0, 9, 9), 1, "mug")]))
            await stalled.send_json({"drawn": 2})
            return [await next_frame(stalled) for _ in range(3)]

    assert talk(watch)[-1]["tracks"][0]["id"] == 8


def test_it_says_why_nothing_shows(session):
    backend = session.backend
    backend.kind, backend.labels, backend.best_score = "camera", ["mug"], 0.3
    assert "0.30, which is below the threshold" in session.state()["why"]
    session.feed.show(View(IMAGE * 0))
    assert "blank" in session.state()["why"]


def test_a_failed_teaching_keeps_its_views(session):
    session.run("gather", {"frame": View(IMAGE * 0 + 9), "box": [20, 20, 80, 80]})
    session.settings = {"features": "edges"}
    session.run("teach", {"label": "wall"})
    while session.state()["teaching"]:
        time.sleep(0.05)
    assert "blank" in session.state()["notice"]["lines"][0]
    assert session.state()["gathering"]["views"] == [1]


def test_the_command_names_what_it_cannot_use(link, photos, tmp_path, capsys):
    for words, cause in (
        (["--port", str(urlsplit(link).port)], "cannot listen"),
        (["--host", ""], "host is empty"),
        (["--model", "missing.ism"], "missing.ism"),
    ):
        assert main(["serve", str(photos), "--folder", str(tmp_path), *words]) == 1
        assert cause in capsys.readouterr().err
