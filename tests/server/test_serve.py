"""`distindex serve` as users start it, through HTTP and in a real browser."""

import base64
import io
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect

import distindex
from distindex.server.service import Service
from distindex.server.snapshot import Question, Snapshot
from tests.helpers import PHOTOS, QUICK, encoded, photo, run, write_holidays
from tests.servers import free_port, is_listening, running, wait_until

TOKEN = "a-token-of-some-length"
HOSTILE = 'holidays/<img src=x onerror="document.title=1">&#.jpg'


def side_by_side():
    both = Image.new("RGB", (640, 320))
    both.paste(photo("astronaut"))
    both.paste(photo("coffee"), (320, 0))
    return encoded(both, quality=95)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    write_holidays(root / "holidays", PHOTOS[:4])
    photo("coins").save(root / HOSTILE)
    photo("text").save(root / "private.jpg")
    distindex.build(root / "holidays", root / "index", config="fisher", set=QUICK)
    return root


@pytest.fixture(scope="module")
def client(root):
    port = free_port()
    command = (
        sys.executable,
        "-m",
        "distindex",
        "serve",
        root / "index",
        "--port",
        port,
        "--max-upload-mb",
        1,
    )
    with running(*command, env=os.environ | {"DISTINDEX_TOKEN": TOKEN}) as server:
        wait_until(lambda: is_listening(port))
        yield httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=60,
            trust_env=False,
        )
        server.send_signal(signal.SIGINT)
        assert server.wait(30) in (0, 130)


def found(response):
    assert response.status_code == 200, response.text
    return [result["id"] for result in response.json()["results"]]


def test_concurrent_queries_each_get_their_own_answer(client, root):
    names = [f"holidays/100{group}0{view}.jpg" for group in range(4) for view in range(3)]

    def ask(number):
        name, k = names[number % 12], 1 + number % 5
        if number == 7:
            return client.post("/search", content=b"<html>").json()
        response = (
            client.post("/search", params={"k": k}, content=(root / name).read_bytes())
            if number < 12
            else client.get("/search", params={"k": k, "id": name})
        )
        return found(response)[0], len(found(response))

    with ThreadPoolExecutor(16) as threads:
        answers = list(threads.map(ask, range(24)))
    assert "not an image" in answers.pop(7)["detail"]
    assert answers == [(names[number % 12], 1 + number % 5) for number in range(24) if number != 7]


def test_boxes_and_re_rankers(client):
    for options, first in (
        ({"box": "320,0,640,213"}, "100100"),
        ({"box": "0,0,0.5,1", "box_unit": "fractions"}, "100000"),
    ):
        assert (
            found(client.post("/search", params=options, content=side_by_side()))[0]
            == f"holidays/{first}.jpg"
        )
    part = {
        "id": "holidays/100200.jpg",
        "box": "0.1,0.1,1,1",
        "box_unit": "fractions",
        "rerank": ["qe", "graph"],
        "k": 3,
    }
    assert {name[:13] for name in found(client.get("/search", params=part))} == {"holidays/1002"}
    for box in ("1,2,3", "9,9,1,1", "700,0,800,9", "nan,0,1,1"):
        assert (
            client.post("/search", params={"box": box}, content=side_by_side()).status_code == 422
        )


def test_only_indexed_images_are_served_and_only_with_the_token(client, root):
    picture = client.get("/thumbnail", params={"id": HOSTILE, "size": 64})
    assert max(Image.open(io.BytesIO(picture.content)).size) == 64
    for name in (
        str(root / "private.jpg"),
        "holidays/../private.jpg",
        str(root / HOSTILE),
        f"{client.base_url}/health",
    ):
        assert {
            client.get(path, params={"id": name}).status_code for path in ("/thumbnail", "/search")
        } == {404}
    for header in ("", "Bearer wrong"):
        paths = "/info", f"/search?id={HOSTILE[:9]}100000.jpg", "/thumbnail?id=holidays/100000.jpg"
        assert {
            client.get(path, headers={"Authorization": header}).status_code for path in paths
        } == {401}
        assert client.get("/health", headers={"Authorization": header}).json() == {"status": "ok"}
    assert client.get("/openapi.json").json()["paths"].keys() == {
        "/health",
        "/info",
        "/search",
        "/thumbnail",
    }


