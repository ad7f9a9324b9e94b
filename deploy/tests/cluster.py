"""A kube-apiserver with its etcd, on loopback. It has no controllers and no nodes."""

import json
import os
import secrets
import socket
import subprocess

from support import eventually, run


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    def __init__(self, folder, stack):
        store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        port, token = free_port(), secrets.token_hex(16)
        (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        run("openssl", "genrsa", "-out", folder / "key", "2048")
        commands = [
            f"""etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls={store}
            --advertise-client-urls={store} --listen-peer-urls={peers}""",
            f"""kube-apiserver --etcd-servers={store} --cert-dir=certs --secure-port={port}
            --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
            --token-auth-file=tokens --service-account-issuer=test --service-account-key-file=key
            --service-account-signing-key-file=key --service-cluster-ip-range=10.96.0.0/24
            --disable-admission-plugins=ServiceAccount""",
        ]
        for command in map(str.split, commands):
            log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
            process = stack.enter_context(
                subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            )
            stack.callback(process.kill)

        server = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority": str(folder / "certs/apiserver.crt"),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [
                {
                    "name": "test",
                    "context": {"cluster": "test", "user": "test", "namespace": "space"},
                }
            ],
        }
        (folder / "config").write_text(json.dumps(config))
        self.environment = {
            **os.environ,
            "KUBECONFIG": str(folder / "config"),
            "KUBECACHEDIR": str(folder / "cache"),
        }
        ready = ["kubectl", "get", "--raw=/readyz"]
        eventually(
            lambda: subprocess.run(ready, env=self.environment, capture_output=True).returncode == 0
        )

    def run(self, *command, **options):
        return run(*command, env=self.environment, **options)

    def get(self, *what):
        return json.loads(self.run("kubectl", "get", *what, "-o=json"))
