"""Runs a pod's containers under Docker, as far as a kubelet would: their commands, environment,
mounts, user, limits and probes. A pod that needs anything else is refused."""

import base64
import ipaddress
import math
import secrets
import socket
import subprocess
import urllib.request

from support import eventually, inspect, run

KNOWN = {
    "args",
    "command",
    "env",
    "image",
    "imagePullPolicy",
    "lifecycle",
    "livenessProbe",
    "name",
    "ports",
    "readinessProbe",
    "resources",
    "securityContext",
    "startupProbe",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "volumeMounts",
}


class Node:
    def __init__(self, cluster, folder, stack):
        self.cluster, self.folder, self.stack = cluster, folder, stack
        self.network = f"proofmill-test-{secrets.token_hex(4)}"
        run("docker", "network", "create", "--internal", self.network)
        stack.callback(run, "docker", "network", "rm", self.network)

    def addresses(self):
        return list(ipaddress.ip_network(inspect(self.network)["IPAM"]["Config"][0]["Subnet"]))

    def secret(self, name):
        data = self.cluster.get("secret", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def variable(self, variable, container):
        match variable.get("valueFrom"):
            case None:
                return variable["value"]
            case {"secretKeyRef": {"name": name, "key": key}}:
                return self.secret(name)[key]
            case {"resourceFieldRef": {"resource": "requests.cpu", "divisor": "1"}}:
                cpu = container["resources"]["requests"]["cpu"]
                return math.ceil(int(cpu[:-1]) / 1000 if cpu.endswith("m") else int(cpu))
        raise NotImplementedError(variable)

    def mount(self, mount, spec):
        """Anything but a secret or a config map starts empty, and the pod's group may write it."""
        group = spec["securityContext"]["fsGroup"]
        volume = next((each for each in spec["volumes"] if each["name"] == mount["name"]), {})
        match volume:
            case {"secret": source}:
                data = self.secret(source["secretName"])
            case {"configMap": source}:
                data = self.cluster.get("configmap", source["name"])["data"]
            case _:
                return f"--tmpfs={mount['mountPath']}:gid={group},mode=2770"
        folder = self.folder / secrets.token_hex(4)
        folder.mkdir()
        for item in source.get("items") or [{"key": key, "path": key} for key in data]:
            (folder / item["path"]).write_text(data[item["key"]])
            (folder / item["path"]).chmod(source["defaultMode"])
            run("chgrp", group, folder / item["path"])
        return f"--volume={folder}:{mount['mountPath']}:ro"

    def start(self, kind, name):
        template = self.cluster.get(kind, name)["spec"]["template"]
        spec, labels = template["spec"], template["metadata"]["labels"]
        aliases = [
            f"--network-alias={each['metadata']['name']}"
            for each in self.cluster.get("services")["items"]
            if each["spec"]["selector"].items() <= labels.items()
        ]
        first, *others = spec["containers"]
        name = self.start_container(first, spec, f"--network={self.network}", *aliases)
        for other in others:
            self.start_container(other, spec, f"--network=container:{name}")
        return Pod(
            name, spec, inspect(name)["NetworkSettings"]["Networks"][self.network]["IPAddress"]
        )

    def start_container(self, container, spec, *network):
        assert set(container) <= KNOWN and container["securityContext"]["readOnlyRootFilesystem"]
        memory = container["resources"].get("limits", {}).get("memory", "0")
        flags = [
            "--user={runAsUser}:{runAsGroup}".format(**spec["securityContext"]),
            f"--memory={memory.removesuffix('i')}",
            *(f"--entrypoint={program}" for program in container.get("command", [])),
            *(
                f"--env={each['name']}={self.variable(each, container)}"
                for each in container.get("env", [])
            ),
            *(self.mount(each, spec) for each in container["volumeMounts"]),
        ]
        locked = [
            "--read-only",
            "--cap-drop=ALL",
            "--security-opt=no-new-privileges",
            "--pull=never",
            *network,
        ]
        name = run(
            "docker", "run", "-d", *locked, *flags, container["image"], *container["args"]
        ).strip()
        self.stack.callback(run, "docker", "rm", "--force", "--volumes", name)
        return name


class Pod:
    def __init__(self, name, spec, address):
        self.name, self.spec, self.address = name, spec, address
        self.container = spec["containers"][0]

    def port(self, port):
        return next(
            (
                each["containerPort"]
                for each in self.container.get("ports", [])
                if each["name"] == port
            ),
            port,
        )

    def passes(self, probe):
        assert inspect(self.name)["State"]["Running"], run(
            "sh", "-c", f"docker logs {self.name} 2>&1"
        )
        try:
            match self.container[probe]:
                case {"httpGet": {"path": path, "port": port}, "timeoutSeconds": seconds}:
                    urllib.request.urlopen(
                        f"http://{self.address}:{self.port(port)}{path}", timeout=seconds
                    ).close()
                case {"tcpSocket": {"port": port}}:
                    socket.create_connection((self.address, self.port(port))).close()
                case {"exec": {"command": command}}:
                    subprocess.run(["docker", "exec", self.name, *command], check=True)
                case other:
                    raise NotImplementedError(other)
        except (OSError, subprocess.CalledProcessError):
            return False
        return True

    def ready(self):
        probes = [key for key in self.container if key.endswith("Probe")]
        assert "readinessProbe" in probes
        eventually(lambda: all(self.passes(probe) for probe in probes))
        return self

    def stop(self):
        """Stops the container within the grace left after pre-stop, and returns its exit code."""
        sleep = (
            self.container.get("lifecycle", {})
            .get("preStop", {})
            .get("sleep", {})
            .get("seconds", 0)
        )
        grace = self.spec["terminationGracePeriodSeconds"] - sleep
        (drain,) = [
            int(word.split("=")[1])
            for word in self.container["args"]
            if word.startswith("--drain=")
        ]
        assert grace >= drain + 7
        run("docker", "stop", "-t", grace, self.name)
        return self.exit_code()

    def exit_code(self):
        return int(run("docker", "wait", self.name))