def test_uploads_are_limited(client):
    assert client.post("/search", content=bytes(1_000_001)).status_code == 413
    assert client.post("/search", content=iter([bytes(600_000)] * 2)).status_code == 413
    assert (
        "--data-binary" in client.post("/search", files={"file": side_by_side()}).json()["detail"]
    )


def test_other_hosts_need_a_token(root):
    from fastapi.testclient import TestClient

    from distindex.server.app import create_app

    refused = run(
        "serve",
        root / "index",
        "--host",
        "0.0.0.0",
        env={key: value for key, value in os.environ.items() if key != "DISTINDEX_TOKEN"},
    )
    assert (refused.returncode, "DISTINDEX_TOKEN" in refused.stderr) == (2, True)
    app = create_app(None, token=None, most_upload_bytes=1)
    statuses = [
        TestClient(app, f"http://{host}").get("/health").status_code
        for host in ("localhost:8000", "127.0.0.1", "rebound.example")
    ]
    assert statuses == [200, 200, 403]


def test_questions_that_wait_are_answered_as_one_batch(root, monkeypatch):
    sizes = []

    def answer(snapshot, questions):
        sizes.append(len(questions))
        wait_until(lambda: len(sizes) > 1 or len(futures) == 9)
        return list(questions)

    monkeypatch.setattr(Snapshot, "warm_up", lambda snapshot: None)
    monkeypatch.setattr(Snapshot, "answer", answer)
    service, futures = Service(lambda: distindex.open(root / "index")._session), []
    futures.append(service.ask(Question(b"0", 1)))
    wait_until(lambda: sizes)
    futures += [service.ask(Question(b"%d" % number, 1)) for number in range(1, 9)]
    assert [int(future.result().image) for future in futures] == list(range(9))
    assert sizes == [1, 8]
    service.close()


def test_the_page(client, root, browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.set_default_timeout(60_000)
    expect.set_options(timeout=60_000)
    page.goto(str(client.base_url))
    page.fill("#token", TOKEN)
    page.click("text=Sign in")
    expect(page.locator("#size")).to_have_text("13 images")
    first = page.locator(".result span").first

    def send(event, data):
        page.evaluate(
            """([event, text]) => {
                const data = new DataTransfer();
                const bytes = Uint8Array.from(atob(text), (one) => one.charCodeAt(0));
                data.items.add(new File([bytes], "a.jpg"));
                const Kind = event === "drop" ? DragEvent : ClipboardEvent;
                document.dispatchEvent(new Kind(event, {dataTransfer: data, clipboardData: data}));
            }""",
            [event, base64.b64encode(data).decode()],
        )

    send("drop", (root / HOSTILE).read_bytes())
    expect(first).to_have_text(HOSTILE)
    send("paste", b"text")
    expect(page.locator("#status")).to_contain_text("not an image")
    page.set_input_files(
        "#file", {"name": "both.jpg", "mimeType": "image/jpeg", "buffer": side_by_side()}
    )
    expect(page.locator(".result")).to_have_count(13)
    frame = page.locator("#preview").bounding_box()
    page.mouse.move(frame["x"] + frame["width"] / 2, frame["y"] + 1)
    page.mouse.down()
    page.mouse.move(frame["x"] + frame["width"] + 20, frame["y"] + frame["height"] * 2 / 3)
    page.mouse.up()
    expect(first).to_contain_text("holidays/1001")
    page.click("text=holidays/100301.jpg")
    expect(first).to_have_text("holidays/100301.jpg")
    expect(page.locator(".result b").first).to_have_text("1.000")
    page.select_option("#rerank", "geometric")
    expect(page.locator(".result b").first).to_have_text("1.600")
    wait_until(lambda: page.evaluate("[...document.images].every(image => image.naturalWidth > 0)"))
    assert (page.title(), errors) == ("distindex", [])


def test_a_new_manifest_is_picked_up(client, root):
    by_id = {"id": "holidays/100100.jpg", "k": 99}
    assert "holidays/100000.jpg" in found(client.get("/search", params=by_id))
    distindex.remove(root / "index", [f"holidays/10000{view}.jpg" for view in range(3)] + [HOSTILE])
    wait_until(
        lambda: (
            found(client.get("/search", params=by_id))[0] == by_id["id"]
            and client.get("/info").json()["images"] == 9
        )
    )
    assert len(found(client.get("/search", params=by_id))) == 9
    assert client.get("/thumbnail", params={"id": "holidays/100000.jpg"}).status_code == 404
