"""The files under deploy/, with the real programs that read them."""

import json
import random
import re
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlencode

import pytest
import yaml

from inkpaw.cli.main import parser
from redraw import saved
from support import (
    ROOT,
    SEVEN,
    Client,
    background,
    cli,
    form,
    free_port,
    kserve_python,
    program,
    serving,
    statuses,
    traffic,
    until,
)

DEPLOY = ROOT / "deploy"


def test_promtool_accepts_the_metrics_and_the_rules(server):
    server.predict()
    for words, given in (
        ("check metrics", server.call("/metrics").body),
        ("check config prometheus.yml", b""),
        ("test rules rules.test.yml", b""),
    ):
        done = subprocess.run(
            [program("promtool"), *words.split()], input=given, cwd=DEPLOY / "prometheus", capture_output=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def prometheus(server, folder):
    """With our own configuration and rules, and minutes turned into seconds."""
    config = (DEPLOY / "prometheus/prometheus.yml").read_text().replace("15s", "250ms")
    (folder / "prometheus.yml").write_text(
        config.replace("inkpaw:8000", f"127.0.0.1:{server.port}").replace(
            "global:", "global:\n  scrape_timeout: 250ms"
        )
    )
    (folder / "rules.yml").write_text(
        re.sub(r"(\[|for: )(\d+)m", r"\1\2s", (DEPLOY / "prometheus/rules.yml").read_text())
    )
    client = Client(free_port())
    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def query(text):
        answer = client.call(f"/api/v1/query?{urlencode({'query': text})}")
        assert answer.status in (200, 503), answer.body
        return (
            [float(row["value"][1]) for row in answer.json["data"]["result"]] if answer.status == 200 else []
        )

    with background(
        [*command, f"--web.listen-address=127.0.0.1:{client.port}"], cwd=folder, stderr=subprocess.DEVNULL
    ):
        until(lambda: query("up == 1"))
        yield query


@pytest.mark.slow
def test_prometheus_counts_draws_the_dashboard_and_sees_drift(models, digits, tmp_path):
    normal, shifted = [*map(saved, digits[0])], [*map(saved, digits[0][digits[1] == 4])]
    cli("models", "try", "digits", "1", cwd=models.parent)
    rng, drift = random.Random(0), 'ALERTS{alertname="InkpawDrift",measure="labels",alertstate="firing"}'
    with serving("--models", models, "--only", "digits") as server, prometheus(server, tmp_path) as query:

        def sending(images):
            return traffic(
                lambda: server.call("/predict/batch", form(b"junk", *rng.sample(images, 20))), 1, 0.1
            )

        with sending(normal) as results:
            time.sleep(8)
        until(lambda: query("sum(inkpaw_predictions_total)") == [20 * len(results)])
        assert query("count(model_measure:inkpaw_drift:ratio < 0.2)") == [3]
        assert query('count_over_time(ALERTS{alertstate="firing"}[1m])') == []
        for panel in json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]:
            assert all(query(target["expr"]) for target in panel["targets"]), panel["title"]
        with sending(shifted):
            assert until(lambda: query(drift), 30) == [1]


def test_compose():
    def services(*options):
        command = [
            program("docker-compose"),
            "-f",
            "docker-compose.yml",
            *options,
            "config",
            "--format",
            "json",
        ]
        return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]

    assert set(services()) == {"inkpaw", "prometheus", "grafana"}
    found = services("-f", "deploy/compose.gpu.yml", "--profile", "train")
    assert {port["host_ip"] for service in found.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    assert found["train"]["volumes"][0]["source"] == found["inkpaw"]["volumes"][0]["source"] == "models"
    assert found["inkpaw"]["image"] != services()["inkpaw"].get("image", "inkpaw-inkpaw")
    assert found["inkpaw"]["environment"] == {"INKPAW_API_KEYS": None, "INKPAW_DEVICE": "cuda"}
    targets = re.findall(r"AS (\S+)", (ROOT / "Dockerfile").read_text())
    assert (
        {found[name]["build"]["target"] for name in ("inkpaw", "train")} == {"gpu", "train"} <= set(targets)
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # the library uses deprecated interfaces
@pytest.mark.parametrize("path", sorted(DEPLOY.glob("kubernetes/*.yml")), ids=lambda path: path.name)
def test_kubernetes_schemas(path):
    import kubernetes_validate

    for document in yaml.safe_load_all(path.read_text()):
        if document["kind"] == "PodMonitor":  # the operator's schema is in no package
            (endpoint,) = document["spec"]["podMetricsEndpoints"]
            assert endpoint["authorization"]["credentials"]["name"] == "inkpaw"
            continue
        if document["kind"] == "InferenceService":
            subprocess.run([kserve_python(), ROOT / "tests/clients/kserve_schema.py", path], check=True)
            containers = document["spec"]["predictor"]["containers"]
            document = {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": document["metadata"],
                "spec": {"containers": containers},
            }
        assert kubernetes_validate.validate(document, "1.34", strict=True)
        for container in document["spec"].get("template", document)["spec"].get("containers", []):
            assert parser().parse_args(container["args"]).command in ("serve", "train")


NGINX = """
daemon off; pid nginx.pid; error_log stderr crit;
events {{}}
http {{
    access_log off; proxy_next_upstream off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    upstream replicas {{ {servers} keepalive 16; }}
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass http://replicas; proxy_http_version 1.1; proxy_set_header Connection ""; }}
    }}
}}
"""


@pytest.mark.slow
def test_three_replicas_roll_and_promote_without_losing_a_request(models, tmp_path):
    """As Kubernetes does, the proxy drops a replica only after SIGTERM has made it unready.

    nginx is told to repeat nothing, so any request that a replica lost would show.
    """
    ports, front = [free_port() for _ in range(3)], Client(free_port())

    def route(without=None):
        servers = "".join(f"server 127.0.0.1:{port};" for port in ports if port != without)
        (tmp_path / "nginx.conf").write_text(NGINX.format(servers=servers, port=front.port))

    with ExitStack() as stack:

        def start(port):
            options = "--models", models, "--only", "digits", "--drain-seconds", 2, "--port", port
            return stack.enter_context(serving(*options))

        route()
        replicas = [start(port) for port in ports]
        nginx = stack.enter_context(
            background([program("nginx"), "-p", tmp_path, "-e", "stderr", "-c", "nginx.conf"])
        )
        until(lambda: front.call("/health/ready").status == 200)
        with traffic(lambda: front.call("/predict", SEVEN)) as results:
            for replica in replicas:
                replica.process.send_signal(signal.SIGTERM)
                until(lambda replica=replica: replica.call("/health/ready").status == 503)
                route(without=replica.port)
                nginx.send_signal(signal.SIGHUP)
                assert replica.process.wait(20) == 0
                start(replica.port)
                route()
                nginx.send_signal(signal.SIGHUP)
            cli("models", "promote", "digits", "1", cwd=models.parent)
            until(lambda: all(front.predict()["version"] == "1" for _ in range(40)), 5)
    assert statuses(results) == {200} and len(results) > 300
