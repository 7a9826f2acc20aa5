"""This module runs a real S3 server, SeaweedFS, on loopback and with made-up keys."""

import json
import os
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, suppress

from pyarrow.fs import S3FileSystem

from tests.support import ROOT

WEED = shutil.which("weed", path=f"{ROOT / '.tools/bin'}:{os.environ['PATH']}")
KEY, SECRET = "made-up-key", "made-up-secret-of-the-bucket"


class S3Server:
    """An S3 server keeps its files in `folder`, where they outlast its process."""

    def __init__(self, folder):
        self._folder = folder
        #: The server is started under this command, such as one that enters a namespace.
        self.prefix = ()
        with ExitStack() as stack:
            held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(8)]
            ports = [server.getsockname()[1] for server in held]
        parts = ("s3", "filer", "volume", "master")
        options = [f"-{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        self._ports = [f"{option}={port}" for option, port in zip(options, ports, strict=True)]
        self.port = ports[0]
        #: These variables point a client at the server, and keep it from looking anywhere else.
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        identities = {"identities": [user | {"actions": ["Admin"]}]}
        (folder / "users.json").write_text(json.dumps(identities))

    def __enter__(self):
        options = [f"-dir={self._folder}", f"-s3.config={self._folder / 'users.json'}"]
        options += ["-ip=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
        options += ["-volume.max=1000", "-master.volumeSizeLimitMB=256", "-master.raftHashicorp"]
        options += [f"-{part}.localSocket={self._folder / part}.sock" for part in ("s3", "filer")]
        with (self._folder / "log").open("ab") as log:
            command = [*self.prefix, WEED, "server", "-s3", *self._ports, *options]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self._folder)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def client(self):
        return S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=self.variables["AWS_ENDPOINT_URL"],
            allow_bucket_creation=True,
        )

    def new_folder(self):
        """Return the URI of an empty folder in a bucket, once the server can store a file."""
        files, deadline = self.client(), time.monotonic() + 120
        while time.monotonic() < deadline and self._process.poll() is None:
            with suppress(OSError):
                files.create_dir("bucket")
                with files.open_output_stream("bucket/ready") as file:
                    file.write(b"ready")
                return f"s3://bucket/{uuid.uuid4().hex[:12]}"
            time.sleep(0.2)
        raise AssertionError((self._folder / "log").read_text()[-2000:])
