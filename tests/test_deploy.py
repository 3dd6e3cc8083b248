import json
import shlex
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import ray
import typer
import yaml

from distindex.cli.main import app
from distindex.config_files import load_config

DEPLOY = Path(__file__).parents[1] / "deploy"


def validate(resource):
    kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)


def parsed(command):
    program, verb, *arguments = shlex.split(command)
    assert program == "distindex"
    return typer.main.get_command(app).commands[verb].make_context(verb, arguments).params


def test_the_cluster_file_fits_rays_schema_and_scales_from_zero():
    cluster = yaml.safe_load((DEPLOY / "cluster.yaml").read_text())
    schema = json.loads((Path(ray.__file__).parent / "autoscaler/ray-schema.json").read_text())
    jsonschema.validate(cluster, schema)
    head, workers = cluster["available_node_types"].values()
    assert (head["resources"], workers["min_workers"], workers["resources"]["GPU"]) == (
        {"CPU": 0},
        0,
        1,
    )


def test_the_ray_job_has_valid_pods_and_a_valid_command():
    job = yaml.safe_load((DEPLOY / "rayjob.yaml").read_text())["spec"]
    for group in (
        job["rayClusterSpec"]["headGroupSpec"],
        *job["rayClusterSpec"]["workerGroupSpecs"],
    ):
        validate(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, **group["template"]}
        )
        assert all(isinstance(value, str) for value in group["rayStartParams"].values())
    assert load_config(parsed(job["entrypoint"])["config"]).channels
    with pytest.raises(kubernetes_validate.ValidationError):
        validate({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"nmae": "typo"}]}})


def test_the_dockerfile_copies_what_exists():
    lines = [line.split() for line in (DEPLOY / "Dockerfile").read_text().splitlines()]
    copied = [name for line in lines if line[:1] == ["COPY"] for name in line[1:-1]]
    assert {"pyproject.toml", "configs", "distindex"} <= set(copied)
    assert all((DEPLOY.parent / name).exists() for name in copied)


def test_holidays_and_ukbench_can_share_their_million():
    first, second = (load_config(name) for name in ("holidays-1m", "ukbench-1m"))
    assert (first.extraction, first.reductions) == (second.extraction, second.reductions)


def test_the_service_is_valid_and_has_a_token():
    deployment, service = yaml.safe_load_all((DEPLOY / "serve.yaml").read_text())
    for resource in (deployment, service):
        validate(resource)
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert (
        parsed(shlex.join(container["command"]))["port"] == container["ports"][0]["containerPort"]
    )
    assert container["env"][0]["name"] == "DISTINDEX_TOKEN"
