import os
import subprocess
import time
import uuid
from datetime import UTC, datetime

import pytest

from ship.workspace import compose
from tests.support.docker import engine

__all__ = ["engine"]

REAL_ENGINE = os.getenv("SHIP_TEST_DOCKER_HOST")


def look(folder):
    since = time.time() - 60
    return compose.projects(
        lambda path: path.is_relative_to(folder), "given".__eq__, since, lambda _: False
    )


def take_down(folder):
    found = look(folder).found
    for project in found:
        compose.take_down(project)
    return found


def test_a_project_goes_with_its_data_and_its_neighbour_stays(engine, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "build-1")
    running = engine.up("app", tmp_path / "link/deploy")
    engine.containers[engine.up("app", tmp_path / "build-1", "job")]["State"] = "exited"
    other = engine.up("other", tmp_path / "build-10")
    [project] = take_down(tmp_path / "build-1")
    assert str(project) == "compose project app (2 containers, 1 network, 1 volume)"
    assert running in engine.stopped
    assert engine.everything == [other, "other_data", "other_default"]


def test_a_project_shared_with_another_checkout_loses_only_its_own_containers(engine, tmp_path):
    theirs = engine.up("app", tmp_path / "checkout")
    engine.up("app", tmp_path / "tree", "web")
    [project] = take_down(tmp_path / "tree")
    assert project.shared_volumes == ("app_data",)
    assert engine.everything == [theirs, "app_data", "app_default"]


def test_a_volume_from_before_the_work_began_is_spared(engine, tmp_path):
    engine.up("app", tmp_path, made=datetime(2020, 1, 1, tzinfo=UTC))
    take_down(tmp_path)
    assert engine.everything == ["app_data"]


def test_a_volume_that_was_there_before_the_containers_is_spared(engine, tmp_path):
    engine.containers[engine.up("app", tmp_path)]["Created"] = time.time() + 600
    take_down(tmp_path)
    assert engine.everything == ["app_data"]


def test_volumes_without_containers_go_only_under_the_name_that_ship_gave(engine, tmp_path):
    engine.up("given", tmp_path)
    engine.up("app", tmp_path)
    engine.containers.clear()
    take_down(tmp_path)
    assert engine.everything == ["app_data", "app_default"]


def test_an_engine_that_fails_is_not_taken_for_an_empty_one(engine, tmp_path):
    engine.refusing = "GET"
    [unseen] = look(tmp_path).unseen
    assert "Could not look for compose projects" in unseen
    assert "not installed" not in unseen


def test_a_missing_docker_is_told_from_a_stopped_one(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path.parent}/absent")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Docker is not installed" in look(tmp_path).unseen[0]
    (tmp_path / "docker").touch(0o755)
    assert "Docker does not answer" in look(tmp_path).unseen[0]


@pytest.mark.skipif(not REAL_ENGINE, reason="set SHIP_TEST_DOCKER_HOST to use a real engine")
def test_on_a_real_engine(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", REAL_ENGINE)
    (tmp_path / "compose.yaml").write_text(
        "services: {db: {image: busybox, command: sleep 300, init: true, volumes: ['data:/d']}}\n"
        "volumes: {data: {}}\n"
    )
    name = f"ship-test-{uuid.uuid4().hex[:8]}"
    command = ["docker", "compose", "-p", name]
    try:
        subprocess.run([*command, "up", "-d"], cwd=tmp_path, check=True)
        [project] = take_down(tmp_path)
        assert str(project) == f"compose project {name} (1 container, 1 network, 1 volume)"
        assert compose.projects(lambda _: False, name.__eq__, 0, bool) == compose.Projects(())
    finally:
        subprocess.run([*command, "down", "-v"], cwd=tmp_path)
