"""SeaweedFS on loopback: an S3 server that checks signatures, and is quick enough to time."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from benchmarks.harness import scratch
from tests.support.ports import wait_for_port


@contextmanager
def seaweed() -> Iterator[str]:
    """Points this process and its children at a new server. Gives the address of a bucket."""
    if (program := shutil.which("weed")) is None:
        sys.exit("This benchmark needs SeaweedFS's `weed` on the PATH: conda-forge has seaweedfs")
    first = random.randrange(12000, 20000)  # each port also takes the one 10,000 above it
    ports = {name: first + n for n, name in enumerate(("master", "volume", "filer", "s3"))}
    keys = {"accessKey": "benchmark", "secretKey": "benchmark"}
    identity = {"name": "benchmark", "credentials": [keys], "actions": ["Admin"]}
    os.environ.update(
        AWS_ACCESS_KEY_ID="benchmark",
        AWS_SECRET_ACCESS_KEY="benchmark",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{ports['s3']}",
        AWS_EC2_METADATA_DISABLED="true",
    )
    with scratch() as folder, (folder / "said").open("w") as said:
        (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
        options = [f"-{name}.port={port}" for name, port in ports.items()]
        options += [f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.peers=none"]
        options += ["-master.telemetry=false", "-volume.max=64", "-master.volumeSizeLimitMB=256"]
        options += ["-s3", "-s3.port.iceberg=0", f"-s3.config={folder / 'keys.json'}"]
        server = subprocess.Popen([program, "server", *options], stdout=said, stderr=said)
        try:
            wait_for_port(ports["s3"])
            _make_bucket("benchmark")
            yield "s3://benchmark"
        finally:
            server.kill()
            server.wait()


def _make_bucket(name: str) -> None:
    """The port opens some seconds before an object can be stored."""
    client = boto3.client("s3")
    client.create_bucket(Bucket=name)
    for tries_left in reversed(range(30)):
        try:
            client.put_object(Bucket=name, Key="ready", Body=bytes(100_000))
            return
        except (BotoCoreError, ClientError):
            if not tries_left:
                raise
            time.sleep(1)
